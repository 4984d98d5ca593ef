"""A comparison's tables, as rows of text, and as CSV and LaTeX."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lomt_jax.eval.compare.statistics import deviation, expected_running_times, numbers, rank, verdict

Table = tuple[list[str], list[list[Any]]]
SHOWN_TARGETS = 5  # in a printed table; the CSV has them all

_LATEX = {
    **{symbol: "\\" + symbol for symbol in "#$%&_{}"},
    **{symbol: f"${symbol}$" for symbol in "+=<>|"},
    **{symbol: f"{{{symbol}}}" for symbol in "[]*"},  # after a row's end, these would be its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "−": "$-$",
    "∞": r"$\infty$",
    "\n": " ",
}


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    is_formula = isinstance(cell, str) and len(cell) > 1 and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell


def to_csv(rows: Sequence[dict[str, Any]]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(text := io.StringIO())
    writer.writerows(
        map(_as_text, line) for line in [names, *([row.get(n, "") for n in names] for row in rows)]
    )
    return text.getvalue()


def to_latex(table: Table) -> str:
    """A tabular that needs no package. LaTeX's fonts end at Latin letters, so others show as their codes."""

    def line(cells: Iterable[Any]) -> str:
        escaped = (str(cell).translate(str.maketrans(_LATEX)) for cell in cells)
        return re.sub(r"[^ -~À-ÏÑ-Ýß-ïñ-ý]", lambda c: f"U+{ord(c[0]):04X}", " & ".join(escaped)) + r" \\"

    header, rows = table
    opening = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    return "\n".join(
        [opening, r"\hline", line(header), r"\hline", *map(line, rows), r"\hline", r"\end{tabular}", ""]
    )


def runs(results: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "problem": problem["name"],
            "optimizer": name,
            "seed": seed,
            "cost": cost,
            "evaluations": method["evaluations"],
            "seconds_per_run": method["seconds_per_run"],
            "settings": json.dumps(method["settings"]),
            **{
                k: v[seed]
                for k, v in method["measures_by_seed"].items()
                if len(v) == len(method["cost_by_seed"])
            },
        }
        for problem in results["problems"]
        for name, method in problem["methods"].items()
        for seed, cost in enumerate(numbers(method["cost_by_seed"]).tolist())
    ]


def main_table(problem: dict[str, Any]) -> Table:
    test = problem["tests"]["cost"]
    measures = list(next(iter(problem["methods"].values()))["measures_by_seed"])
    rows = []
    for name, method in problem["methods"].items():
        costs, p = numbers(method["cost_by_seed"]), test["against_best"].get(name)
        spread = [
            *(f"{value:.4g}" for value in (costs.min(), costs.max(), costs.mean())),
            f"{deviation(costs):.2g}",
        ]
        own = (f"{np.array(values, float).mean():.4f}" for values in method["measures_by_seed"].values())
        chosen = ", ".join(
            f"{k} {v:g}" if isinstance(v, float) else f"{k} {v}" for k, v in method["chosen"].items()
        )
        rows.append(
            [name, f"{test['mean_ranks'][name]:.2f}", *spread, "" if p is None else f"{p:.2g}", *own, chosen]
        )
    return ["method", "rank", "best cost", "worst", "mean", "deviation", "p", *measures, "chosen"], rows


def pairs_table(test: dict[str, Any]) -> Table:
    order, p = (
        list(test["mean_ranks"]),
        {(pair["better"], pair["worse"]): pair["p_holm"] for pair in test["pairs"]},
    )
    rows = [
        [a, f"{test['mean_ranks'][a]:.2f}", *(f"{p[a, b]:.2g}" if (a, b) in p else "" for b in order[1:])]
        for a in order
    ]
    return ["method", "rank", *order[1:]], rows


def _costs_by_unit(method: dict[str, Any]) -> np.ndarray:
    return numbers(method.get("cost_by_unit", method["cost_by_seed"]))  # format 1 has only the second


def across_problems(problems: list[dict[str, Any]], names: list[str]) -> dict[str, Any]:
    """Ranks by mean cost, with the problems as the units."""
    return rank(
        {name: np.array([_costs_by_unit(p["methods"][name]).mean() for p in problems]) for name in names}
    )


def summary_rows(problems: list[dict[str, Any]], names: list[str], reference: str) -> list[dict[str, Any]]:
    rows = []
    for problem in problems:
        methods = problem["methods"]
        for name in names:
            costs, tested = numbers(methods[name]["cost_by_seed"]), name != reference and reference in methods
            sign = (
                verdict(_costs_by_unit(methods[name]), _costs_by_unit(methods[reference])) if tested else ""
            )
            numeric = {"mean": float(costs.mean()), "deviation": deviation(costs)}
            rows.append(
                {
                    "problem": problem["name"],
                    "optimizer": name,
                    **numeric,
                    "reference": reference,
                    "verdict": sign,
                }
            )
    return rows


def summary_table(rows: list[dict[str, Any]], names: list[str], ranks: dict[str, float]) -> Table:
    def cell(row: dict[str, Any]) -> str:
        spread = f" ± {row['deviation']:.1e}" if np.isfinite(row["deviation"]) else ""
        return f"{row['mean']:.3e}{spread} {row['verdict']}".strip()

    lines = [
        [rows[k]["problem"], *map(cell, rows[k : k + len(names)])] for k in range(0, len(rows), len(names))
    ]
    counts = [Counter(row["verdict"] for row in rows if row["optimizer"] == name) for name in names]
    totals = ["" if "" in count else "/".join(str(count[sign]) for sign in "+=−") for count in counts]
    return ["problem", *names], [
        *lines,
        ["+/=/−", *totals],
        ["mean rank", *(f"{ranks[n]:.2f}" for n in names)],
    ]


def running_time_rows(
    problems: list[dict[str, Any]], names: list[str], curves: dict[str, Any]
) -> list[dict[str, Any]]:
    rows = []
    for problem in problems:
        for name in names:
            hits, spent = (numbers(curves[problem["name"]][name][part]) for part in ("hits", "spent"))
            times, successes = expected_running_times(hits, spent).tolist(), np.isfinite(hits).sum(0).tolist()
            rows += [
                {
                    "problem": problem["name"],
                    "optimizer": name,
                    "target": t,
                    "ert": time,
                    "hits": hit,
                    "runs": len(hits),
                }
                for t, time, hit in zip(problem["targets"], times, successes)
            ]
    return rows


def running_time_table(rows: list[dict[str, Any]], names: list[str], target: float) -> Table:
    lines: dict[str, list[str]] = {}
    for row in rows:
        if row["target"] == target:
            time = f"{row['ert']:.0f}" if row["hits"] else "∞"
            lines.setdefault(row["problem"], []).append(f"{time} ({row['hits']}/{row['runs']})")
    return [f"to {target:.3g}", *names], [[problem, *cells] for problem, cells in lines.items()]
