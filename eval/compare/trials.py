"""Run settings × seeds × instances of one optimizer as batched, jitted calls."""

import time
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from lomt_jax import devices, optim
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.optim.search import flat_cost
from lomt_jax.optim.space import Space, as_arrays, flatten

HISTORY = 40
MAX_RUNS_AT_ONCE = {"cpu": 64}  # beyond this a CPU only loses its cache
MEMORY = 1_000_000_000


class Trials(NamedTuple):
    x: Float[Any, "*runs dimensions"]
    cost: Float[Any, "*runs"]  # as judged
    history: Float[Any, "*runs entries"]  # of the cost that was optimized
    evaluations: Float[Any, "*runs entries"]


@optim.optimizer
class unoptimized:
    """The control that keeps the first member of everyone's first generation."""

    def init(self, key: PRNGKeyArray, evaluate: optim.Evaluator, space: Space) -> Array:
        return space.sample(key, 1)

    def step(
        self, key: PRNGKeyArray, state: Array, evaluate: optim.Evaluator, progress: Array
    ) -> tuple[Array, dict]:
        evaluate(state)
        return state, {}


def space_of(problem: Problem) -> tuple[Space, Any]:
    return flatten(*as_arrays((problem.bounds, problem.start_range or problem.bounds, problem.start)))


def unflatten(problem: Problem, x: Float[np.ndarray, "seeds instances dimensions"]) -> Any:
    return jax.device_get(jax.vmap(jax.vmap(space_of(problem)[1]))(x))


def runs_at_once(problem: Problem, particles: int, memory: int = MEMORY) -> int:
    """From XLA's own account of what one generation's costs take, tripled for gradients."""
    space, to_candidate = space_of(problem)
    args = problem.args if problem.groups is None else jax.tree.map(itemgetter(0), problem.args)

    def generation(x: Array, args: Any) -> Array:
        return jax.vmap(flat_cost(problem.cost, to_candidate, args), (0, None))(x, jax.random.key(0))

    x = jnp.zeros((particles, space.dimensions), space.lower.dtype)
    usage = jax.jit(generation).lower(x, args).compile().memory_analysis()
    each = 3 * (usage.temp_size_in_bytes + usage.argument_size_in_bytes if usage else 0) + 16 * x.nbytes
    return int(np.clip(memory // each, 1, MAX_RUNS_AT_ONCE.get(jax.default_backend(), 16_384)))


def _varied(settings: Sequence[optim.Optimizer]) -> set[tuple]:
    """The paths of the hyper-parameters in which the settings differ."""
    values = defaultdict(set)
    for optimizer in settings:
        for path, leaf in jax.tree.leaves_with_path(optimizer):
            values[path].add(np.asarray(leaf).tobytes())
    return {path for path, seen in values.items() if len(seen) > 1}


class Runner:
    """Compiles once for each static shape of an optimizer, and reuses that for validation and test."""

    def __init__(
        self, problem: Problem, settings: Sequence[optim.Optimizer], evaluations: int, per_device: int
    ) -> None:
        self.compile_seconds = self.seconds_per_run = 0.0
        batched, varied = problem.groups is not None, _varied(settings)

        def run(shared: Any, first: optim.Optimizer, row: tuple) -> Trials:
            optimizer, seed, instance, own = row
            # What all runs share stays unbatched. Otherwise a branch on it, such as hybrid's, runs both ways.
            optimizer = jax.tree.map_with_path(lambda at, a, b: a if at in varied else b, optimizer, first)
            args = own if batched else shared
            key = jax.random.fold_in(jax.random.key(seed), instance)  # the same for every method
            found = optim.minimize(
                problem.cost,
                optimizer,
                problem.bounds,
                key=key,
                evaluations=evaluations,
                args=args,
                start=problem.start,
                start_range=problem.start_range,
                history=HISTORY,
            )
            cost = problem.judge(found.x, *([] if args is None else [args])) if problem.judge else found.value
            return Trials(found.state.ledger.x, cost, found.history.value, found.history.evaluations)

        def run_all(shared: Any, rows: tuple) -> Trials:
            return jax.vmap(run, (None, None, 0))(shared, jax.tree.map(itemgetter(0), rows[0]), rows)

        self.map = devices.RowMap(run_all, per_device)

    def __call__(
        self, problem: Problem, settings: Sequence[optim.Optimizer], seeds: Sequence[int]
    ) -> list[Trials]:
        """For any of the constructor's settings, arrays with leading axes (seeds, instances)."""
        by_structure = defaultdict(list)
        trials: dict[int, Trials] = {}
        for index, optimizer in enumerate(settings):
            by_structure[jax.tree.structure(optimizer)].append(index)
        for alike in by_structure.values():
            found = self._run(
                problem,
                devices.stack([settings[i] for i in alike]),
                (len(alike), len(seeds), problem.instances),
                seeds,
            )
            trials |= {index: jax.tree.map(itemgetter(place), found) for place, index in enumerate(alike)}
        return [trials[index] for index in range(len(settings))]

    def _run(self, problem: Problem, stacked: Any, shape: tuple[int, ...], seeds: Sequence[int]) -> Trials:
        shared, own = (problem.args, None) if problem.groups is None else (None, problem.args)
        shared, count, block = devices.replicate(shared), int(np.prod(shape)), 16 * self.map.size
        parts, seconds = [], 0.0
        for first in range(0, count, block):  # instances are copied a block at a time
            setting, seed, instance = np.unravel_index(np.arange(first, min(first + block, count)), shape)
            rows = (
                jax.tree.map(itemgetter(setting), stacked),
                np.take(seeds, seed),
                instance,
                jax.tree.map(itemgetter(instance), own),
            )
            began = time.perf_counter()
            if not first:
                self.map.compile(shared, rows)
            compiled = time.perf_counter()
            parts.append(self.map(shared, rows))
            self.compile_seconds += compiled - began
            seconds += time.perf_counter() - compiled
        self.seconds_per_run = seconds / (count + -count % self.map.size)
        return jax.tree.map(
            lambda *blocks: np.concatenate(blocks).reshape(*shape, *blocks[0].shape[1:]), *parts
        )
