"""The cost of a generation, beside evosax and pyswarms, on the sphere, which itself costs next to nothing."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from lomt_jax import optim
from lomt_jax.eval.bench.timing import Row, installed, once, warm
from lomt_jax.optim.grouped_swarm import group
from lomt_jax.recognize.char_net import CharNet
from lomt_jax.recognize.char_problem import STARTING_WEIGHTS, ClassifierError, Examples, bounds_like

SIZES = ((32, 20), (300, 790), (1024, 100))
REACH = 5.0


def _sphere(x: Any) -> Any:
    return ((x - 1) ** 2).sum(-1)


def _ours(optimizer: Any, dimensions: int, steps: int, key: Array) -> Array:
    bounds = optim.Box(np.full(dimensions, -REACH), REACH)
    return optim.minimize(
        _sphere, optimizer, bounds, key=key, evaluations=optimizer.particles * (steps + 1)
    ).value


def _evosax(name: str, particles: int, dimensions: int, steps: int) -> Callable[[Array], Array]:
    """As its own examples run it: ask and tell inside one scan."""
    from evosax.algorithms import algorithms

    algorithm = algorithms[name](population_size=particles, solution=jnp.zeros(dimensions))
    parameters = algorithm.default_params

    def step(state: Any, key: Array) -> tuple[Any, None]:
        ask_key, tell_key = jax.random.split(key)
        x, state = algorithm.ask(ask_key, state, parameters)
        return algorithm.tell(tell_key, x, _sphere(x), state, parameters)[0], None

    def run(key: Array) -> Array:
        x = jax.random.uniform(key, (particles, dimensions), minval=-REACH, maxval=REACH)
        return jax.lax.scan(
            step, algorithm.init(key, x, _sphere(x), parameters), jax.random.split(key, steps)
        )[0].best_fitness

    return run


def pyswarms_best(cost: Callable, swarm: optim.pso, bounds: optim.Box, steps: int, seed: int) -> float:
    # Importing pyswarms, and each of its optimizers, opens report.log in the working folder.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, contextlib.chdir(folder):
        from pyswarms.single import GlobalBestPSO

        np.random.seed(seed)  # its only source of randomness
        settings = {"w": swarm.inertia, "c1": swarm.c1, "c2": swarm.c2}
        return GlobalBestPSO(swarm.particles, len(bounds.lower), settings, tuple(bounds)).optimize(
            cost, steps, verbose=False
        )[0]


def _per_generation(run: Callable[[Array], Array], seeds: int, steps: int) -> float:
    keys = jax.random.split(jax.random.key(0), seeds)
    compiled = jax.jit(jax.vmap(run)) if seeds > 1 else jax.jit(lambda keys: run(keys[0]))
    return warm(partial(compiled, keys))[0] / steps


def generations() -> Iterator[Row]:
    has_evosax, rows = installed("evosax"), []
    families = ((optim.pso, "PSO"), (optim.de, "DifferentialEvolution"))
    for (factory, peer), (particles, dimensions), seeds in product(families, SIZES, (1, 32)):
        steps = int(np.clip(3e7 / (particles * dimensions * seeds), 10, 1000))
        seconds = _per_generation(
            partial(_ours, factory(particles=particles), dimensions, steps), seeds, steps
        )
        theirs = (
            _per_generation(_evosax(peer, particles, dimensions, steps), seeds, steps) if has_evosax else None
        )
        rows.append(
            Row(
                f"{factory.__name__} generation, {particles}×{dimensions}, {seeds} seed{'s' * (seeds > 1)}",
                seconds,
                "evosax" * has_evosax,
                theirs,
            )
        )
        yield rows[-1]
    for name, some in (("pso", rows[:6]), ("de", rows[6:]), ("pso and de", rows)) if has_evosax else ():
        ours, peers = np.exp(np.log([(row.seconds, row.peer_seconds or 0) for row in some]).mean(0))
        yield Row(f"{name}, geometric mean", ours, "evosax", peers)
    if installed("pyswarms"):
        swarm, steps = optim.pso(particles=32), 1000
        bounds = optim.Box(np.full(20, -REACH), np.full(20, REACH))
        pyswarms_best(_sphere, swarm, bounds, 1, 0)
        theirs, _ = once(lambda: [pyswarms_best(_sphere, swarm, bounds, steps, seed) for seed in range(32)])
        yield Row(rows[1].case, rows[1].seconds, "pyswarms", theirs / steps)


def grouping() -> Iterator[Row]:
    """On populations from along a real run of the 790-weight classifier, with random features."""
    rng, swarm, steps = np.random.default_rng(0), optim.dghpso(particles=300), 20
    graph, template = nnx.split(CharNet(rngs=nnx.Rngs(0)))
    examples = jax.device_put(Examples(rng.random((430, 36), np.float32) / 3, np.arange(430) % 43))  # type: ignore[arg-type]
    advance = partial(
        optim.minimize,
        ClassifierError(graph),
        swarm,
        bounds_like(template),
        key=jax.random.key(0),
        evaluations=300 + 900 * 6 * steps,
        args=examples,
        start_range=STARTING_WEIGHTS,
        chunk=900 * steps,
    )
    result, compiled, whole, part = advance(), jax.jit(group), [], []
    while not result.done:
        seconds, result = once(partial(advance, resume=result.state))
        whole.append(seconds / steps)
        part.append(warm(partial(compiled, result.state.optimizer.now))[0])
    share, groups = np.sum(part) / np.sum(whole), result.history.info["groups"].mean()
    notes = f"{share:.0%} of a generation of {1000 * np.mean(whole):.1f} ms; {groups:.0f} groups"
    yield Row("DGHPSO's grouping, 300×790", float(np.mean(part)), notes=notes)
