"""A comparison's tables, figures and page, made from its stored results alone."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from lomt_jax.errors import choose
from lomt_jax.eval import html_page
from lomt_jax.eval.compare import figures, ioh_export, tables
from lomt_jax.eval.compare.results import RERUN, Comparison, open_comparison
from lomt_jax.eval.compare.statistics import LEVEL, critical_difference, deviation, units_needed
from lomt_jax.eval.html_page import element, table
from lomt_jax.runs.files import slug, write_whole

Problems = list[dict[str, Any]]


def suites(results: dict[str, Any]) -> dict[str, Problems]:
    found: dict[str, Problems] = {}
    for problem in results["problems"]:
        found.setdefault(problem.get("suite") or "Problems", []).append(problem)
    return found


def method_names(results: dict[str, Any], problems: Problems) -> list[str]:
    """In the order given, those that ran on every problem. The unoptimized start is no rival."""
    given = results["configuration"]["methods"]
    return [name for name in given if name != "start" and all(name in p["methods"] for p in problems)]


def reference_of(results: dict[str, Any], given: str | None = None) -> str:
    methods = results["configuration"]["methods"]
    choose(
        "reference",
        name := given or results["configuration"].get("reference") or next(iter(methods)),
        methods,
    )
    return name


def warnings(results: dict[str, Any]) -> list[str]:
    """What a reader must know before trusting the numbers."""
    found = [f"Rerun this comparison before you use it: {RERUN}."] if results["version"] == 1 else []
    for name, why in results["failures"].items():
        found.append(
            f"{name} was left out. It {why}" if why.startswith("breaks") else f"{name} was left out: {why}"
        )
    for problem in results["problems"]:
        units, rivals, unit = problem["tests"]["cost"]["units"], len(problem["methods"]) - 1, problem["unit"]
        needs = {
            "+/=/−": 1,
            "the test against the top method": rivals,
            "all pairs": rivals * (rivals + 1) // 2,
        }
        if short := [
            f"{units_needed(count)} for {test}"
            for test, count in needs.items()
            if units < units_needed(count)
        ]:
            more = f" {unit}" if problem["instances"] > 1 else " seeds"
            found.append(
                f"Too few{more} for significance at {LEVEL}: {units}, where it takes {', '.join(short)}."
            )
    return list(dict.fromkeys(found))


def overview(results: dict[str, Any], problems: Problems, reference: str | None = None) -> tables.Table:
    names = method_names(results, problems)
    rows = tables.summary_rows(problems, names, reference_of(results, reference))
    return tables.summary_table(rows, names, tables.across_problems(problems, names)["mean_ranks"])


def write(
    out: str | os.PathLike[str], reference: str | None = None, to: Path | None = None
) -> dict[str, Any]:
    """Make everything from the comparison in `out`, there or in `to`, and return its results."""
    comparison, to = open_comparison(out), to or Path(out)
    results, reference = comparison.results, reference_of(comparison.results, reference)
    for name in ("tables", "figures"):
        (to / name).mkdir(parents=True, exist_ok=True)
    write_whole(to / "results.csv", tables.to_csv(tables.runs(results)))
    body = [element("p", warning, "warning") for warning in warnings(results)]
    for title, problems in suites(results).items():
        sections = [_section(problem, comparison) for problem in problems]
        material = _material(to, title, problems, comparison, reference)
        if len(problems) == 1:
            body += [
                element("h2", problems[0]["name"]),
                *sections[0],
                element("h3", "For a paper"),
                *material,
            ]
        else:
            body += [element("h2", title), *material]
            body += [
                html_page.folded(problem["name"], section) for problem, section in zip(problems, sections)
            ]
    if comparison.curves:
        ioh_export.write(to / "ioh", results["problems"], method_names(results, []), comparison.curves)
    record = (f"{name}: {results[name]}" for name in ("configuration", "versions", "devices"))
    body += [element("h2", "Configuration"), element("pre", "\n".join(record))]
    write_whole(to / "report.html", html_page.page("Optimizer comparison", body))
    return results


def _material(to: Path, title: str, problems: Problems, comparison: Comparison, reference: str) -> list[str]:
    """One suite's tables and figures, as files and as HTML."""
    names, stem = method_names(comparison.results, problems), slug(title)
    if not names:
        return []
    rows, across = tables.summary_rows(problems, names, reference), tables.across_problems(problems, names)
    summary = tables.summary_table(rows, names, across["mean_ranks"])
    write_whole(to / f"tables/{stem}-summary.csv", tables.to_csv(rows))
    write_whole(to / f"tables/{stem}-summary.tex", tables.to_latex(summary))
    about = (
        f"The cost's mean ± deviation over seeds. + is better than {reference}, − worse, and = neither, "
        f"by Wilcoxon's paired test at {LEVEL} on each problem, uncorrected."
    )
    body = [table(*summary), element("p", about)]
    if len(problems) > 1 and len(names) > 1:
        difference = critical_difference(len(names), len(problems))
        file = to / f"figures/{stem}-ranks.pdf"
        body += [
            figures.critical_difference_figure(across["mean_ranks"], difference, file),
            *_tests("mean cost", across, "problems"),
        ]
    if not comparison.curves:
        return body
    curves = {problem["name"]: comparison.curves[problem["name"]] for problem in problems}
    if targeted := [problem for problem in problems if problem["targets"]]:
        body.append(figures.ecdf_figure(targeted, names, curves, to / f"figures/{stem}-ecdf.pdf"))
        times, targets = tables.running_time_rows(targeted, names, curves), targeted[0]["targets"]
        write_whole(to / f"tables/{stem}-ert.csv", tables.to_csv(times))
        for index in dict.fromkeys(
            np.linspace(0, len(targets) - 1, tables.SHOWN_TARGETS + 1)[1:].round().astype(int)
        ):
            shown = tables.running_time_table(times, names, targets[index])
            write_whole(to / f"tables/{stem}-ert-{targets[index]:.3g}.tex", tables.to_latex(shown))
            body.append(
                html_page.folded(
                    f"Expected running time {shown[0][0]} (runs that reached it)", [table(*shown)]
                )
            )
    for number, quantity in enumerate(figures.quantities(curves), 1):
        file = to / f"figures/{stem}-{number}-{slug(quantity)}.pdf"
        body.append(figures.curves_figure(problems, names, curves, quantity, file))
    body.append(
        figures.curves_figure(problems, names, curves, "cost", to / f"figures/{stem}-time.pdf", by_time=True)
    )
    return body


def _tests(measure: str, test: dict[str, Any], unit: str) -> list[str]:
    friedman = "not defined" if test["friedman_p"] is None else f"{test['friedman_p']:.2g}"
    about = f"Over {test['units']} {unit}; Friedman's p is {friedman}. Cells: Wilcoxon's p, with Holm's."
    return [element("h3", f"All pairs, by {measure}"), element("p", about), table(*tables.pairs_table(test))]


def _section(problem: dict[str, Any], comparison: Comparison) -> list[str]:
    methods = problem["methods"]
    body = [
        element(
            "p", f"{problem['description']} Each run has a budget of {problem['evaluations']:,} evaluations."
        ),
        table(*tables.main_table(problem)),
        element(
            "p",
            f"Best, worst, mean and deviation are over seeds. The rank is Friedman's mean rank by cost "
            f"over {problem['tests']['cost']['units']} {problem['unit']}, the independent unit. "
            "p is Wilcoxon's paired test against the top method, with Holm's correction.",
        ),
        *comparison.illustrations.get(problem["name"], []),
        element("h3", "The task's measures, and time"),
    ]
    spreads: dict[str, Any] = {"best": np.max, "worst": np.min, "mean": np.mean, "deviation": deviation}
    for measure in next(iter(methods.values()))["measures_by_seed"]:
        columns = [np.array(method["measures_by_seed"][measure], float) for method in methods.values()]
        if len(columns[0]) > 1:
            rows = [
                [label, *(f"{spread(column):.4f}" for column in columns)] for label, spread in spreads.items()
            ]
            body.append(table([measure, *methods], rows))
    timings = [
        ["evaluations spent", *(m["evaluations"] for m in methods.values())],
        ["ms per run, in a batch", *(f"{1000 * m['seconds_per_run']:.3g}" for m in methods.values())],
        ["compilation, s", *(f"{m['compile_seconds']:.1f}" for m in methods.values())],
    ]
    body.append(table(["", *methods], timings))
    return body + [
        part for measure, test in problem["tests"].items() for part in _tests(measure, test, problem["unit"])
    ]
