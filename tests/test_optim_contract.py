import dataclasses
import random
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

from lomt_jax import InputError, devices, optim
from lomt_jax.optim.compiling import Exact


@pytest.mark.parametrize("name", optim.NAMES)
def test_every_optimizer_keeps_the_contract(name):
    optim.check_contract(optim.by_name(name))


def test_the_example_swarm_is_short_and_keeps_the_contract(examples):
    assert len((examples / "my_swarm.py").read_text().splitlines()) < 40
    optim.check_contract(optim.by_name(f"{examples}/my_swarm.py:make"))


@optim.optimizer
class Faulty:
    fault: str = optim.static()

    def init(self, key, evaluate, space):
        return space, space.sample(key, 20)

    def step(self, key, state, evaluate, progress):
        space, x = state
        if self.fault == "scan":
            jax.lax.map(evaluate, x[None])
        values = evaluate(x)
        moved = x + jax.random.normal(
            jax.random.key(random.getrandbits(30)) if self.fault == "dice" else key, x.shape
        )
        if self.fault == "nan":
            moved += 0 * jnp.sum(values)
        return (space, moved if self.fault == "strays" else space.clip(moved)), {}


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("strays", "stays in bounds"),
        ("nan", "NaN or infinite"),
        ("scan", "inside scan"),
        ("dice", "all randomness"),
    ],
)
def test_a_broken_optimizer_is_told_which_rule(fault, rule):
    with pytest.raises(optim.ContractError, match=rule):
        optim.check_contract(Faulty(fault))


def test_a_plain_object_is_told_to_be_a_pytree():
    with pytest.raises(optim.ContractError, match="pytree"):
        optim.check_contract(object())


def plain_dataclass(kind):
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(kind))


def look_alike(register, mark):
    class Constant:
        rate: float = 0.5

        def init(self, key, evaluate, space):
            return ()

        def step(self, key, state, evaluate, progress):
            evaluate(jnp.full((1, 1), mark))
            return (), {}

    return register(Constant)()


def total(x):
    return x.sum()


@pytest.mark.parametrize("register", [optim.optimizer, plain_dataclass, struct.dataclass])
def test_look_alike_classes_never_share_a_program(register):
    first, second = (look_alike(register, mark) for mark in (1.0, 2.0))
    keys = [jax.tree.structure(Exact((optimizer,))) for optimizer in (first, second, first)]
    assert (
        keys[0] != keys[1] and keys[0] == keys[2]
    )  # a collision of hashes cannot be forced, but this is its cause
    box, key = optim.Box([0], [9]), jax.random.key(0)
    assert [optim.minimize(total, o, box, key=key, evaluations=1).value for o in (first, second)] == [1, 2]


def test_a_batched_call_and_a_users_own_jit_tell_look_alikes_apart():
    def mark_of(optimizer, rows):
        optimizer.step(None, (), (seen := []).append, 0)
        return rows * seen[0][0]

    batched, own, marks = devices.RowMap(mark_of, 1), jax.jit(mark_of), list(map(float, range(40)))
    assert [batched(look_alike(plain_dataclass, m), np.ones(1))[0] for m in marks] == marks
    assert [own(look_alike(optim.optimizer, m), np.ones(1))[0] for m in marks] == marks


def test_static_values_that_are_equal_but_of_other_types_do_not_share_a_program():
    class Low(NamedTuple):
        offset: float

        def __call__(self, x):
            return 0 * x[0] - self.offset

    class High(Low):
        def __call__(self, x):
            return 0 * x[0] + self.offset

    run = partial(optim.minimize, optimizer=optim.random_search(1), bounds=optim.Box([0], [1]), evaluations=2)
    assert [run(cost, key=jax.random.key(0)).value for cost in (Low(1.0), High(1.0))] == [-1, 1]


def test_evosax_algorithms_run_or_say_why_not():
    pytest.importorskip("evosax")
    optim.check_contract(optim.from_evosax("CMA_ES"))
    run = partial(
        optim.minimize, total, bounds=optim.Box([0, 0], [1, 1]), key=jax.random.key(0), evaluations=99
    )
    for optimizer, message in [
        (optim.from_evosax("SV_CMA_ES"), "SV_CMA_ES cannot be run"),
        (optim.from_evosax("Open_ES", particles=5), "Open_ES cannot be run"),
        (optim.from_evosax("CMA_ES", sigma=1.0), "unknown parameter of CMA_ES 'sigma'"),
    ]:
        with pytest.raises(InputError, match=message):
            run(optimizer)
