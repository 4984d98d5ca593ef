import random

import jax
import jax.numpy as jnp
import pytest

from lomt_jax import optim


@pytest.mark.parametrize("name", optim.NAMES)
def test_every_optimizer_keeps_the_contract(name):
    if name == "cma_es":
        pytest.importorskip("evosax")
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
