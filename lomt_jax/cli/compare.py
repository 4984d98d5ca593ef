from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from lomt_jax.cli import options
from lomt_jax.cli.report import print_comparison
from lomt_jax.errors import InputError


def compare(
    problem: Annotated[
        str,
        Argument(
            help="shape:box, shape:paper, shape, bbob, bbob:1,8, functions, chars, or my_file.py:factory."
        ),
    ],
    more: options.MoreData = None,
    optimizers: Annotated[
        str | None, Option(help="Names or my_file.py:factory, with commas between.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", help="Such as pso.inertia=0.4,0.7. Several values make a grid.")
    ] = None,
    sweep: Annotated[bool, Option(help="Try five settings of each method that has no --set.")] = True,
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
    backbone: options.Backbone = None,
    limit: options.Limit = None,
    dimensions: Annotated[str | None, Option(help="Of bbob or functions, such as 5,20.")] = None,
    reference: options.Reference = None,
    memory: Annotated[int, Option(min=1, help="Megabytes for the runs of one call, on each device.")] = 1000,
    out: Annotated[Path | None, Option(metavar="DIR", help="By default, runs/compare-PROBLEM.")] = None,
) -> None:
    """Rank optimizers on a problem, and write a report. Runs that --out already holds are reused."""
    from lomt_jax.eval.compare import comparison, methods

    sizes = dimensions.split(",") if dimensions else []
    if not all(size.strip().isdecimal() for size in sizes):
        raise InputError(f"--dimensions takes whole numbers with commas between, not {dimensions!r}")
    out = out or Path("runs", "compare-" + Path(problem).name.replace(":", "-"))
    found = comparison.compare(
        problem,
        [name.strip() for name in optimizers.split(",")] if optimizers else methods.DEFAULT_OPTIMIZERS,
        out=out,
        data=options.folders(data, more),
        split=split,
        weights=weights,
        backbone=backbone,
        limit=limit,
        dimensions=list(dict.fromkeys(map(int, sizes))),
        reference=reference,
        seeds=seeds,
        evaluations=evaluations,
        particles=particles,
        grids=methods.parse_grids(settings or []),
        sweep=sweep,
        memory=memory * 10**6,
    )
    print_comparison(found, out / "report.html", reference)
    if found["failures"]:
        raise Exit(1)
