"""COCO JSON, as CVAT, Roboflow and MMOCR 0.x write it; and the `data_list` of MMOCR 1.x."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from lomt_jax.data.formats.records import (
    has_dont_care_flag,
    instance_of,
    is_on,
    load_json,
    means_dont_care,
    reading,
    sample_of,
)
from lomt_jax.data.images import MAX_PIXELS
from lomt_jax.data.labels import Instance, Sample
from lomt_jax.geometry.polygons import box_corners, rotation
from lomt_jax.geometry.types import Polygon

TEXT_KEYS = ("text", "transcription", "utf8_string")  # of an annotation, or of its attributes
TOLERANCE = 0.75  # pixels, by which a polygon may stray from a mask's outline


def _around_mask(mask: dict[str, Any]) -> Polygon:
    """Runs of ground and of text in turn, down the columns."""
    (height, width), runs = mask["size"], mask["counts"]
    if isinstance(runs, str):
        raise ValueError("its mask is compressed; export polygons")
    if not sum(runs) == height * width <= MAX_PIXELS:
        raise ValueError("its mask's runs do not fit its size")
    pixels = np.repeat(np.arange(len(runs)).astype(np.uint8) % 2, runs).reshape(width, height).T
    contours, _ = cv2.findContours(pixels.copy(), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # A contour runs through the centres of the border's pixels.
    parts = [
        shapely.LineString(np.r_[c, c[:1]][:, 0] + 0.5).buffer(0.5, cap_style="square", join_style="mitre")
        for c in contours
    ]
    return _whole([shapely.get_coordinates(part.simplify(TOLERANCE).exterior)[:-1] for part in parts])


def _whole(parts: list[Any]) -> Polygon:
    """One polygon as it is, or the hull of several."""
    points = np.concatenate([np.zeros((0, 2)), *(np.reshape(part, (-1, 2)) for part in parts)])
    return points if len(parts) < 2 else shapely.get_coordinates(shapely.MultiPoint(points).convex_hull)[:-1]


def _instance(annotation: dict[str, Any], category: str) -> Instance:
    attributes = annotation.get("attributes") or {}
    fields = {name.lower(): value for name, value in (annotation | attributes).items()}
    shape = annotation.get("segmentation")
    is_painted = isinstance(shape, dict) and "occluded" in attributes  # CVAT calls every such mask a crowd
    is_crowd = is_on(annotation.get("iscrowd")) and not is_painted
    ignore = is_crowd or has_dont_care_flag(fields) or means_dont_care(category)
    if isinstance(shape, dict) and not ignore:
        polygon = _around_mask(shape)
    elif isinstance(shape, list) and any(shape):
        polygon = _whole(shape if isinstance(shape[0], list) else [shape])
    else:
        left, top, width, height = map(float, annotation["bbox"])
        corners = box_corners(left, top, left + width, top + height)
        turn = rotation(np.radians(float(attributes.get("rotation", 0))))  # CVAT's, clockwise
        polygon = (corners - corners.mean(0)) @ turn + corners.mean(0)
    return instance_of(polygon, next((fields[key] for key in TEXT_KEYS if key in fields), ""), ignore)


def _from_mmocr(image: dict[str, Any]) -> Sample:
    instances = [
        instance_of(i.get("polygon") or box_corners(*i["bbox"]), i.get("text"), is_on(i.get("ignore")))
        for i in image["instances"]
    ]
    return sample_of(image["img_path"], instances, image.get("width"), image.get("height"))


def read(file: Path) -> list[Sample]:
    record = load_json(file)
    with reading(file):
        if "data_list" in record:
            return list(map(_from_mmocr, record["data_list"]))
        samples = {
            image["id"]: sample_of(image["file_name"], [], image.get("width"), image.get("height"))
            for image in record["images"]
        }
        if len(samples) < len(record["images"]):
            raise ValueError("two images have one id")
        categories = {category["id"]: str(category.get("name")) for category in record.get("categories", ())}
        for annotation in record["annotations"]:
            with reading(f"{file}, annotation {annotation.get('id')}"):
                if annotation["image_id"] not in samples:
                    raise ValueError(f"no image has the id {annotation['image_id']!r}")
                category = categories.get(annotation.get("category_id"), "")
                samples[annotation["image_id"]].instances.append(_instance(annotation, category))
    return list(samples.values())
