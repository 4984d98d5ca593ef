from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lomt_jax.cli import options


def print_comparison(results: dict[str, Any], page: Path, reference: str | None) -> None:
    from lomt_jax.eval.compare import report, tables
    from lomt_jax.runs import console

    for title, problems in report.suites(results).items():
        if len(problems) > 1 and all(problem.get("targets") for problem in problems):
            console.results.print(title)
            console.print_table(*report.overview(results, problems, reference))
            continue
        for problem in problems:
            console.results.print(f"{problem['name']}: {problem['description']}")
            console.print_table(*tables.main_table(problem))
    for warning in report.warnings({**results, "failures": {}}):
        console.messages.print(warning)
    console.results.print(str(page))


def report(
    comparison: Annotated[Path, Argument(metavar="DIR", help="The --out of a comparison, of any release.")],
    reference: options.Reference = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="By default, DIR itself, or DIR/remade for 0.2.0's.")
    ] = None,
) -> None:
    """Remake a comparison's tables, figures and page from its stored results."""
    from lomt_jax.eval.compare.report import write
    from lomt_jax.eval.compare.results import open_comparison

    # Format 1 stores no curves, so its own page holds figures that cannot be made again.
    out = out or comparison / ("remade" if open_comparison(comparison).results["version"] == 1 else "")
    print_comparison(write(comparison, reference, out), out / "report.html", reference)
