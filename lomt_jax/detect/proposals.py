"""From the network's maps to one proposal per piece of text."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from lomt_jax.detect.east.network import BOX_STRIDE, MAP_STRIDE, SHRINK
from lomt_jax.detect.east.nms import locality_aware_nms
from lomt_jax.detect.scene import Scene
from lomt_jax.geometry.polygons import Polygon, rectangle, rotation

Window = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Proposal:
    """Coordinates are in the scene's pixels."""

    score: float
    mask: Float[np.ndarray, "rows columns"]  # its text, in a window of the maps
    origin: Float[np.ndarray, "2"]  # of that window
    quadrilateral: Float[np.ndarray, "4 2"] | None = None  # where the proposal came as a box

    @classmethod
    def in_window(
        cls, score: float, mask: np.ndarray, window: Window, box: Polygon | None = None
    ) -> "Proposal":
        origin = np.array([window[1].start, window[0].start], float) * MAP_STRIDE
        return cls(float(score), mask.astype(np.float32), origin, box)

    def box(self) -> Float[np.ndarray, "4 2"]:
        return rectangle(self.contour()) if self.quadrilateral is None else self.quadrilateral

    def inside_box(self) -> UInt8[np.ndarray, "rows columns"]:
        """The pixels whose centres lie in the box."""
        x, y = (
            self.origin[axis] + (np.arange(self.mask.shape[1 - axis]) + 0.5) * MAP_STRIDE for axis in (0, 1)
        )
        inside, corners = np.ones(self.mask.shape, np.uint8), self.box()
        for (x0, y0), (dx, dy) in zip(corners, np.roll(corners, -1, 0) - corners):
            inside &= dx * (y[:, None] - y0) >= dy * (x - x0)
        return inside

    def own_pixels(self) -> np.ndarray:
        own = (self.mask > 0.5).astype(np.uint8)
        return own if self.quadrilateral is None else own & self.inside_box()

    def contour(self) -> Polygon:
        """The traced outline of the largest piece of its text."""
        # Tracing runs through the centres of the border pixels; finer pixels bring that to their edge.
        fine = cv2.resize(self.own_pixels(), None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST)
        contours, _ = cv2.findContours(fine, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if not contours:
            return self.box()
        return self.origin + (max(contours, key=cv2.contourArea)[:, 0] + 0.5) * MAP_STRIDE / 4


def _window(low: np.ndarray, high: np.ndarray, shape: tuple[int, ...]) -> Window:
    (left, top), (right, bottom) = np.clip(low, 0, np.array(shape[::-1]) - 1), np.maximum(np.ceil(high), 1)
    return slice(int(top), int(bottom)), slice(int(left), int(right))


def distances_to(region: Bool[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows columns"]:
    return cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3)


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
            tight = _window(corner, corner + size, score.shape)
            piece = labels[tight] == label
            confidence = score[tight][piece].mean()
            if confidence < self.min_score:
                continue
            contours, _ = cv2.findContours(piece.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            margin = _shrunk_by(area, 4 + sum(cv2.arcLength(contour, True) for contour in contours)) + 0.5
            window = _window(
                corner - self.reach[1] * margin, corner + size + self.reach[1] * margin, score.shape
            )
            distance = distances_to(labels[window] == label) / np.float32(margin)
            owner[window][distance < nearest[window]] = label
            np.minimum(nearest[window], distance, out=nearest[window])
            found.append((label, confidence, window))
        text = np.where(nearest < self.reach[0], np.float32(1), np.clip(3 * mask - 1, 0, 1))
        return [
            Proposal.in_window(score, text[window] * (owner[window] == label), window)
            for label, score, window in found
        ]


@dataclass(frozen=True)
class RotatedBoxes:
    """EAST's own proposals, as in LOMT §3.1: a box from each confident pixel, then locality-aware NMS."""

    threshold: float = 0.9
    overlap: float = 0.2
    shrunk: bool = False  # take the score map as the text confidence map, as the paper does, not the mask

    def __call__(self, scene: Scene) -> list[Proposal]:
        maps, step = scene.maps, BOX_STRIDE // MAP_STRIDE
        score = maps.score[::step, ::step]
        rows, columns = np.nonzero(score >= self.threshold)
        top, right, bottom, left = maps.distances[rows, columns].T
        corners = np.stack([-left, -top, right, -top, right, bottom, -left, bottom], -1).reshape(-1, 4, 2)
        pixels = (np.stack([columns, rows], -1) + 0.5) * BOX_STRIDE
        boxes = pixels[:, None] + corners @ rotation(maps.angle[rows, columns])
        white = maps.score >= self.threshold if self.shrunk else maps.mask > 0.5
        proposals = []
        for box, confidence in zip(*locality_aware_nms(boxes, score[rows, columns], self.overlap)):
            margin = 0.5 * np.linalg.norm(box[1:3] - box[:2], axis=1).min()
            window = _window(
                (box.min(0) - margin) / MAP_STRIDE, (box.max(0) + margin) / MAP_STRIDE, white.shape
            )
            proposals.append(Proposal.in_window(confidence, white[window], window, box.astype(float)))
        return proposals
