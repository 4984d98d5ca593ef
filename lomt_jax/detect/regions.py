"""A proposal: one piece of text in some detector's map."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from lomt_jax.geometry.polygons import rectangle
from lomt_jax.geometry.types import Polygon

Window = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Proposal:
    """Coordinates are in the scene's pixels."""

    score: float
    mask: Float[np.ndarray, "rows columns"]  # its text, in a window of the map
    origin: Float[np.ndarray, "2"]  # of that window
    quadrilateral: Float[np.ndarray, "4 2"] | None = None  # where the proposal came as a box
    stride: int = 1  # the scene's pixels along one of the map's
    is_doubtful: bool = False  # then it counts only as a part of a line that has a surer one

    @classmethod
    def in_window(
        cls, score: float, mask: np.ndarray, window: Window, stride: int, box: Polygon | None = None
    ) -> Proposal:
        origin = np.array([window[1].start, window[0].start], float) * stride
        return cls(float(score), mask.astype(np.float32), origin, box, stride)

    def box(self) -> Float[np.ndarray, "4 2"]:
        return rectangle(self.contour()) if self.quadrilateral is None else self.quadrilateral

    def inside_box(self) -> UInt8[np.ndarray, "rows columns"]:
        """The pixels whose centres lie in the box."""
        x, y = (
            self.origin[axis] + (np.arange(self.mask.shape[1 - axis]) + 0.5) * self.stride for axis in (0, 1)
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
        return self.origin + (max(contours, key=cv2.contourArea)[:, 0] + 0.5) * self.stride / 4


def window_between(low: np.ndarray, high: np.ndarray, shape: tuple[int, ...]) -> Window:
    (left, top), (right, bottom) = np.clip(low, 0, np.array(shape[::-1]) - 1), np.maximum(np.ceil(high), 1)
    return slice(int(top), int(bottom)), slice(int(left), int(right))


def distances_to(region: Bool[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows columns"]:
    return cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3)
