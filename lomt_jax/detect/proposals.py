"""From the network's maps to one proposal per piece of text."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from lomt_jax.detect.east.network import MAP_STRIDE, SHRINK
from lomt_jax.detect.regions import Proposal, distances_to, window_between
from lomt_jax.detect.scene import Scene


def _shrunk_by(area: float, perimeter: float) -> float:
    """Undo the training target: the margin m of a box for which m = SHRINK × area / perimeter."""
    a, b = 8 - 4 * SHRINK, (1 - SHRINK) * perimeter
    return (np.sqrt(b * b + 4 * a * SHRINK * area) - b) / (2 * a)


@dataclass(frozen=True)
class Components:
    """Each connected piece of the score map, grown back over the mask. A curved word stays whole."""

    threshold: float = 0.5
    min_score: float = 0.82  # a piece's mean
    min_area: int = 6  # in pixels of the map
    reach: tuple[float, float] = (0.8, 1.8)  # the least and most growth, in expected margins
    uses_boxes: ClassVar[bool] = False  # so the network need not make their maps

    def __call__(self, scene: Scene) -> list[Proposal]:
        score, mask = scene.maps.score, scene.maps.mask
        count, labels, stats, _ = cv2.connectedComponentsWithStats(
            (score > self.threshold).astype(np.uint8), connectivity=4
        )
        # A pixel goes to the piece that is nearest in that piece's own margins, so big text keeps its rim.
        nearest, owner = np.full(score.shape, self.reach[1], np.float32), np.zeros(score.shape, np.int32)
        found = []
        for label in 1 + np.flatnonzero(stats[1:count, 4] >= self.min_area):
            corner, size, area = stats[label, :2], stats[label, 2:4], stats[label, 4]
            tight = window_between(corner, corner + size, score.shape)
            piece = labels[tight] == label
            confidence = score[tight][piece].mean()
            if confidence < self.min_score:
                continue
            contours, _ = cv2.findContours(piece.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            margin = _shrunk_by(area, 4 + sum(cv2.arcLength(contour, True) for contour in contours)) + 0.5
            window = window_between(
                corner - self.reach[1] * margin, corner + size + self.reach[1] * margin, score.shape
            )
            distance = distances_to(labels[window] == label) / np.float32(margin)
            owner[window][distance < nearest[window]] = label
            np.minimum(nearest[window], distance, out=nearest[window])
            found.append((label, confidence, window))
        text = np.where(nearest < self.reach[0], np.float32(1), np.clip(3 * mask - 1, 0, 1))
        return [
            Proposal.in_window(score, text[window] * (owner[window] == label), window, MAP_STRIDE)
            for label, score, window in found
        ]
