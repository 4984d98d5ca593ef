"""Photographed words, from data sets of crops, bent and pasted into the detector's training scenes."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from jaxtyping import Float

from lomt_jax.data.images import Pixels
from lomt_jax.data.labels import Instance, Sample
from lomt_jax.data.lettering import FONT_SIZE, pick
from lomt_jax.data.synthetic import Arc

TRIES = 6  # for each scene; a word that would touch another is left out
HEIGHTS = (11, 64)  # of a word in the scene, in pixels
MAX_ENLARGEMENT = 1.4
# Of a level word, in its heights. A narrower crop holds a slanted word, which its box would outline badly.
LETTER_WIDTH = 0.4
MARGIN = FONT_SIZE // 2  # over which a crop's ground fades into the scene
_SIDES = ((MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0))
ON_BOARD = 0.4  # of the words, which bring their own ground along


def _lettering(word: Pixels) -> tuple[Float[np.ndarray, "height width 3"], Float[np.ndarray, "3"]]:
    """How a word differs from its ground, with a margin in which the crop's edge fades; and that ground."""
    width = round(FONT_SIZE * word.shape[1] / word.shape[0])
    sharp = cv2.resize(word, (width, FONT_SIZE), interpolation=cv2.INTER_CUBIC).astype(np.float32)
    ground = np.median(np.concatenate([sharp[0], sharp[-1], sharp[:, 0], sharp[:, -1]]), 0)
    soft = cv2.blur(np.pad(sharp - ground, _SIDES, "edge"), (MARGIN // 2, MARGIN // 2))
    soft *= np.pad(np.ones_like(sharp[..., :1]), _SIDES, "linear_ramp") ** 3
    soft[MARGIN:-MARGIN, MARGIN:-MARGIN] = sharp - ground
    return soft, ground


def _random_arc(rng: np.random.Generator, word: Pixels, scene: Pixels) -> Arc:
    tallest = np.clip(MAX_ENLARGEMENT * word.shape[0], *HEIGHTS)
    height = np.exp(rng.uniform(np.log(HEIGHTS[0]), np.log(tallest)))
    sharpest = min(3 * word.shape[0] / word.shape[1], 0.5) / height
    x, y = rng.uniform(0.05, 0.95, 2) * scene.shape[1::-1]
    angle = rng.normal(0, pick(rng, (0.05, 0.05, 0.3, 0.3, 1.0)))
    return Arc((x, y), height, angle, rng.uniform(-1, 1) * sharpest * (rng.random() < 0.45))


def _paste(rng: np.random.Generator, canvas: Pixels, word: Pixels, arc: Arc) -> None:
    lettering, ground = _lettering(word)
    window, bent = arc.warp(lettering.shape[1::-1], canvas.shape[1::-1])
    region, detail = canvas[window].astype(np.float32), bent(lettering)
    if rng.random() < ON_BOARD:
        board, (down, across) = np.zeros_like(lettering), rng.integers(0, MARGIN, 2)
        board[down : len(board) - down, across : board.shape[1] - across] = 1
        region += bent(board) * (ground - region)
    else:
        # A little of the scene's texture stays, and the letters go darker on light and lighter on dark.
        behind = bent(np.pad(np.ones_like(lettering[MARGIN:-MARGIN, MARGIN:-MARGIN]), _SIDES, "linear_ramp"))
        mean = (behind * region).sum((0, 1)) / (behind.sum((0, 1)) + 1e-6)
        region += rng.uniform(0.6, 1) * behind * (mean - region)
        detail *= np.sign(lettering.mean() * (128 - mean.mean())) or 1
    canvas[window] = (region + detail).clip(0, 255)


def with_words(
    rng: np.random.Generator, pixels: Pixels, instances: list[Instance], words: Sequence[Sample]
) -> tuple[Pixels, list[Instance]]:
    """The scene with a few more words, clear of its own."""
    canvas, instances = pixels.copy(), list(instances)
    taken = [shapely.MultiPoint(instance.polygon).convex_hull for instance in instances]
    for _ in range(TRIES):
        sample = pick(rng, words)
        word = sample.pixels()
        if " " in sample.text or word.shape[1] < LETTER_WIDTH * max(len(sample.text), 3) * word.shape[0]:
            continue
        arc, size = _random_arc(rng, word, canvas), (FONT_SIZE * word.shape[1] / word.shape[0], FONT_SIZE)
        outline = arc.outline(0, 0, *size, size)
        shape = shapely.Polygon(outline).buffer(arc.height * MARGIN / FONT_SIZE, join_style="mitre")
        if not shapely.intersects(shape, taken).any():
            _paste(rng, canvas, word, arc)
            instances.append(Instance(outline, sample.text))
            taken.append(shapely.Polygon(outline))
    return canvas, instances
