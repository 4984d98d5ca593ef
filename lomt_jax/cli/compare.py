from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from lomt_jax.cli import options


def compare(
    problem: Annotated[
        str, Argument(help="shape, chars, functions, a part (chars:hog), or my_file.py:factory.")
    ],
    more: options.MoreData = None,
    optimizers: Annotated[
        str | None, Option(help="Names or my_file.py:factory, with commas between.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", help="Such as pso.inertia=0.4,0.7. Several values make a grid.")
    ] = None,
    sweep: Annotated[
        bool, Option(help="Try five settings of each built-in method that has no --set.")
    ] = True,
    seeds: Annotated[int, Option(min=1, help="Runs of each method on each instance.")] = 10,
    evaluations: Annotated[
        int | None, Option(min=1, help="The budget of a run. By default, the problem's own.")
    ] = None,
    particles: Annotated[
        int | None, Option(min=1, help="Of every swarm. By default, the problem's own.")
    ] = None,
    data: options.Data = None,
    split: Annotated[Literal["test", "validation"], Option(help="The images of the shape problem.")] = "test",
    weights: options.Weights = None,
    memory: Annotated[int, Option(min=1, help="Megabytes for the runs of one call, on each device.")] = 1000,
    out: Annotated[Path | None, Option(metavar="DIR", help="By default, runs/compare-PROBLEM.")] = None,
) -> None:
    """Rank optimizers on a problem, and write a report. The same command resumes."""
    from lomt_jax.eval.compare import comparison, methods, report
    from lomt_jax.runs.console import print_table, results

    out = out or Path("runs", "compare-" + Path(problem).name.replace(":", "-"))
    found = comparison.compare(
        problem,
        [name.strip() for name in optimizers.split(",")] if optimizers else methods.DEFAULT_OPTIMIZERS,
        out=out,
        data=options.folders(data, more),
        split=split,
        weights=weights,
        seeds=seeds,
        evaluations=evaluations,
        particles=particles,
        grids=methods.parse_grids(settings or []),
        sweep=sweep,
        memory=memory * 10**6,
    )
    for each in found["problems"]:
        results.print(each["name"])
        print_table(*report.main_table(each))
    results.print(str(out / "report.html"))
    if found["failures"]:
        raise Exit(1)
