"""labelme's JSON: a file for each image."""

from pathlib import Path
from typing import Any

import numpy as np

from lomt_jax.data.formats.records import (
    has_dont_care_flag,
    instance_of,
    load_json,
    reading,
    sample_of,
)
from lomt_jax.data.labels import Instance, Sample
from lomt_jax.geometry.polygons import box_corners

NO_TEXT = "text"  # the label of a shape without a transcription
DONT_CARE = ("###", "__ignore__", "_ignore_")
CIRCLE_VERTICES = 16


def _points(shape: dict[str, Any]) -> np.ndarray:
    points, kind = np.array(shape["points"], float).reshape(-1, 2), shape.get("shape_type") or "polygon"
    if kind in ("rectangle", "mask") and len(points) == 2:  # dragged from any corner
        return box_corners(*points.min(0), *points.max(0))
    if kind == "circle":
        turns = np.linspace(0, 2 * np.pi, CIRCLE_VERTICES, endpoint=False)
        return points[0] + np.hypot(*(points[1] - points[0])) * np.c_[np.cos(turns), np.sin(turns)]
    return points[:2] if kind in ("linestrip", "points") else points  # these enclose nothing


def _instance(shape: dict[str, Any], labels_are_classes: bool) -> Instance:
    label, description = shape["label"], shape.get("description")
    ignore = label in DONT_CARE or has_dont_care_flag(shape | (shape.get("flags") or {}))
    return instance_of(
        _points(shape), description if labels_are_classes or label == NO_TEXT else label, ignore
    )


def read(file: Path) -> list[Sample]:
    """A label is the transcription, unless it is `text`, or most shapes have theirs as a description."""
    record = load_json(file)
    with reading(file):
        shapes = record["shapes"]
        are_classes = 2 * sum(bool(shape.get("description")) for shape in shapes) > len(shapes)
        instances = [_instance(shape, are_classes) for shape in shapes]
        return [
            sample_of(record["imagePath"], instances, record.get("imageWidth"), record.get("imageHeight"))
        ]
