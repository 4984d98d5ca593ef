"""A rough account of the text in a score map, from which the size of another look is chosen."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int

from lomt_jax.detect.east.network import MAP_STRIDE

SURE = 0.8
CORE = 0.4  # about this much of a word's height is in the score map


class Pieces(NamedTuple):
    labels: Int[np.ndarray, "rows columns"]  # from 1
    heights: Float[np.ndarray, "pieces"]  # of their text, in the scene's pixels
    scores: Float[np.ndarray, "pieces"]  # their means

    @property
    def sure(self) -> Bool[np.ndarray, "pieces"]:
        return self.scores > SURE

    @classmethod
    def of(cls, score: Float[np.ndarray, "rows columns"]) -> Pieces:
        inside = score > 0.5
        count, labels, stats, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
        areas, totals = stats[1:, 4], np.bincount(labels[inside].astype(int), score[inside], count)[1:]
        return cls(labels, areas / stats[1:, 2:4].max(1) * MAP_STRIDE / CORE, totals / areas)
