"""A comparison's files: JSON, CSV and one self-contained page."""

import csv
import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from lomt_jax.eval import html_page
from lomt_jax.eval.compare.trials import Trials
from lomt_jax.eval.html_page import element, table
from lomt_jax.runs.files import write_whole


def write(out: Path, results: dict[str, Any], figures: list[list[str]]) -> None:
    finite = json.loads(json.dumps(results), parse_constant=lambda _: None)  # JSON has no inf or NaN
    write_whole(out / "results.json", json.dumps(finite, indent=1))
    write_whole(out / "results.csv", _csv(results))
    body = [
        element(
            "p",
            f"{name} was left out. It {why}" if why.startswith("breaks") else f"{name} was left out: {why}",
        )
        for name, why in results["failures"].items()
    ]
    for problem, drawn in zip(results["problems"], figures):
        body += _section(problem, drawn)
    record = {name: results[name] for name in ("configuration", "versions", "devices")}
    body += [
        element("h2", "Configuration"),
        element("pre", "\n".join(f"{k}: {json.dumps(v)}" for k, v in record.items())),
    ]
    write_whole(out / "report.html", html_page.page("Optimizer comparison", body))


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _csv(results: dict[str, Any]) -> str:
    rows = [
        {
            "problem": problem["name"],
            "optimizer": name,
            "seed": seed,
            "cost": cost,
            "evaluations": method["evaluations"],
            "seconds_per_run": method["seconds_per_run"],
            "settings": json.dumps(method["settings"]),
            **{
                _as_text(k): values[seed]
                for k, values in method["measures_by_seed"].items()
                if len(values) == len(method["cost_by_seed"])
            },
        }
        for problem in results["problems"]
        for name, method in problem["methods"].items()
        for seed, cost in enumerate(method["cost_by_seed"])
    ]
    writer = csv.DictWriter(text := io.StringIO(), list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _as_text(cell) for key, cell in row.items()} for row in rows)
    return text.getvalue()


def _spread(values: list[float]) -> float:
    return float(np.std(values, ddof=1)) if len(values) > 1 and np.isfinite(values).all() else np.nan


def main_table(problem: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    test = problem["tests"]["cost"]
    measures = list(next(iter(problem["methods"].values()))["measures_by_seed"])
    rows = []
    for name, method in problem["methods"].items():
        costs, p = method["cost_by_seed"], test["against_best"].get(name)
        numbers = (f"{value:.4g}" for value in (min(costs), max(costs), np.mean(costs)))
        own = (f"{np.mean(values):.4f}" for values in method["measures_by_seed"].values())
        chosen = ", ".join(f"{key} {value:g}" for key, value in method["chosen"].items())
        rank = f"{test['mean_ranks'][name]:.2f}"
        rows.append(
            [name, rank, *numbers, f"{_spread(costs):.2g}", "" if p is None else f"{p:.2g}", *own, chosen]
        )
    return ["method", "rank", "best cost", "worst", "mean", "deviation", "p", *measures, "chosen"], rows


def _section(problem: dict[str, Any], figures: list[str]) -> list[str]:
    methods, units = problem["methods"], f"{problem['tests']['cost']['units']} {problem['unit']}"
    body = [
        element("h2", problem["name"]),
        element(
            "p", f"{problem['description']} Each run has a budget of {problem['evaluations']:,} evaluations."
        ),
        table(*main_table(problem)),
        element(
            "p",
            f"Best, worst, mean and deviation are over seeds. The rank is Friedman's mean rank by cost "
            f"over {units}, the independent unit. "
            "p is Wilcoxon's paired test against the top method, with Holm's correction.",
        ),
        *figures,
        element("h3", "The task's measures, and time"),
    ]
    for measure in next(iter(methods.values()))["measures_by_seed"]:
        columns = {name: method["measures_by_seed"][measure] for name, method in methods.items()}
        if len(next(iter(columns.values()))) > 1:
            rows = [
                [label, *(f"{f(v):.4f}" for v in columns.values())]
                for label, f in (("best", max), ("worst", min), ("mean", np.mean), ("deviation", _spread))
            ]
            body.append(table([measure, *methods], rows))
    timings = [
        ["evaluations spent", *(m["evaluations"] for m in methods.values())],
        ["ms per run, in a batch", *(f"{1000 * m['seconds_per_run']:.3g}" for m in methods.values())],
        ["compilation, s", *(f"{m['compile_seconds']:.1f}" for m in methods.values())],
    ]
    body.append(table(["", *methods], timings))
    for measure, test in problem["tests"].items():
        order = list(test["mean_ranks"])
        p = {(pair["better"], pair["worse"]): pair["p_holm"] for pair in test["pairs"]}
        friedman = "not defined" if test["friedman_p"] is None else f"{test['friedman_p']:.2g}"
        rows = [
            [a, f"{test['mean_ranks'][a]:.2f}", *(f"{p[a, b]:.2g}" if (a, b) in p else "" for b in order[1:])]
            for a in order
        ]
        body += [
            element("h3", f"All pairs, by {measure}"),
            element(
                "p",
                f"Over {units}; Friedman's p is {friedman}. Cells: Wilcoxon's p, corrected over all pairs.",
            ),
            table(["method", "rank", *order[1:]], rows),
        ]
    return body


def convergence(trials: dict[str, Trials], methods: dict[str, Any]) -> str:
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4), layout="constrained")
    by_evaluations, by_seconds = figure.subplots(1, 2, sharey=True)
    lowest = []
    for index, (name, found) in enumerate(trials.items()):
        curves = np.where(np.isfinite(found.history), found.history, np.nan).mean(1)
        low, middle, high = np.percentile(curves, [25, 50, 75], axis=0)
        spent = found.evaluations.mean((0, 1))
        colour, label = colormaps["tab20"](2 * index % 20 + index // 10), name.replace("$", r"\$")
        for axes, x in (
            (by_evaluations, spent),
            (by_seconds, spent / spent[-1] * methods[name]["seconds_per_run"]),
        ):
            if name == "start":
                axes.axhline(middle[-1], color="black", linestyle=":", label=label)
            else:
                axes.plot(x, middle, color=colour, label=label)
                axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        lowest.append(middle[-1])
    if 0 <= 20 * min(lowest) < max(lowest):
        by_evaluations.set_yscale("log")
    by_evaluations.set(xlabel="evaluations", ylabel="best cost so far")
    by_seconds.set(xlabel="seconds per run, in a batch, without compilation", xscale="log")
    by_seconds.tick_params("x", which="minor", labelbottom=False)
    figure.legend(*by_evaluations.get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(content := io.BytesIO(), format="png", dpi=100)
    return html_page.embedded(
        content.getvalue(),
        "png",
        "The cost being optimized: median over seeds, with the quartiles as a band.",
    )
