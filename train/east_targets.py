"""What EAST should predict for a crop, and the loss against that."""

from typing import NamedTuple

import cv2
import jax.numpy as jnp
import numpy as np
import optax
import shapely
from jaxtyping import Array, ArrayLike, Float

from lomt_jax.data.labels import Instance
from lomt_jax.detect.east.network import BOX_STRIDE, MAP_STRIDE, SHRINK, EastOutput
from lomt_jax.geometry.polygons import Shapes, fill, level_box, rotation, to_shapes
from lomt_jax.geometry.types import Polygon

MIN_THICKNESS = 4.5  # pixels; thinner text cannot be told from texture
TYPICAL_AREA = 3000
# A line's label runs across the gaps between its words, which word labels say are not text.
LINE_WEIGHT = 0.25
BOX_LOSS_WEIGHT = 0.25


class Targets(NamedTuple):
    score: Float[ArrayLike, "*batch size/2 size/2"]
    mask: Float[ArrayLike, "*batch size/2 size/2"]
    weight: Float[ArrayLike, "*batch size/2 size/2"]
    distances: Float[ArrayLike, "*batch size/4 size/4 4"]
    angle: Float[ArrayLike, "*batch size/4 size/4"]
    box_weight: Float[ArrayLike, "*batch size/4 size/4"]


def _grown(shapes: Shapes, distances: Float[np.ndarray, "shapes"]) -> list[list[Polygon]]:
    """The outlines of each shape's parts."""
    # OpenCV also paints the pixels that the outline touches, which adds half a pixel.
    grown = shapely.buffer(shapes, distances - 0.5, quad_segs=2, join_style="mitre")
    parts, owners = shapely.get_parts(grown, return_index=True)
    points, part_of = shapely.get_coordinates(shapely.get_exterior_ring(parts), return_index=True)
    outlines: list[list[Polygon]] = [[] for _ in shapes]
    for part in np.unique(part_of):
        outlines[owners[part]].append(points[part_of == part])
    return outlines


def _paint(canvas: np.ndarray, outlines: list[Polygon], value: float) -> None:
    for outline in outlines:
        fill(canvas, outline, value)


def make_targets(
    instances: list[Instance], size: int, lines_among_words: bool = False, gap_weight: float = 1
) -> Targets:
    near = [i for i in instances if (i.polygon.max(0) > 0).all() and (i.polygon.min(0) < size).all()]
    shapes = to_shapes([instance.polygon for instance in near])
    mask, cared = np.zeros((size, size), np.float32), np.ones((size, size), np.float32)
    owner, weight = np.zeros((size, size), np.int32), np.ones((size, size), np.float32)
    boxes, crowding = np.ones((len(near) + 1, 5), np.float32), np.zeros((size, size), np.uint8)
    areas = shapely.area(shapes)
    reach = areas / np.maximum(shapely.length(shapes), 1e-9)
    ignored = np.array([instance.ignore for instance in near], bool) | (2.5 * reach < MIN_THICKNESS)
    margins = SHRINK * reach
    whole, halos, moats, cores = (
        _grown(shapes, distances) for distances in (1.5 * ignored, 1.5 * margins, -margins / 2, -margins)
    )
    for index in np.argsort(-areas):  # small instances last, on top
        if ignored[index]:
            _paint(cared, whole[index], 0)
            continue
        # Each instance counts once in the score, so small ones weigh more.
        emphasis = np.clip(np.sqrt(TYPICAL_AREA / areas[index]), 0.5, 3)
        _paint(weight, whole[index], emphasis * (LINE_WEIGHT if lines_among_words else 1))
        _paint(mask, whole[index], 1)
        _paint(halo := np.zeros_like(crowding), halos[index], 1)
        crowding += halo
        _paint(owner, moats[index], 0)  # keeps overlapping instances apart
        _paint(owner, cores[index], index + 1)
        centre, sides, angle = level_box(near[index].polygon)
        boxes[index + 1] = *centre, *sides, angle

    # Between two instances, one wrong pixel joins them and loses both.
    weight[(crowding > 1) & (owner == 0)] *= gap_weight

    def shrink(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, None, fx=1 / MAP_STRIDE, fy=1 / MAP_STRIDE, interpolation=cv2.INTER_AREA)

    centres = np.s_[BOX_STRIDE // 2 :: BOX_STRIDE, BOX_STRIDE // 2 :: BOX_STRIDE]
    box_weight = (owner[centres] > 0) * weight[centres] * cared[centres] * (not lines_among_words)
    return Targets(
        shrink((owner > 0).astype(np.float32)),
        shrink(mask),
        shrink(weight) * (shrink(cared) == 1),
        *_box_targets(owner[centres], boxes),
        box_weight,
    )


def _box_targets(owner: np.ndarray, boxes: Float[np.ndarray, "boxes 5"]) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.nonzero(owner)
    box = boxes[owner[rows, columns]]
    offset = (np.stack([columns, rows], -1) + 0.5) * BOX_STRIDE - box[:, :2]
    x, y = np.einsum("nij,nj->in", rotation(box[:, 4]), offset)
    half_width, half_height = box[:, 2:4].T / 2
    distances = np.ones((*owner.shape, 4), np.float32)
    distances[rows, columns] = np.stack(
        [half_height + y, half_width - x, half_height - y, half_width + x], -1
    )
    return np.maximum(distances, 0.5), boxes[owner, 4]


def _map_loss(logits: Array, target: ArrayLike, weight: ArrayLike) -> Float[Array, ""]:
    predicted = weight / (1 + jnp.exp(-logits.clip(-30)))
    dice = 1 - (2 * jnp.sum(predicted * target) + 100) / (predicted.sum() + jnp.sum(weight * target) + 100)
    return dice + 3 * jnp.mean(weight * optax.sigmoid_binary_cross_entropy(logits, target))


def east_loss(output: EastOutput, targets: Targets) -> dict[str, Float[Array, ""]]:
    def area(distances: ArrayLike) -> Array:
        top, right, bottom, left = jnp.moveaxis(distances, -1, 0)
        return (top + bottom) * (left + right)

    shared = area(jnp.minimum(output.distances, targets.distances))
    union = area(output.distances) + area(targets.distances) - shared
    boxes = -jnp.log((shared + 1) / (union + 1)) + 10 * (1 - jnp.cos(output.angle - targets.angle))
    return {
        "score": _map_loss(output.score, targets.score, targets.weight),
        "mask": 0.5 * _map_loss(output.mask, targets.mask, targets.weight),
        "boxes": BOX_LOSS_WEIGHT * jnp.sum(boxes * targets.box_weight) / (jnp.sum(targets.box_weight) + 1),
    }
