"""Exact operations on arbitrary polygons, on the host."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from jaxtyping import Float, Shaped

from lomt_jax.geometry.types import Polygon

Shapes = Shaped[np.ndarray, "shapes"]


def to_shapes(polygons: Sequence[Polygon] | np.ndarray) -> Shapes:
    """Shapely regions. A self-intersecting outline keeps every lobe; a flat one is empty."""
    shapes = np.array([shapely.Polygon(p if len(p) > 2 else None) for p in polygons], object)
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    return shapes


def intersections(first: Shapes, second: Shapes) -> Float[np.ndarray, "first second"]:
    areas = np.zeros((len(first), len(second)))
    if areas.size:
        i, j = shapely.STRtree(second).query(first)
        areas[i, j] = shapely.area(shapely.intersection(first[i], second[j]))
    return areas


def ious(first: Shapes, second: Shapes) -> Float[np.ndarray, "first second"]:
    shared = intersections(first, second)
    return shared / np.maximum(shapely.area(first)[:, None] + shapely.area(second) - shared, 1e-12)


def paired_ious(first: Shapes, second: Shapes) -> Float[np.ndarray, "shapes"]:
    shared = shapely.area(shapely.intersection(first, second))
    return shared / np.maximum(shapely.area(first) + shapely.area(second) - shared, 1e-12)


def rotation(angle: float | np.ndarray) -> Float[np.ndarray, "*batch 2 2"]:
    """Rows are the turned x and y axes: `local @ rotation` is in the image, `points @ rotation.T` local."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([cos, sin, -sin, cos], -1).reshape(*np.shape(angle), 2, 2)


def box_corners(left: float, top: float, right: float, bottom: float) -> Float[np.ndarray, "4 2"]:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


def level_box(polygon: Polygon) -> tuple[Float[np.ndarray, "2"], Float[np.ndarray, "2"], float]:
    """Centre, (width, height) and angle of the smallest rectangle, turned by at most 45°."""
    centre, size, degrees = cv2.minAreaRect(np.asarray(polygon, np.float32))
    quarter_turns = round(degrees / 90)
    return np.array(centre), np.roll(size, quarter_turns), np.radians(degrees - 90 * quarter_turns)


def rectangle(polygon: Polygon) -> Float[np.ndarray, "4 2"]:
    """The smallest rectangle around a polygon, clockwise from its top left."""
    centre, size, angle = level_box(polygon)
    return centre + (box_corners(-0.5, -0.5, 0.5, 0.5) * size) @ rotation(angle)


def fill(canvas: np.ndarray, polygon: Polygon, value: float, stride: int = 1) -> None:
    """Paint a polygon, given in pixels `stride` times finer than the canvas's."""
    cv2.fillPoly(canvas, [np.rint((polygon / stride - 0.5) * 16).astype(np.int32)], float(value), shift=4)
