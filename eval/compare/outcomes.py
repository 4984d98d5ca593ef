"""From runs to the numbers that results.json and curves.json hold."""

from typing import Any, NamedTuple

import numpy as np

from lomt_jax import optim
from lomt_jax.eval.compare.methods import Setting, describe
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.eval.compare.statistics import rank
from lomt_jax.eval.compare.store import Fetched
from lomt_jax.eval.compare.trials import Trials, unflatten


class Outcome(NamedTuple):
    """Of one method on one problem."""

    optimizer: optim.Optimizer
    trials: Trials
    new: int  # the seeds that were not stored
    summary: dict[str, Any]
    measures_by_unit: dict[str, np.ndarray]

    @classmethod
    def of(
        cls,
        problem: Problem,
        optimizer: optim.Optimizer,
        fetched: Fetched,
        chosen: Setting,
        tried: list[tuple[Setting, float]],
    ) -> Outcome:
        """Measures are taken afresh, so that they follow today's labels."""
        trials, seconds, compile_seconds = fetched.runs
        measures = problem.measure(unflatten(problem, trials.x)) if problem.measure else None
        by_seed = {name: np.asarray(v, float) for name, v in measures.by_seed.items()} if measures else {}
        by_unit = dict(list(by_seed.items())[:1])
        if measures and problem.groups is not None:
            main = {} if measures.by_group is None else dict.fromkeys(by_unit, measures.by_group)
            by_unit = {**main, **measures.others_by_group}
        summary = {
            "identity": fetched.identity._asdict(),
            "chosen": describe(chosen),
            "settings": {name: value for name, value in describe(optimizer).items() if value is not None},
            "validation": [{**describe(setting), "loss": loss} for setting, loss in tried],
            "evaluations": int(trials.curves["evaluations"].max()),
            "compile_seconds": compile_seconds,
            "seconds_per_run": seconds,
            "cost_by_seed": trials.cost.astype(float).mean(1).tolist(),
            "cost_by_unit": _by_unit(problem, trials.cost.astype(float)).tolist(),
            "measures_by_seed": {name: values.tolist() for name, values in by_seed.items()},
            "measure_by_group": None
            if not measures or measures.by_group is None
            else np.asarray(measures.by_group).tolist(),
        }
        return cls(optimizer, trials, fetched.new, summary, by_unit)


def _by_unit(problem: Problem, costs: np.ndarray) -> np.ndarray:
    """Costs below the last target all count as that, so that no test ranks rounding errors."""
    costs = costs.clip(min(problem.targets, default=-np.inf))
    if problem.groups is None:
        return costs[:, 0]
    _, group = np.unique(problem.groups, return_inverse=True)
    return np.bincount(group, costs.mean(0)) / np.bincount(group)


def summarize(problem: Problem, outcomes: dict[str, Outcome], evaluations: int) -> dict[str, Any]:
    tests = {"cost": rank({name: np.array(o.summary["cost_by_unit"]) for name, o in outcomes.items()})}
    for measure in outcomes["start"].measures_by_unit:
        tests[measure] = rank(
            {name: -np.asarray(o.measures_by_unit[measure]) for name, o in outcomes.items()}
        )
    return {
        "name": problem.name,
        "description": problem.description,
        "suite": problem.suite,
        "number": problem.number,
        "dimensions": outcomes["start"].trials.x.shape[-1],
        "instances": problem.instances,
        "unit": problem.unit,
        "evaluations": evaluations,
        "targets": list(map(float, problem.targets)),
        "methods": {name: outcomes[name].summary for name in tests["cost"]["mean_ranks"]},
        "tests": tests,
    }


def curves_of(trials: Trials) -> dict[str, Any]:
    """Curves as seeds × entries, averaged over any instances. Hits have a row for every run."""
    curves = {name: curve.astype(float).mean(1).tolist() for name, curve in trials.curves.items()}
    if trials.first.shape[1] == 1:
        curves["first cost"] = trials.first[:, 0].astype(float).tolist()
    if not trials.hits.size:
        return curves
    hits, values = (
        part.reshape(-1, part.shape[-1]).astype(float) for part in (trials.hits, trials.hit_values)
    )
    spent = trials.curves["evaluations"][..., -1].ravel()
    return {**curves, "hits": hits.tolist(), "hit costs": values.tolist(), "spent": spent.tolist()}
