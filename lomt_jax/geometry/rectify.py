"""A ribbon is also the map that straightens its text."""

from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from lomt_jax.geometry.outlines import enlarge, length_and_height, to_rungs
from lomt_jax.geometry.ribbon import NODES
from lomt_jax.geometry.types import Outline

STRIP_MARGINS = (0.08, 0.05)  # at the ends, and above and below, in heights
MAX_SIDE = 8192  # of a strip
MAX_WINDOW = 32_000  # OpenCV samples from no larger image


@lru_cache(512)
def _interpolation(columns: int) -> Float[np.ndarray, "columns 7"]:
    """Weights of the nodes for each column: parabolas blended into a smooth curve (Catmull-Rom)."""
    place = (np.arange(columns) + 0.5) / columns * (NODES - 1)
    k = place.astype(int)
    t = (place - k)[:, None]
    nodes = np.eye(NODES)
    slopes = np.gradient(nodes, axis=0, edge_order=2)
    leaving = (1 + 2 * t) * nodes[k] + t * slopes[k]
    arriving = (3 - 2 * t) * nodes[k + 1] + (t - 1) * slopes[k + 1]
    return (1 - t) ** 2 * leaving + t**2 * arriving


def straighten(
    pixels: UInt8[np.ndarray, "rows columns *channels"], outline: Outline, height: int | None = None
) -> UInt8[np.ndarray, "height width *channels"]:
    """The text inside an outline as a level strip, by default at the picture's own scale."""
    rungs = to_rungs(outline)
    length, thickness = length_and_height(rungs)
    height = height or int(np.clip(round(thickness * min(MAX_SIDE / max(length, 1), 1)), 1, MAX_SIDE))
    width = int(np.clip(round(height * length / max(thickness, 1e-6)), 1, MAX_SIDE))
    top, bottom = np.einsum("cn,nex->ecx", _interpolation(width), rungs)
    size, edges = np.array(pixels.shape[1::-1]), np.concatenate([top, bottom])
    low = np.clip(edges.min(0) - 2, 0, size - 1).astype(int)
    high = np.clip(edges.max(0) + 3, low + 1, size).astype(int)
    window, zoom = pixels[low[1] : high[1], low[0] : high[0]], 1
    scale = height / thickness if thickness > 1.5 * height else 1  # shrink first, against aliasing
    if scale < 1 or max(window.shape) > MAX_WINDOW:
        smaller = np.clip((high - low) * scale, 1, MAX_WINDOW).round().astype(int)
        window = cv2.resize(window, smaller.tolist(), interpolation=cv2.INTER_AREA)
        zoom = smaller / (high - low)
    top, bottom = (np.array([top, bottom]) - low) * zoom - 0.5
    source = top + ((np.arange(height) + 0.5) / height)[:, None, None] * (bottom - top)
    return cv2.remap(
        window, source.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )


def strip_of(grey: UInt8[np.ndarray, "rows columns"], outline: Outline) -> UInt8[np.ndarray, "height width"]:
    """Straightened with a little room, as a reader wants it."""
    return straighten(grey, enlarge(outline, *STRIP_MARGINS))
