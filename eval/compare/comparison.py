"""Choose each method's settings on validation data, run it, and gather the results."""

import io
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import jax
import numpy as np

from lomt_jax import devices, optim
from lomt_jax.errors import InputError
from lomt_jax.eval.compare import report
from lomt_jax.eval.compare.methods import DEFAULT_OPTIMIZERS, Grid, Method, describe, make_methods
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.eval.compare.problems import load_problems
from lomt_jax.eval.compare.statistics import rank
from lomt_jax.eval.compare.trials import MEMORY, Runner, Trials, runs_at_once, unflatten
from lomt_jax.runs import folder as run_folder
from lomt_jax.runs.console import messages
from lomt_jax.runs.files import write_whole

FORMAT_VERSION = 1
VALIDATION_SEEDS = (1_000_000, 1_000_001)


class Outcome(NamedTuple):
    summary: dict[str, Any]  # goes into results.json
    trials: Trials


class Budget(NamedTuple):
    seeds: Sequence[int]
    evaluations: int
    particles: int
    per_device: int


def compare(
    problem: str | Problem | Sequence[Problem],
    optimizers: Iterable[str] | Mapping[str, optim.Optimizer] = DEFAULT_OPTIMIZERS,
    *,
    out: str | os.PathLike[str],
    data: Sequence[Path] = (),
    split: str = "test",
    weights: Path | None = None,
    seeds: int = 10,
    evaluations: int | None = None,
    particles: int | None = None,
    grids: Mapping[str, Grid] | None = None,
    sweep: bool = True,
    memory: int = MEMORY,
) -> dict[str, Any]:
    """Write results.json, results.csv and report.html to `out`, and return the first of them.

    `grids` maps a method to the values to try, as in {"pso": {"inertia": [0.4, 0.7]}}; the others
    get a default sweep, unless `sweep` is off. A method that fails is listed under "failures".
    """
    out, methods = Path(out), make_methods(optimizers, grids or {}, sweep)
    if isinstance(problem, str):
        problem = load_problems(problem, data, split, weights)
    problems = [problem] if isinstance(problem, Problem) else list(problem)
    configuration = {
        "task": "compare",
        "problems": {
            p.name: run_folder.fingerprint((p.args, p.bounds, p.start, p.description)) for p in problems
        },
        "methods": {
            method.name: method.grid if method.grid is not None else "default sweep" for method in methods
        },
        "seeds": list(range(seeds)),
        "validation_seeds": VALIDATION_SEEDS,
        "evaluations": [evaluations or p.evaluations for p in problems],
        "particles": [particles or p.particles for p in problems],
    }
    run_folder.claim(out, configuration)
    (out / "parts").mkdir(exist_ok=True)
    results: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "configuration": {**configuration, "data": list(map(str, data))},
        "versions": {name: version(name) for name in ("lomt_jax", "jax", "optax", "scipy", "numpy")},
        "devices": [device.device_kind for device in jax.devices()],
        "problems": [],
        "failures": {},
    }
    figures = []
    for number, p in enumerate(problems):
        size = particles or p.particles
        needed = -(-seeds * p.instances // jax.device_count())
        budget = Budget(
            range(seeds), evaluations or p.evaluations, size, min(runs_at_once(p, size, memory), needed)
        )
        outcomes = {}
        for place, method in enumerate(methods):
            try:
                outcomes[method.name] = _resumed(out / "parts" / f"{number}-{place}.npz", p, method, budget)
            except Exception as error:  # one method's fault must not cost the others' results
                if isinstance(error, OSError) or (method.is_ours and not isinstance(error, InputError)):
                    raise
                results["failures"][method.name] = str(error).partition("\n")[0]
                messages.print(f"{method.name}: {results['failures'][method.name]}")
        results["problems"].append(summary := _summarize(p, outcomes, budget))
        figures.append(_figures(p, {m.name: m for m in methods}, outcomes, summary, budget))
    if jax.process_index() == 0:
        report.write(out, results, figures)
    return results


def _resumed(file: Path, problem: Problem, method: Method, budget: Budget) -> Outcome:
    """Each method's outcome is saved as it ends, which is what an interrupted comparison resumes from."""
    if not devices.on_any_process(not file.exists()):
        try:
            with np.load(file) as saved:
                trials = Trials(*(saved[name] for name in Trials._fields))
                outcome = Outcome(json.loads(str(saved["summary"])), trials)
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise InputError(f"{file} is damaged; delete it to run this method again") from error
        if outcome.summary["identity"] != method.identity():
            raise InputError(f"has changed since its results were saved in {file}; choose another folder")
        return outcome
    if not method.is_ours:
        optim.check_contract(method.optimizer())
    outcome = _run(problem, method, budget)
    if jax.process_index() == 0:
        np.savez(content := io.BytesIO(), summary=json.dumps(outcome.summary), **outcome.trials._asdict())
        write_whole(file, content.getvalue())
    messages.print(f"{problem.name}: {method.name} reached {np.mean(outcome.summary['cost_by_seed']):.5g}")
    return outcome


def _run(problem: Problem, method: Method, budget: Budget) -> Outcome:
    settings, optimizers = zip(*method.candidates(problem, budget.particles))
    runner = Runner(
        problem, optimizers, 1 if method.name == "start" else budget.evaluations, budget.per_device
    )
    losses = [0.0]
    if len(settings) > 1:
        validation = problem.validation or problem
        losses = [
            _validation_loss(validation, trials)
            for trials in runner(validation, optimizers, VALIDATION_SEEDS)
        ]
    chosen = int(np.argmin(np.nan_to_num(losses, nan=np.inf)))
    (trials,) = runner(problem, [optimizers[chosen]], budget.seeds)
    measures = problem.measure(unflatten(problem, trials.x)) if problem.measure else None
    summary = {
        "identity": method.identity(),
        "chosen": settings[chosen],
        "settings": describe(optimizers[chosen]),
        "validation": [
            {**setting, "loss": loss} for setting, loss in zip(settings, losses) if len(settings) > 1
        ],
        "evaluations": int(trials.evaluations.max()),
        "compile_seconds": runner.compile_seconds,
        "seconds_per_run": runner.seconds_per_run,
        "cost_by_seed": trials.cost.astype(float).mean(1).tolist(),
        "measures_by_seed": {name: np.asarray(v, float).tolist() for name, v in measures.by_seed.items()}
        if measures
        else {},
        "measure_by_group": None
        if measures is None or measures.by_group is None
        else measures.by_group.tolist(),
    }
    return Outcome(summary, trials)


def _validation_loss(problem: Problem, trials: Trials) -> float:
    if problem.choose_by_measure and problem.measure:
        return -float(np.mean(next(iter(problem.measure(unflatten(problem, trials.x)).by_seed.values()))))
    return float(trials.cost.mean())


def _summarize(problem: Problem, outcomes: dict[str, Outcome], budget: Budget) -> dict[str, Any]:
    def cost_by_unit(trials: Trials) -> np.ndarray:
        if problem.groups is None:
            return trials.cost[:, 0]
        _, group = np.unique(problem.groups, return_inverse=True)
        return np.bincount(group, trials.cost.mean(0)) / np.bincount(group)

    def measure_by_unit(summary: dict[str, Any]) -> list[float] | None:
        by_seed = next(iter(summary["measures_by_seed"].values()), None)
        return by_seed if problem.groups is None else summary["measure_by_group"]

    tests = {"cost": rank({name: cost_by_unit(outcome.trials) for name, outcome in outcomes.items()})}
    if measured := {name: -np.array(v) for name, o in outcomes.items() if (v := measure_by_unit(o.summary))}:
        tests[next(iter(outcomes["start"].summary["measures_by_seed"]))] = rank(measured)
    return {
        "name": problem.name,
        "description": problem.description,
        "instances": problem.instances,
        "unit": problem.unit,
        "evaluations": budget.evaluations,
        "methods": {name: outcomes[name].summary for name in tests["cost"]["mean_ranks"]},
        "tests": tests,
    }


def _figures(
    problem: Problem, methods: dict[str, Method], outcomes: dict[str, Outcome], summary: dict, budget: Budget
) -> list[str]:
    figures = [
        report.convergence({name: outcomes[name].trials for name in summary["methods"]}, summary["methods"])
    ]
    if problem.illustrate:
        finals = {}
        for name, found in summary["methods"].items():
            optimizer = optim.with_settings(methods[name].optimizer(budget.particles), **found["chosen"])
            finals[name] = (problem.adapt(optimizer), unflatten(problem, outcomes[name].trials.x[:1]))
        figures += problem.illustrate(finals, budget.evaluations)
    return figures
