"""A look from further off, for a word that fills its picture and so is larger than the network knows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import cv2
import numpy as np

from lomt_jax.data.images import resize
from lomt_jax.detect.east.maps import STRIDES
from lomt_jax.detect.east.network import BOX_STRIDE
from lomt_jax.detect.east.pieces import Pieces
from lomt_jax.detect.scene import Maps, Scene

CANVAS = (128, 192)  # of one size, so that it compiles once
MARGIN = 32
LARGE = 110  # the height of such a word in the first pass, in pixels
CROWD = 5  # so many sure pieces are words: one that is too large to be seen whole has fewer letters
FILLS = 0.3  # the share of a picture that such a word covers


def on_canvas(
    picture: np.ndarray, shape: tuple[int, int], margin: int
) -> tuple[np.ndarray, tuple[slice, slice]]:
    """The picture, scaled to fit on a ground of its border's tone; and where it lies there."""
    scale = min(np.subtract(shape, 2 * margin) / picture.shape[:2])
    small = resize(picture, *np.maximum(np.multiply(picture.shape[1::-1], scale), 1).astype(int))
    spare = np.subtract(shape, small.shape[:2])
    top, left = spare // (2 * BOX_STRIDE) * BOX_STRIDE
    tone = np.median(np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]]), 0)
    canvas = cv2.copyMakeBorder(
        small, top, spare[0] - top, left, spare[1] - left, cv2.BORDER_CONSTANT, value=np.ravel(tone).tolist()
    )
    return canvas, np.s_[top : top + len(small), left : left + small.shape[1]]


def step_back(scene: Scene, add_maps: Callable[[list[Scene]], list[Scene]]) -> Scene:
    """The scene at a small size if such a word shows better there, and otherwise as it is."""
    near = Pieces.of(scene.maps.score)
    if near.sure.sum() >= CROWD or (near.sure.any() and near.heights.max() < LARGE / 2):
        return scene
    canvas, (rows, columns) = on_canvas(scene.pixels, CANVAS, MARGIN)
    (whole,) = add_maps([Scene(canvas, canvas)])
    parts: Any = (
        m[rows.start // s : -(-rows.stop // s), columns.start // s : -(-columns.stop // s)]
        for m, s in zip(cast(Any, whole.maps), STRIDES)
        if m is not None
    )
    maps = Maps(*parts)
    far, text = Pieces.of(maps.score), cv2.resize(maps.mask, near.labels.shape[::-1]) > 0.5
    zoom = max(scene.pixels.shape) / max(canvas[rows, columns].shape)
    is_large = (far.heights[far.sure] * zoom > LARGE).any() and text.mean() > FILLS
    # Smaller words beside it would be lost.
    others = np.bincount(near.labels[text], minlength=len(near.sure) + 1)[1:] == 0
    if not is_large or (others & near.sure).any():
        return scene
    # From afar, a block of lines looks like one large word too, but a doubtful one.
    if near.sure.any() and far.scores.min() < near.scores[near.sure].mean():
        return scene
    return replace(scene, pixels=canvas[rows, columns], network_maps=maps)
