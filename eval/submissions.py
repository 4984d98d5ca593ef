"""Score anyone's detections, from files."""

import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.formats.fields import checked, numbered_lines
from lomt_jax.data.label_files import by_image_key, image_key, read_label_files, without_points_and_lines
from lomt_jax.data.labels import Instance, Sample
from lomt_jax.data.orientation import exif_frame, to_stored
from lomt_jax.data.tool_labels import find_tool_files
from lomt_jax.errors import InputError, choose
from lomt_jax.eval.protocols import PROTOCOLS, Scores, spotting, total
from lomt_jax.geometry.polygons import ious, to_shapes
from lomt_jax.runs.console import messages
from lomt_jax.runs.files import decode
from lomt_jax.runs.user_code import is_reference

CLEAR_FIT = 0.2  # of the detections lie on labels, when they are read the right way round


class Found(NamedTuple):
    instances: list[Instance]
    frame: tuple[int, tuple[int, int]] | None = None  # the EXIF orientation and upright size, if given


def _by_image(samples: list[Sample]) -> dict[str, Sample]:
    return dict(zip(by_image_key([sample.name for sample in samples]), samples))


def read_truth(source: Path, skipped: Counter[str]) -> dict[str, Sample]:
    """A folder or zip of label files, or a whole data set, whose test split is taken."""
    has_folders = source.is_dir() and any(
        path.is_dir() and not path.name.startswith((".", "_")) for path in source.iterdir()
    )
    if is_reference(str(source)) or has_folders or find_tool_files(source):
        dataset = load_dataset(source, need_images=False)
        skipped += dataset.skipped
        for note in dataset.notes:
            messages.print(f"{dataset.name}: {note}")
        return _by_image(dataset.samples)
    labels = read_label_files(source)
    if not labels:
        raise InputError(f"{source}: holds no label files")
    return {key: Sample(key, None, without_points_and_lines(found, skipped)) for key, found in labels.items()}


def read_detections(source: Path) -> dict[str, Found]:
    """A folder or zip of one file per image, a tool's labels, or what `lomt detect --json` prints."""
    if find_tool_files(source):
        samples = load_dataset(source, need_images=False).samples
        return {key: Found(sample.instances) for key, sample in _by_image(samples).items()}
    if source.is_dir() or source.suffix.lower() == ".zip":
        return {key: Found(instances) for key, instances in read_label_files(source, detections=True).items()}
    found: dict[str, Found] = {}
    for number, line in numbered_lines(decode(source.read_bytes(), source)):
        try:
            record = json.loads(line)
            key = image_key(record["image"])
            instances = [
                Instance(np.array(i["polygon"], float), str(i.get("text", ""))) for i in record["instances"]
            ]
            if not all(i.polygon.ndim == 2 and i.polygon.shape[1] == 2 for i in instances):
                raise ValueError("a polygon must be a list of [x, y]")
            turn = record.get("orientation")
            frame = turn and (int(turn), (int(record["width"]), int(record["height"])))
            instances = list(map(checked, instances))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{source}, line {number}: not a line of `lomt detect --json`: {error!r}"
            ) from error
        if key in found:
            raise InputError(f"{source}, line {number}: a second image named {key}")
        found[key] = Found(instances, frame)
    return found


def _fit(truth: list[Instance], found: list[Instance]) -> float:
    """How many of the detections lie on a label, each by its IoU."""
    shapes = (to_shapes([instance.polygon for instance in instances]) for instances in (truth, found))
    return float(ious(*shapes).max(0, initial=0).sum())


def _in_xy_order(samples: dict[str, Sample], found: dict[str, list[Instance]]) -> dict[str, list[Instance]]:
    """Total-Text's official submissions list y before x, and nothing in a file says so."""
    swapped = {key: [replace(i, polygon=i.polygon[:, ::-1]) for i in own] for key, own in found.items()}
    as_given, as_swapped = (
        sum(_fit(samples[key].instances, own) for key, own in version.items()) for version in (found, swapped)
    )
    if as_swapped <= max(2 * as_given, CLEAR_FIT * sum(map(len, found.values()))):
        return found
    messages.print("the detections fit the labels only as y,x, which is Total-Text's order, and were read so")
    return swapped


def _in_labels_frame(sample: Sample, found: Found) -> list[Instance]:
    """Detections on an upright photo are turned back, where its labels are on the stored pixels."""
    orientation, size = found.frame or exif_frame(sample.image)
    if orientation == 1 or sample.upright:
        return found.instances
    turned = [replace(i, polygon=to_stored(i.polygon, orientation, size)) for i in found.instances]
    # Without both facts, the two frames lie too far apart for a detection to fit the wrong one better.
    if (found.frame and sample.image) or _fit(sample.instances, turned) > _fit(
        sample.instances, found.instances
    ):
        messages.print(
            f"{sample.name}: its labels ignore the photo's EXIF rotation, so its detections were turned back"
        )
        return turned
    return found.instances


def score(
    truth: str | os.PathLike[str], detections: str | os.PathLike[str], protocol: str = "iou"
) -> tuple[Scores, Counter[str]]:
    """The scores, and what was skipped. An image without a detection file has no detections."""
    choose("protocol", protocol, {**PROTOCOLS, "spotting": spotting})
    skipped = Counter[str]()
    samples, every = read_truth(Path(truth), skipped), read_detections(Path(detections))
    found = {key: one for key, one in every.items() if key in samples}
    if every and not found:
        raise InputError(f"{detections}: no image, such as {next(iter(every))}, has labels in {truth}")
    skipped += Counter({"image with detections but no labels": len(every) - len(found)})
    framed = _in_xy_order(samples, {key: _in_labels_frame(samples[key], one) for key, one in found.items()})
    pairs = [(sample.instances, framed.get(key, [])) for key, sample in samples.items()]
    if protocol != "spotting":
        return total(PROTOCOLS[protocol](labels, [i.polygon for i in own]) for labels, own in pairs), skipped
    for side, name in enumerate((truth, detections)):
        if (instances := [i for pair in pairs for i in pair[side]]) and not any(i.text for i in instances):
            raise InputError(f"{name}: has no texts, which spotting compares; `lomt read --json` gives them")
    return total(
        spotting(labels, [i.polygon for i in own], [i.text for i in own]) for labels, own in pairs
    ), skipped
