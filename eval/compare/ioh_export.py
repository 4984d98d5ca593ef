"""Runs in IOHprofiler's format, which IOHanalyzer opens once the folder is zipped."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from lomt_jax.eval.compare.statistics import numbers
from lomt_jax.runs.files import slug, write_whole

IOH_VERSION = "0.3.18"  # of the logger whose files these follow


def _improvements(curves: dict[str, Any], run: int) -> list[tuple[int, float]]:
    """Each target's first hit and each stored generation, as far as they lower the best; then the end."""
    points = [*zip(numbers(curves["evaluations"][run]), numbers(curves["cost"][run]))]
    if "first cost" in curves:  # its readers take each row for evaluation 1 as the start of a run
        points.append((1, numbers(curves["first cost"])[run]))
    if "hits" in curves:
        points += zip(numbers(curves["hits"][run]), numbers(curves["hit costs"][run]))
    kept: list[tuple[int, float]] = []
    for spent, cost in sorted(point for point in points if np.isfinite(point).all()):
        if not kept or (spent > 1 and cost < kept[-1][1]):
            kept.append((int(spent), float(cost)))
    return kept


def write(folder: Path, problems: list[dict[str, Any]], names: list[str], curves: dict[str, Any]) -> None:
    """A folder for each method. A problem with several instances has no run of its own to export."""
    for place, name in enumerate(names, 1):
        own = folder / f"{place}-{slug(name)}"
        scenarios, titles = defaultdict(list), {}
        for index, problem in enumerate(problems, 1):
            if problem["instances"] > 1 or name not in problem["methods"]:
                continue
            number, found = problem["number"] or 100 + index, curves[problem["name"]][name]
            titles[number] = slug(problem["name"].partition(",")[0].removeprefix(f"f{number} "))
            path = f"data_f{number}_{titles[number]}/IOHprofiler_f{number}_DIM{problem['dimensions']}.dat"
            lines, runs = [], []
            for seed, spent in enumerate(int(row[-1]) for row in found["evaluations"]):
                if points := _improvements(found, seed):
                    (at, best), last = points[-1], [(spent, points[-1][1])] * (points[-1][0] < spent)
                    lines += ["evaluations raw_y", *(f"{count} {cost:.17g}" for count, cost in points + last)]
                    runs.append(
                        {"instance": seed + 1, "evals": spent, "best": {"evals": at, "y": best, "x": []}}
                    )
            (own / path).parent.mkdir(parents=True, exist_ok=True)
            write_whole(own / path, "\n".join(lines) + "\n")
            scenarios[number].append({"dimension": problem["dimensions"], "path": path, "runs": runs})
        for number, parts in scenarios.items():
            about = {
                "version": IOH_VERSION,
                "suite": "lomt_jax",
                "function_id": number,
                "function_name": titles[number],
            }
            about |= {
                "maximization": False,
                "algorithm": {"name": name, "info": ""},
                "attributes": ["evaluations", "raw_y"],
            }
            write_whole(
                own / f"IOHprofiler_f{number}_{titles[number]}.json",
                json.dumps({**about, "scenarios": parts}),
            )
