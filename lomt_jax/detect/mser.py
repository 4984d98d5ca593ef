"""Candidate characters: maximally stable extremal regions inside a proposal."""

import cv2
import numpy as np
from jaxtyping import Float

from lomt_jax.data.images import resize, to_grey
from lomt_jax.detect.east.network import MAP_STRIDE
from lomt_jax.detect.proposals import Proposal
from lomt_jax.detect.scene import Scene

WORKING_HEIGHT = 32  # text is scaled to this, since MSER's limits are in pixels


def find_characters(
    proposal: Proposal, scene: Scene, sizes: tuple[float, float] = (0.65, 1.7)
) -> Float[np.ndarray, "characters 4"]:
    """Centre x, centre y, width and height. A character's longer side lies within `sizes` text heights."""
    own = proposal.own_pixels()
    height = 2 * MAP_STRIDE * cv2.distanceTransform(np.pad(own, 1), cv2.DIST_L2, 3).max()
    if not height:
        return np.zeros((0, 4))
    extent = np.array(own.shape[::-1]) * MAP_STRIDE
    (left, top), (right, bottom) = (
        np.array([proposal.origin, proposal.origin + extent]) * scene.to_original
    ).astype(int)
    zoom = min(WORKING_HEIGHT / height, 4)
    width, rows = np.maximum(extent * zoom, 4).astype(int)
    grey = to_grey(resize(scene.original[top : bottom + 1, left : right + 1], width, rows))
    mser = cv2.MSER.create(
        delta=4, min_area=12, max_area=int((2 * height * zoom) ** 2) + 13, min_diversity=0.0
    )
    boxes = np.reshape(mser.detectRegions(grey)[1], (-1, 4)) * np.tile(extent / (width, rows), 2)
    centres, longer = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:].max(1, initial=0) / height
    on_text = own[tuple((centres / MAP_STRIDE).astype(int).T[::-1])] > 0
    boxes = _outermost(boxes[on_text & (longer >= sizes[0]) & (longer <= sizes[1])])
    return np.c_[proposal.origin + boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]]


def _outermost(boxes: Float[np.ndarray, "boxes 4"]) -> Float[np.ndarray, "kept 4"]:
    """MSER finds each letter again at many thresholds, and its holes too."""
    boxes = boxes[np.argsort(-boxes[:, 2:].prod(1), kind="stable")]
    low, high, kept = boxes[:, :2], boxes[:, :2] + boxes[:, 2:], np.ones(len(boxes), bool)
    for index in range(len(boxes)):
        if kept[index]:
            rest = slice(index + 1, None)
            shared = (np.minimum(high[rest], high[index]) - np.maximum(low[rest], low[index])).clip(0).prod(1)
            kept[rest] &= shared < 0.7 * boxes[rest, 2:].prod(1)
    return boxes[kept]
