"""Run settings × seeds × instances of one optimizer as batched, jitted calls."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from lomt_jax import devices, optim
from lomt_jax.data.prefetch import prefetch
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.optim.compiling import Exact, structure_of
from lomt_jax.optim.costs import OnHost, flat_cost
from lomt_jax.optim.space import Positions, Space, Values
from lomt_jax.runs.identity import Program, program_of

HISTORY = 40
ANY_COST = float(np.finfo(np.float32).max)  # as a target, it catches the first evaluation
MEMORY = 1_000_000_000
THREADS = 2
MOST_RUNS, MOST_RUNS_ON_ACCELERATOR = 64, 16_384  # in one call; beyond the first, a CPU only loses its cache

Run = tuple[optim.Optimizer, int]  # with its seed; it is made on every instance


class Trials(NamedTuple):
    x: Float[Any, "*runs dimensions"]
    cost: Float[Any, "*runs"]  # as judged
    value: Float[Any, "*runs"]  # of the cost that was optimized
    hits: Float[Any, "*runs targets"]  # evaluations, or inf
    hit_values: Float[Any, "*runs targets"]
    first: Float[Any, "*runs"]  # the first finite cost, for a problem without groups
    curves: dict[str, Float[Any, "*runs entries"]]  # evaluations, cost, diversity, and the diagnostics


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


def unflatten(problem: Problem, x: Float[Any, "seeds instances dimensions"]) -> Any:
    return jax.device_get(jax.vmap(jax.vmap(problem.region.flatten()[1]))(x))


def data_of(problem: Problem, seed: int, instance: int = 0) -> tuple[Any, Any, Any]:
    """What all runs share, what the instance has, and what the seed has."""
    seeded = problem.args_of_seed and problem.args_of_seed(seed)
    if problem.groups is None:
        return problem.args, None, seeded
    return None, jax.tree.map(itemgetter(instance), problem.args), seeded


def _args(shared: Any, own: Any, seeded: Any) -> Any:
    args = shared if own is None else own
    return args if seeded is None else (args, seeded)


def cost_of(problem: Problem, seed: int, instance: int = 0) -> Callable[[Array], Array]:
    cost = flat_cost(problem.cost, problem.region.flatten()[1], _args(*data_of(problem, seed, instance)))
    return lambda x: cost(x, jax.random.key(0), jnp.array(True))


def runs_at_once(problem: Problem, particles: int, memory: int = MEMORY) -> int:
    """From XLA's own account of what one generation's costs take, tripled for gradients."""
    if isinstance(problem.cost, OnHost):  # a batch gains nothing there, and its padding would be paid for
        return 1
    space, to_candidate = problem.region.flatten()

    def generation(x: Array, args: Any) -> Array:
        cost = flat_cost(problem.cost, to_candidate, args)
        return jax.vmap(cost, (0, None, None))(x, jax.random.key(0), jnp.array(True))

    x = jnp.zeros((particles, space.dimensions), space.lower.dtype)
    usage = jax.jit(generation).lower(x, _args(*data_of(problem, 0))).compile().memory_analysis()
    each = 3 * (usage.temp_size_in_bytes + usage.argument_size_in_bytes if usage else 0) + 16 * x.nbytes
    return int(
        np.clip(memory // each, 1, MOST_RUNS_ON_ACCELERATOR if devices.has_accelerator() else MOST_RUNS)
    )


def _diversity(x: Positions, values: Values) -> Float[Array, ""]:
    """The root mean square distance of a generation's rows from their centre."""
    counted = ~jnp.isnan(values)[:, None]
    rows = counted.sum()
    offsets = jnp.where(counted, x - jnp.where(counted, x, 0).sum(0) / rows, 0)
    return jnp.where(rows > 1, jnp.sqrt(jnp.sum(offsets**2) / rows), jnp.nan)


def _diagnostics(info: Any) -> dict[str, Array]:
    """One number for each entry; an array is averaged."""
    named = (
        (jax.tree_util.keystr(path, simple=True, separator="."), a)
        for path, a in jax.tree.leaves_with_path(info)
    )
    return {
        f"diagnostic {name}".strip(): a.astype(jnp.float32).reshape(len(a), -1).mean(1) for name, a in named
    }


def _varied(settings: Sequence[optim.Optimizer]) -> set[tuple]:
    """The paths of the hyper-parameters in which the settings differ."""
    values = defaultdict(set)
    for optimizer in settings:
        for path, leaf in jax.tree.leaves_with_path(optimizer):
            values[path].add(np.asarray(leaf).tobytes())
    return {path for path, seen in values.items() if len(seen) > 1}


def _key_data(seed: Array, instance: Array) -> Array:
    """The same for every method."""
    return jax.random.key_data(jax.random.fold_in(jax.random.key(seed), instance))


_all_key_data = jax.jit(jax.vmap(_key_data))


class Judge:
    """A problem's exact cost of final candidates. All its methods share it, so it is compiled once."""

    def __init__(self, problem: Problem, per_device: int) -> None:
        self.cost, self.to_candidate = problem.judge, problem.region.flatten()[1]
        self.many = devices.RowMap(
            lambda shared, rows: jax.vmap(partial(self.one, shared))(*rows), per_device
        )

    def one(self, shared: Any, x: Array, *data: Any) -> Float[Array, ""]:
        args = _args(shared, *data)
        return cast(Callable, self.cost)(self.to_candidate(x), *([] if args is None else [args]))


class Runner:
    """Compiles once for each static shape of an optimizer, for all problems that differ only in data."""

    def __init__(
        self,
        problem: Problem,
        settings: Sequence[optim.Optimizer],
        evaluations: int,
        per_device: int,
        judge: Judge | None = None,
    ) -> None:
        """`judge` is the problem's, if it has one."""
        self.compile_seconds = 0.0
        self._judge = judge
        self._programs: dict[Hashable, Program] = {}
        self._compiled: set[Hashable] = set()
        # A new function is traced anew, so an edit to anything that the cost calls takes effect.
        cost, varied = partial(problem.cost), _varied(settings)
        has_targets = problem.groups is None or len(problem.targets) > 0

        def run(optimizer: optim.Optimizer, key_data: Array, *data: Any) -> Trials:
            found = optim.minimize(
                cost,
                optimizer,
                problem.bounds,
                key=jax.random.wrap_key_data(key_data),
                evaluations=evaluations,
                args=_args(*data),
                start=problem.start,
                start_range=problem.start_range,
                widths=problem.widths,
                history=HISTORY,
                watch=_diversity,
                targets=(ANY_COST, *problem.targets) if has_targets else (),
            )
            (spent, values, info, spread), ledger = found.history, found.state.ledger
            curves = {"evaluations": spent, "cost": values, "diversity": spread, **_diagnostics(info)}
            hits, costs = jnp.full((2, 1), jnp.nan)
            if ledger.hit_values is not None:
                hits, costs = found.hits, ledger.hit_values
            return Trials(ledger.x, found.value, found.value, hits[1:], costs[1:], costs[0], curves)

        def run_all(shared: Any, rows: tuple) -> Trials:
            # What all runs share stays unbatched. Otherwise a branch on it, such as hybrid's, runs both ways.
            leaves, structure = jax.tree.flatten_with_path(rows[0])
            values = [leaf if path in varied else leaf[0] for path, leaf in leaves]

            def one(values: list, key_data: Array, *data: Any) -> Trials:
                return run(jax.tree.unflatten(structure, values), key_data, shared, *data)

            axes = [0 if path in varied else None for path, _ in leaves]
            return jax.vmap(one, (axes, 0, 0, 0))(values, *rows[1:])

        self._run, self._map = run, devices.RowMap(run_all, per_device)

    def program(self, problem: Problem, optimizer: optim.Optimizer) -> Program:
        """Of one run, so it depends on neither the batch nor the devices."""

        def whole(call: Exact) -> Trials:
            optimizer, (shared, *own), seed = call.tree
            found = self._run(optimizer, _key_data(seed, seed), shared, *own)
            return found._replace(cost=self._judge.one(shared, found.x, *own)) if self._judge else found

        if (structure := structure_of(optimizer)) not in self._programs:
            call = Exact((jax.tree.map(np.asarray, optimizer), data_of(problem, 0), np.int32(0)))
            self._programs[structure] = program_of(whole, call)
        return self._programs[structure]

    def compile(self, problem: Problem, optimizer: optim.Optimizer) -> None:
        if (structure := structure_of(optimizer)) not in self._compiled:
            began, (shared, *own) = time.perf_counter(), data_of(problem, 0)
            key = jax.eval_shape(_key_data, 0, 0)
            row = (optimizer, np.zeros(key.shape, key.dtype), *own)
            self._map.compile(devices.replicate(shared), devices.stack([row]))
            self.compile_seconds += time.perf_counter() - began
            self._compiled.add(structure)

    def __call__(self, problem: Problem, runs: Sequence[Run]) -> list[tuple[Trials, float]]:
        """For each run, arrays over the instances, and the seconds that one of them took."""
        by_structure = defaultdict(list)
        results: dict[int, tuple[Trials, float]] = {}
        for index, (optimizer, _) in enumerate(runs):
            by_structure[structure_of(optimizer)].append(index)
        for alike in by_structure.values():
            self.compile(problem, runs[alike[0]][0])
            found, seconds = self._run_alike(problem, [runs[index] for index in alike])
            results |= {index: (jax.tree.map(itemgetter(k), found), seconds) for k, index in enumerate(alike)}
        return [results[index] for index in range(len(runs))]

    def _run_alike(self, problem: Problem, runs: Sequence[Run]) -> tuple[Trials, float]:
        shared, own = (
            devices.replicate(data_of(problem, 0)[0]),
            None if problem.groups is None else problem.args,
        )
        optimizers, seeds, seeded = devices.stack(
            [(optimizer, np.int32(seed), data_of(problem, seed)[2]) for optimizer, seed in runs]
        )
        run, instance = np.indices(shape := (len(runs), problem.instances), np.int32).reshape(2, -1)
        # Made here, since each method's program would otherwise compile the generator again.
        key_data = np.asarray(_all_key_data(seeds[run], instance))
        blocks = [slice(first, first + self._map.size) for first in range(0, len(run), self._map.size)]

        def data(block: slice) -> tuple:
            return jax.tree.map(itemgetter(instance[block]), own), jax.tree.map(
                itemgetter(run[block]), seeded
            )

        @jax.enable_x64(jax.config.jax_enable_x64)  # a new thread does not inherit it
        def run_block(block: slice) -> Trials:
            settings = jax.tree.map(itemgetter(run[block]), optimizers)
            return self._map(shared, (settings, key_data[block], *data(block)))

        # A call of small operations keeps only one core busy. Several devices need their calls in order.
        threads = THREADS if jax.device_count() == 1 and not isinstance(problem.cost, OnHost) else 1
        began = time.perf_counter()
        parts = list(prefetch(run_block, blocks, threads))
        seconds = time.perf_counter() - began
        if judge := self._judge:
            parts = [p._replace(cost=judge.many(shared, (p.x, *data(b)))) for p, b in zip(parts, blocks)]
        found = jax.tree.map(lambda *each: np.concatenate(each).reshape(*shape, *each[0].shape[1:]), *parts)
        return found, seconds / (len(blocks) * self._map.size)
