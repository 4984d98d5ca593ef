"""Detections as the records that other tools open."""

from collections.abc import Iterable
from typing import Any

import shapely

from lomt_jax.data.formats.labelme import NO_TEXT
from lomt_jax.detect.results import Detections

MAKER = "lomt_jax"
LABELME_VERSION = "5.5.0"  # whose keys these are


def to_labelme(found: Detections, image: str) -> dict[str, Any]:
    """`image` is its path from the folder in which the record will be saved."""
    record = found.to_dict()
    shapes = [
        {
            "label": instance.get("text") or NO_TEXT,
            "points": instance["polygon"],
            "group_id": None,
            "description": NO_TEXT if instance.get("text") == NO_TEXT else "",
            "shape_type": "polygon",
            "flags": {},
        }
        for instance in record["instances"]
    ]
    about = {
        "imagePath": image,
        "imageData": None,
        "imageHeight": record["height"],
        "imageWidth": record["width"],
    }
    return {"version": LABELME_VERSION, "flags": {}, "shapes": shapes, **about}


def to_coco(records: Iterable[tuple[str, dict[str, Any]]]) -> dict[str, Any]:
    """From each image's path and `Detections.to_dict()`. Scores and texts go into the annotations."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, (image, record) in enumerate(records, 1):
        images.append(
            {"id": number, "file_name": image, "width": record["width"], "height": record["height"]}
        )
        for instance in record["instances"]:
            shape = shapely.Polygon(instance["polygon"])
            left, top, right, bottom = shape.bounds
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": 1,
                    "segmentation": [[value for point in instance["polygon"] for value in point]],
                    "area": round(shape.area, 2),
                    "bbox": [round(value, 2) for value in (left, top, right - left, bottom - top)],
                    "iscrowd": 0,
                    **{name: value for name, value in instance.items() if name != "polygon"},
                    **({"attributes": {"text": instance["text"]}} if "text" in instance else {}),  # for CVAT
                }
            )
    categories = [{"id": 1, "name": "text", "supercategory": ""}]
    about = {"info": {"contributor": MAKER}, "licenses": [], "categories": categories}
    return {**about, "images": images, "annotations": annotations}
