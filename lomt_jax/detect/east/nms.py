"""EAST's locality-aware non-maximum suppression."""

from itertools import pairwise

import cv2
import numpy as np
from jaxtyping import Float

Boxes = Float[np.ndarray, "boxes 4 2"]
Scores = Float[np.ndarray, "boxes"]


def _iou(first: Float[np.ndarray, "4 2"], second: Float[np.ndarray, "4 2"]) -> float:
    shared = cv2.intersectConvexConvex(first, second)[0]
    return shared / max(cv2.contourArea(first) + cv2.contourArea(second) - shared, 1e-9)


def merge_runs(boxes: Boxes, scores: Scores, overlap: float) -> tuple[Boxes, Scores, Scores]:
    """Average each run of boxes that overlap their predecessor. Returns score sums and counts too."""
    starts = np.flatnonzero([True, *(_iou(*pair) <= overlap for pair in pairwise(boxes))])
    totals = np.add.reduceat(scores, starts)
    merged = np.add.reduceat(boxes * scores[:, None, None], starts) / totals[:, None, None]
    return merged.astype(np.float32), totals, np.diff(starts, append=len(boxes))


def suppress(boxes: Boxes, scores: Scores, overlap: float) -> list[int]:
    """The boxes that ordinary suppression keeps, best first."""
    low, high, alive, kept = boxes.min(1), boxes.max(1), np.ones(len(boxes), bool), []
    for index in np.argsort(-scores, kind="stable"):
        if alive[index]:
            kept.append(int(index))
            for other in np.flatnonzero(alive & (low < high[index]).all(1) & (high > low[index]).all(1)):
                alive[other] = _iou(boxes[index], boxes[other]) <= overlap
    return kept


def locality_aware_nms(boxes: Boxes, scores: Scores, overlap: float = 0.2) -> tuple[Boxes, Scores]:
    """Takes boxes in the row order of their pixels. Returns those that remain, with their mean scores."""
    if not len(boxes):
        return boxes, scores
    merged, totals, counts = merge_runs(boxes.astype(np.float32), scores, overlap)
    kept = suppress(merged, totals, overlap)
    return merged[kept], (totals / counts)[kept]
