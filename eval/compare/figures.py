"""A comparison's figures. Each is saved as a PDF, and returned as HTML."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from lomt_jax.eval import html_page
from lomt_jax.eval.compare.statistics import numbers
from lomt_jax.runs.files import write_whole

COLUMNS = 4
LOG_RANGE = 50  # curves that span a larger factor get a logarithmic axis
# Journals refuse Type 3 fonts, and a user's dollar signs are not mathematics.
STYLE: Any = {"pdf.fonttype": 42, "text.parse_math": False, "font.size": 9}
DASHES = ("-", "--", "-.")


def saved(figure: Figure, file: Path, caption: str) -> str:
    figure.savefig(document := io.BytesIO(), format="pdf")
    write_whole(file, document.getvalue())
    figure.savefig(image := io.BytesIO(), format="png", dpi=100)
    return html_page.embedded(image.getvalue(), "png", caption)


def _look(name: str, names: list[str]) -> dict[str, Any]:
    """The same in every figure, and distinct in grey too."""
    index = names.index(name)
    return {"color": colormaps["tab20"](2 * index % 20 + index // 10 % 2), "linestyle": DASHES[index % 3]}


def _logarithmic(axes: Any, axis: str) -> None:
    axes.set(**{f"{axis}scale": "log"})
    ticks = getattr(axes, f"{axis}axis")
    ticks.set(major_locator=LogLocator(numticks=6), minor_locator=NullLocator())
    ticks.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def _panels(count: int, lines: int) -> tuple[Figure, list[Any]]:
    """Laid out in inches, since the automatic layouts take longer than the drawing."""
    columns, legend = min(count, COLUMNS), 0.2 * -(-lines // 4) + 0.55
    rows, (across, down) = -(-count // columns), (6.4, 3.4) if count == 1 else (2.9, 2.0)
    figure = Figure((width := across * columns + 0.3, height := down * rows + legend))
    margins = {
        "left": 0.8 / width,
        "right": 1 - 0.2 / width,
        "bottom": legend / height,
        "top": 1 - 0.3 / height,
    }
    grid = figure.add_gridspec(rows, columns, wspace=0.3, hspace=0.4, **margins)
    return figure, [figure.add_subplot(grid[index]) for index in range(count)]


def _legend(figure: Figure, lines: dict[str, Any]) -> None:
    figure.legend(list(lines.values()), list(lines), loc="lower center", ncols=4, frameon=False)


def quantities(curves: dict[str, Any]) -> list[str]:
    """Those that some method has values of."""
    every = (
        (name, values)
        for methods in curves.values()
        for own in methods.values()
        for name, values in own.items()
    )
    known = (name for name, values in every if np.isfinite(np.array(values, float)).any())
    return [name for name in dict.fromkeys(known) if name.split()[0] in ("cost", "diversity", "diagnostic")]


def _bands(own: dict[str, Any], quantity: str, floor: float) -> Iterator[np.ndarray]:
    values = np.array(own.get(quantity, np.nan), float)
    if np.isfinite(values).any():
        yield np.percentile(values.clip(floor), [25, 50, 75], axis=0)


@rc_context(STYLE)
def curves_figure(
    problems: list[dict[str, Any]],
    names: list[str],
    curves: dict[str, Any],
    quantity: str,
    file: Path,
    by_time: bool = False,
) -> str:
    (figure, panels), lines = _panels(len(problems), len(names)), {}
    for index, (axes, problem) in enumerate(zip(panels, problems)):
        floor = min(problem["targets"], default=-np.inf) if quantity == "cost" else -np.inf
        medians = []
        for name in names:
            own = curves[problem["name"]][name]
            x = np.mean(own["evaluations"], 0)
            x = x / x[-1] * problem["methods"][name]["seconds_per_run"] if by_time else x
            for low, middle, high in _bands(own, quantity, floor):
                (lines[name],) = axes.plot(x, middle, **_look(name, names))
                axes.fill_between(x, low, high, color=lines[name].get_color(), alpha=0.15, linewidth=0)
                medians += middle[np.isfinite(middle)].tolist()
        lowest, highest = min(medians, default=0), max(medians, default=0)
        if highest > LOG_RANGE * lowest >= 0 and (lowest > 0 or not quantity.startswith("diagnostic")):
            _logarithmic(axes, "y")
        if by_time:
            _logarithmic(axes, "x")
        else:
            axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.set_title(problem["name"], fontsize=9, y=1)
        if index % COLUMNS == 0:
            axes.set_ylabel("best cost so far" if quantity == "cost" else quantity)
        if index >= len(problems) - COLUMNS:
            axes.set_xlabel("seconds per run, in a batch" if by_time else "evaluations")
    _legend(figure, lines)
    about = {"cost": "The cost being optimized", "diversity": "The distance of a generation from its centre"}
    return saved(
        figure, file, f"{about.get(quantity, quantity)}: median over seeds, with the quartiles as a band."
    )


@rc_context(STYLE)
def ecdf_figure(problems: list[dict[str, Any]], names: list[str], curves: dict[str, Any], file: Path) -> str:
    (figure, (axes,)), lines = _panels(1, len(names)), {}
    budget = max(problem["evaluations"] for problem in problems)
    for name in names:
        hits = np.sort(np.concatenate([numbers(curves[p["name"]][name]["hits"]).ravel() for p in problems]))
        x = np.geomspace(1, budget, 200)
        (lines[name],) = axes.plot(x, np.searchsorted(hits, x, "right") / len(hits), **_look(name, names))
    _logarithmic(axes, "x")
    axes.set(xlabel="evaluations", ylabel="share of targets reached", xlim=(1, budget), ylim=(0, 1))
    _legend(figure, lines)
    return saved(
        figure, file, "The share of all (problem, run, target) triples that were reached within a budget."
    )


def cliques(ranks: list[float], difference: float) -> list[tuple[int, int]]:
    """The longest runs of ascending ranks whose ends lie within the critical difference."""
    ends = np.searchsorted(ranks, np.add(ranks, difference), "right") - 1
    return [(k, int(end)) for k, end in enumerate(ends) if end > k and (k == 0 or end > ends[k - 1])]


@rc_context(STYLE)
def critical_difference_figure(ranks: dict[str, float], difference: float, file: Path) -> str:
    count, values = len(ranks), list(ranks.values())
    joined, half = cliques(values, difference), (count + 1) // 2
    depth = 0.4 * len(joined) + 0.8
    figure = Figure((6.7, 0.22 * (depth + half) + 0.9), layout="constrained")
    axes = figure.subplots()
    axes.set(xlim=(1, count), ylim=(depth + half, 0), yticks=[], xticks=range(1, count + 1))
    axes.xaxis.tick_top()
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.set_title(f"mean rank; the critical difference is {difference:.2f}", fontsize=9)
    for place, (name, value) in enumerate(ranks.items()):
        y, x, side = (
            (depth + place, 1, "right") if place < half else (depth + count - 1 - place, count, "left")
        )
        axes.plot([value, value, x], [0, y, y], color="black", linewidth=0.8)
        axes.text(x, y, f" {name} ({value:.2f}) ", ha=side, va="center")
    for row, (first, last) in enumerate(joined, 1):
        axes.plot([values[first], values[last]], [0.4 * row] * 2, color="black", linewidth=3)
    return saved(
        figure, file, "A bar joins methods whose mean ranks do not differ significantly (Nemenyi, 0.05)."
    )
