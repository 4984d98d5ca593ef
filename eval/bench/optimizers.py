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
from lomt_jax.eval.bench.timing import Row, in_turns, installed, once, warm
from lomt_jax.optim.grouped_swarm import group
from lomt_jax.recognize.char_net import CharNet
from lomt_jax.recognize.char_problem import STARTING_WEIGHTS, ClassifierError, Examples, bounds_like

SIZES = ((32, 20), (100, 50), (50, 1000), (300, 790), (1024, 100), (4096, 10))
CMA_DIMENSIONS = (10, 40, 100)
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
        first = algorithm.init(key, *((x[0],) if name == "CMA_ES" else (x, _sphere(x))), parameters)
        return jax.lax.scan(step, first, jax.random.split(key, steps))[0].best_fitness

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


def _generation(
    case: str, seeds: int, steps: int, ours: Callable, peer: Callable[[], Callable] | None
) -> Row:
    """Both are timed in turns."""
    keys, works = jax.random.split(jax.random.key(0), seeds), []
    for run in (ours, peer()) if peer else (ours,):
        compiled = jax.jit(jax.vmap(run) if seeds > 1 else lambda keys, run=run: run(keys[0]))
        works.append(partial(compiled, keys))
        once(works[-1])
    seconds, *theirs = (spent / steps for spent in in_turns(*works, rounds=5))
    return Row(f"{case}, {seeds} seed{'s' * (seeds > 1)}", seconds, "evosax" * bool(peer), *theirs)  # type: ignore[arg-type]


def generations() -> Iterator[Row]:
    has_evosax = installed("evosax")
    for factory, name in ((optim.pso, "PSO"), (optim.de, "DifferentialEvolution")):
        rows = []
        for (particles, dimensions), seeds in product(SIZES, (1, 32)):
            steps = int(
                np.clip((3e7 if factory is optim.pso else 1e6) / (particles * dimensions * seeds), 10, 1000)
            )
            ours = partial(_ours, factory(particles=particles), dimensions, steps)
            peer = partial(_evosax, name, particles, dimensions, steps) if has_evosax else None
            if (
                factory is optim.pso or (particles, dimensions) in SIZES[:4]
            ):  # its DE is quadratic in the particles
                rows.append(
                    _generation(
                        f"{factory.__name__} generation, {particles}×{dimensions}", seeds, steps, ours, peer
                    )
                )
                yield rows[-1]
        if has_evosax:
            mean, peers = np.exp(np.log([(row.seconds, row.peer_seconds or 0) for row in rows]).mean(0))
            yield Row(f"{factory.__name__}, geometric mean", mean, "evosax", peers)
    if installed("pyswarms"):
        swarm, steps = optim.pso(particles=32), 200
        bounds = optim.Box(np.full(20, -REACH), np.full(20, REACH))
        pyswarms_best(_sphere, swarm, bounds, 1, 0)
        theirs, _ = once(lambda: [pyswarms_best(_sphere, swarm, bounds, steps, seed) for seed in range(32)])
        row = _generation("pso generation, 32×20", 32, steps, partial(_ours, swarm, 20, steps), None)
        yield Row(row.case, row.seconds, "pyswarms", theirs / steps)


def cma_generations() -> Iterator[Row]:
    """At the usual population size."""
    has_evosax = installed("evosax")
    for dimensions, seeds in product(CMA_DIMENSIONS, (1, 15)):
        particles, steps = 4 + int(3 * np.log(dimensions)), 100 if dimensions * seeds < 200 else 20
        ours = partial(_ours, optim.cma_es(particles), dimensions, steps)
        peer = partial(_evosax, "CMA_ES", particles, dimensions, steps) if has_evosax else None
        yield _generation(f"cma_es generation, {particles}×{dimensions}", seeds, steps, ours, peer)


def grouping() -> Iterator[Row]:
    """On populations from along a real run of the 790-weight classifier, with random features."""
    rng, swarm, steps = np.random.default_rng(0), optim.dghpso(particles=300), 20
    cost, template = ClassifierError.of(CharNet(rngs=nnx.Rngs(0)))
    examples = jax.device_put(Examples(rng.random((430, 36), np.float32) / 3, np.arange(430) % 43))  # type: ignore[arg-type]
    advance = partial(
        optim.minimize,
        cost,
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
