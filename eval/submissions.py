"""Score anyone's detections, from files."""

import json
import os
from collections import Counter
from pathlib import Path

import numpy as np

from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.formats.fields import numbered_lines
from lomt_jax.data.label_files import image_key, read_label_files, without_points_and_lines
from lomt_jax.data.labels import Instance
from lomt_jax.errors import InputError, choose
from lomt_jax.eval.protocols import PROTOCOLS, Scores, total
from lomt_jax.geometry.polygons import Polygon
from lomt_jax.runs.files import decode


def read_truth(source: Path, skipped: Counter[str]) -> dict[str, list[Instance]]:
    """A folder or zip of label files, or a whole data set, whose test split is taken."""
    if source.is_dir() and any(
        path.is_dir() and not path.name.startswith((".", "_")) for path in source.iterdir()
    ):
        dataset = load_dataset(source, need_images=False)
        skipped += dataset.skipped
        return {image_key(sample.name): sample.instances for sample in dataset.samples}
    labels = read_label_files(source)
    if not labels:
        raise InputError(f"{source}: holds no label files")
    return {key: without_points_and_lines(instances, skipped) for key, instances in labels.items()}


def read_detections(source: Path) -> dict[str, list[Polygon]]:
    """A folder or zip of one file per image, or the lines that `lomt detect --json` prints."""
    if source.is_dir() or source.suffix.lower() == ".zip":
        return {key: [i.polygon for i in instances] for key, instances in read_label_files(source).items()}
    found: dict[str, list[Polygon]] = {}
    for number, line in numbered_lines(decode(source.read_bytes(), source)):
        try:
            record = json.loads(line)
            key = image_key(record["image"])
            polygons = [np.array(i["polygon"], float) for i in record["instances"]]
            if not all(p.ndim == 2 and p.shape[1] == 2 and np.isfinite(p).all() for p in polygons):
                raise ValueError("a polygon must be a list of [x, y]")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{source}, line {number}: not a line of `lomt detect --json`: {error!r}"
            ) from error
        if key in found:
            raise InputError(f"{source}, line {number}: a second image named {key}")
        found[key] = polygons
    return found


def score(
    truth: str | os.PathLike[str], detections: str | os.PathLike[str], protocol: str = "iou"
) -> tuple[Scores, Counter[str]]:
    """The scores, and what was skipped. An image without a detection file has no detections."""
    measure, skipped = choose("protocol", protocol, PROTOCOLS), Counter[str]()
    labels, found = read_truth(Path(truth), skipped), read_detections(Path(detections))
    if found and not found.keys() & labels.keys():
        raise InputError(f"{detections}: no image, such as {next(iter(found))}, has labels in {truth}")
    skipped += Counter({"image with detections but no labels": len(found.keys() - labels.keys())})
    return total(measure(instances, found.get(key, [])) for key, instances in labels.items()), skipped
