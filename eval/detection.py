"""Run a detector over a data set."""

from collections.abc import Iterator
from dataclasses import replace

from lomt_jax.data.labels import Dataset, Sample
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.results import Detections
from lomt_jax.errors import choose
from lomt_jax.eval.protocols import PROTOCOLS, Scores, total
from lomt_jax.runs.console import progress_bar


def suited_to(
    detector: Detector, dataset: Dataset, size: int | None = None, lines: bool | None = None
) -> Detector:
    """The detector at the data set's own size and unit, unless those are given."""
    own_size = dataset.size if detector.preset.uses_network else None
    resized = detector.with_preset(size=size or own_size, zooms=False) if size or own_size else detector
    return replace(resized, lines=dataset.unit == "line" if lines is None else lines)


def detect_all(detector: Detector, dataset: Dataset) -> Iterator[tuple[Sample, Detections]]:
    with progress_bar() as bar:
        found = detector.stream(dataset.samples)
        yield from bar.track(zip(dataset.samples, found), len(dataset.samples), description=dataset.name)


def evaluate_detector(detector: Detector, dataset: Dataset, protocol: str = "iou") -> Scores:
    score = choose("protocol", protocol, PROTOCOLS)
    return total(
        score(sample.instances, found.polygons)
        for sample, found in detect_all(suited_to(detector, dataset), dataset)
    )
