import json
import os
from typing import Annotated

from typer import Option

from lomt_jax.cli import options

SUITES = (
    "detect, shape, masks, read, photos, swt, folders, pages, commands, "
    "optim, grouping, cma, baselines, campaign"
)


def bench(
    more: options.MoreData = None,
    only: Annotated[str | None, Option(help=f"Some of {SUITES}, with commas between.")] = None,
    data: options.Data = None,
    images: Annotated[int | None, Option(min=1, help="Use only this many images of each data set.")] = None,
    as_json: options.Json = False,
) -> None:
    """Time lomt_jax beside its peers, in one run. Without --data, on rendered text."""
    # Otherwise this process would reserve most of a GPU, and the commands that it times would find none.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    from lomt_jax.eval import bench as benchmarks
    from lomt_jax.runs.console import print_table, results

    rows = benchmarks.run(only.split(",") if only else benchmarks.SUITES, options.folders(data, more), images)
    if as_json:
        results.print(json.dumps([row.to_dict() for row in rows]))
    else:
        print_table(
            ["case", "lomt_jax", "peer", "peer's time", "speed-up", "notes"], (row.cells() for row in rows)
        )
