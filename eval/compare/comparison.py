"""Choose each method's settings on validation data, run it, and gather the results."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, fields
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np

from lomt_jax import optim
from lomt_jax.errors import InputError, choose
from lomt_jax.eval.compare import report, results
from lomt_jax.eval.compare.methods import DEFAULT_OPTIMIZERS, Method, make_methods
from lomt_jax.eval.compare.outcomes import Outcome, curves_of, summarize
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.eval.compare.problems import load_problems
from lomt_jax.eval.compare.store import Store
from lomt_jax.eval.compare.trials import MEMORY, Judge, Runner, Trials, data_of, runs_at_once, unflatten
from lomt_jax.optim.compiling import structure_of
from lomt_jax.optim.interface import Sweep
from lomt_jax.runs import folder
from lomt_jax.runs.console import messages
from lomt_jax.runs.identity import fingerprint

VALIDATION_SEEDS = (1_000_000, 1_000_001)


def compare(
    problem: str | Problem | Sequence[Problem],
    optimizers: Iterable[str] | Mapping[str, optim.Optimizer] = DEFAULT_OPTIMIZERS,
    *,
    out: str | os.PathLike[str],
    data: Sequence[Path] = (),
    dimensions: Sequence[int] = (),
    split: str = "test",
    weights: Path | None = None,
    backbone: str | None = None,
    limit: int | None = None,
    seeds: int = 10,
    evaluations: int | None = None,
    particles: int | None = None,
    grids: Mapping[str, Sweep] | None = None,
    sweep: bool = True,
    reference: str | None = None,
    memory: int = MEMORY,
) -> dict[str, Any]:
    """Write the results, tables, figures and report.html to `out`, and return what results.json holds.

    `grids` maps a method to the values to try, as in {"pso": {"inertia": [0.4, 0.7]}}; the others
    get their own sweep, unless `sweep` is off. A method that fails is listed under "failures".
    Runs that `out` already holds are reused. The tables test against `reference`, by default the first.
    """
    out, methods = Path(out), make_methods(optimizers, grids or {}, sweep)
    choose(
        "reference", reference := reference or methods[0].name, {method.name: method for method in methods}
    )
    if isinstance(problem, str):
        images = {"split": split, "weights": weights, "backbone": backbone, "limit": limit}
        problem = load_problems(problem, data, dimensions, **images)
    problems = [problem] if isinstance(problem, Problem) else list(problem)
    if len({p.name for p in problems}) < len(problems):
        raise InputError("two problems have one name")
    configuration = {
        "problems": [p.name for p in problems],
        "methods": {
            m.name: "default sweep"
            if m.grid is None
            else {k: np.asarray(v).tolist() for k, v in m.grid.items()}
            for m in methods
        },
        "reference": reference,
        "seeds": list(range(seeds)),
        "validation_seeds": VALIDATION_SEEDS,
        "evaluations": [evaluations or p.evaluations for p in problems],
        "particles": [particles or p.particles for p in problems],
        "data": list(map(str, data)),
    }
    found: dict[str, Any] = {
        "version": results.FORMAT_VERSION,
        "configuration": configuration,
        "versions": {name: version(name) for name in ("lomt_jax", "jax", "optax", "scipy", "numpy")},
        "devices": [device.device_kind for device in jax.devices()],
        "problems": [],
        "failures": {},
    }
    comparison, is_first = results.Comparison(found, {}, {}), jax.process_index() == 0
    with folder.locked(out):
        if is_first:
            results.prepare(out)
        earlier = _earlier_results(out)
        bench = _Bench(Store(out / "parts"), range(seeds), evaluations, particles, memory, earlier)
        for p in problems:
            with _precision(p):
                outcomes = bench.run_all(p, methods, found["failures"])
                found["problems"].append(summary := summarize(p, outcomes, evaluations or p.evaluations))
                comparison.curves[p.name] = {
                    name: curves_of(outcomes[name].trials) for name in summary["methods"]
                }
                if p.illustrate:
                    ranked = ((name, outcomes[name]) for name in summary["methods"])
                    finals = {name: (o.optimizer, unflatten(p, o.trials.x[:1])) for name, o in ranked}
                    comparison.illustrations[p.name] = p.illustrate(finals, summary["evaluations"])
        if is_first:
            if (out / "results.json").exists() and earlier != results.as_json(found):
                place = results.set_aside(out, (*results.STORED_FILES, *results.REPORT_FILES))
                messages.print(f"{out}: the results have changed; the earlier ones are now in {place}")
            comparison.save(out)
            report.write(out)
    return found


def _precision(problem: Problem) -> AbstractContextManager:
    return jax.enable_x64() if problem.double_precision else nullcontext()


def _earlier_results(out: Path) -> dict[str, Any]:
    """They only serve to say what has changed, so damaged ones are just set aside."""
    with suppress(InputError, FileNotFoundError):
        return results.open_comparison(out).results
    return {}


@dataclass
class _Bench:
    store: Store
    seeds: Sequence[int]
    evaluations: int | None
    particles: int | None
    memory: int
    earlier: dict[str, Any]
    _runners: dict[Hashable, Runner] = field(default_factory=dict)
    _batches: dict[Hashable, int] = field(default_factory=dict)
    _judges: dict[Hashable, Judge] = field(default_factory=dict)
    _checked: set[str] = field(default_factory=set)

    def run_all(
        self, problem: Problem, methods: list[Method], failures: dict[str, str]
    ) -> dict[str, Outcome]:
        self._batch(problem)  # a fault of the problem itself is raised here, and not laid on each method
        self._compile_ahead(problem, [method for method in methods if method.is_ours])
        outcomes = {}
        for method in methods:
            try:
                outcomes[method.name] = self.run(problem, method)
            except Exception as error:  # one method's fault must not cost the others' results
                is_bug = method.is_ours and not isinstance(error, InputError)
                if isinstance(error, OSError) or is_bug or method.name == "start":
                    raise
                if method.name not in failures:
                    failures[method.name] = str(error).partition("\n")[0]
                    messages.print(f"{method.name}: {failures[method.name]}")
            else:
                messages.print(
                    f"{problem.name}: {method.name} {self._news(problem, method, outcomes[method.name])}"
                )
        return outcomes

    def _kind(self, problem: Problem) -> Hashable:
        """Equal for problems that differ only in their data, and so share compiled programs."""
        data = data_of(problem, 0)
        shapes = tuple((np.shape(leaf), str(np.asarray(leaf).dtype)) for leaf in jax.tree.leaves(data))
        fixed = (problem.evaluations, problem.particles, tuple(problem.targets), problem.double_precision)
        return (
            id(problem.cost),
            id(problem.judge),
            fingerprint(problem.region),
            structure_of(data),
            shapes,
            fixed,
        )

    def _batch(self, problem: Problem) -> int:
        if (kind := self._kind(problem)) not in self._batches:
            most = runs_at_once(problem, self.particles or problem.particles, self.memory)
            needed = -(-len(self.seeds) * problem.instances // jax.device_count())
            self._batches[kind] = -(-needed // -(-needed // most))  # even batches, with the least padding
        return self._batches[kind]

    def _runner(self, problem: Problem, method: Method) -> Runner:
        kind = self._kind(problem)
        if problem.judge and kind not in self._judges:
            self._judges[kind] = Judge(problem, self._batch(problem))
        if (key := (method.name, kind)) not in self._runners:
            settings = [optimizer for _, optimizer in method.candidates(problem, self.particles)]
            budget = 1 if method.name == "start" else self.evaluations or problem.evaluations
            self._runners[key] = Runner(
                problem, settings, budget, self._batch(problem), self._judges.get(kind)
            )
        return self._runners[key]

    def _compile_ahead(self, problem: Problem, methods: list[Method]) -> None:
        """On all cores, and before anything is timed. A fault will show again when its method runs."""
        todo = [(self._runner(problem, m), m.candidates(problem, self.particles)) for m in methods]

        def compile_one(runner: Runner, candidates: list) -> None:
            tried = _on_validation_data(problem) if len(candidates) > 1 else problem
            with suppress(InputError), _precision(problem):
                if not self.store.has(runner, tried, candidates[0][1]):
                    runner.compile(problem, candidates[0][1])

        if jax.process_count() == 1:
            with ThreadPoolExecutor(os.process_cpu_count()) as pool:
                list(pool.map(compile_one, *zip(*todo)))

    def _check_contract(self, method: Method) -> None:
        if not method.is_ours and method.name not in self._checked:
            optim.check_contract(method.optimizer)
            self._checked.add(method.name)

    def run(self, problem: Problem, method: Method) -> Outcome:
        settings, optimizers = zip(*method.candidates(problem, self.particles))
        check, losses = partial(self._check_contract, method), []
        try:
            runner = self._runner(problem, method)
            runner.program(problem, optimizers[0])
        except Exception:
            check()  # which names the rule that was broken, if one was
            raise
        if len(settings) > 1:
            held_out = _on_validation_data(problem)
            tried = self.store.fetch(
                self._runner(held_out, method), held_out, optimizers, VALIDATION_SEEDS, check
            )
            losses = [_validation_loss(held_out, fetched.runs.trials) for fetched in tried]
        chosen = int(np.argmin(np.nan_to_num(losses or [0], nan=np.inf)))
        (fetched,) = self.store.fetch(runner, problem, [optimizers[chosen]], self.seeds, check)
        return Outcome.of(problem, optimizers[chosen], fetched, settings[chosen], list(zip(settings, losses)))

    def _news(self, problem: Problem, method: Method, outcome: Outcome) -> str:
        """What it reached, what was reused, and why the rest was not."""
        now, reused = results.as_json(outcome.summary), len(self.seeds) - outcome.new
        news = [f"reached {np.mean(outcome.summary['cost_by_seed']):.5g}"]
        news += [f"reused {reused} of {len(self.seeds)} seeds"] if reused else []
        earlier = {p["name"]: p["methods"] for p in self.earlier.get("problems", [])}
        if before := earlier.get(problem.name, {}).get(method.name):
            changed = [part for part, digest in now["identity"].items() if before["identity"][part] != digest]
            if changed and outcome.new:
                news.append(f"ran again, since the {' and the '.join(changed)} changed")
            elif not changed and len(before["cost_by_seed"]) == len(self.seeds):
                differ = before["measures_by_seed"] != now["measures_by_seed"]
                news += ["its measures have changed, with the labels or their code"] if differ else []
        return "; ".join(news)


def _on_validation_data(problem: Problem) -> Problem:
    source = problem.validation or problem
    parts = {
        name: getattr(source, name)
        for name in ("args", "groups", "args_of_seed", "measure", "choose_by_measure")
    }
    return Problem(**{**{f.name: getattr(problem, f.name) for f in fields(Problem)}, **parts})


def _validation_loss(problem: Problem, trials: Trials) -> float:
    if problem.choose_by_measure and problem.measure:
        return -float(np.mean(next(iter(problem.measure(unflatten(problem, trials.x)).by_seed.values()))))
    return float(trials.cost.mean())
