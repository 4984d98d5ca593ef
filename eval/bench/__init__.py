"""Speed beside the peers, in one process, on the same inputs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.labels import Dataset
from lomt_jax.errors import choose
from lomt_jax.eval.bench import baselines, campaign, commands, optimizers, pipeline, shape
from lomt_jax.eval.bench.timing import Row
from lomt_jax.eval.compare.shape import rendered_dataset
from lomt_jax.runs.console import messages

ON_IMAGES: dict[str, Callable[[Dataset], Iterator[Row]]] = {
    "detect": pipeline.detection,
    "shape": shape.shape_fit,
    "masks": shape.masks,
    "read": pipeline.reading,
    "photos": pipeline.photos,
    "swt": pipeline.stroke_widths,
    "folders": commands.folders,
}
WITHOUT_DATA: dict[str, Callable[[], Iterator[Row]]] = {
    "pages": pipeline.pages,
    "commands": commands.commands,
    "optim": optimizers.generations,
    "grouping": optimizers.grouping,
    "cma": optimizers.cma_generations,
    "baselines": baselines.baselines,
    "campaign": campaign.campaign,
}
SUITES = {**ON_IMAGES, **WITHOUT_DATA}
IN_CHILDREN = (
    "folders",
    "commands",
    "campaign",
)  # these go first, before this process holds a device's memory


def run(suites: Iterable[str] = SUITES, data: Sequence[Path] = (), images: int | None = None) -> list[Row]:
    suites = sorted(suites, key=lambda name: name not in IN_CHILDREN)
    rows: list[Row] = []
    for name in suites:
        choose("benchmark", name, SUITES)
    datasets = [load_dataset(path) for path in data]
    for name in suites:
        messages.print(f"timing {name}")
        if name in WITHOUT_DATA:
            rows += WITHOUT_DATA[name]()
            continue
        for dataset in datasets or [rendered_dataset("text", 0)]:
            if name == "read" or not dataset.cropped:
                rows += ON_IMAGES[name](replace(dataset, samples=dataset.samples[:images]))
    return rows
