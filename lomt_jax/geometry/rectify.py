"""A ribbon is also the map that straightens its text."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from lomt_jax.geometry.outlines import Outline, length_and_height, to_rungs
from lomt_jax.geometry.ribbon import NODES

MAX_WIDTH = 8192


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
    height = height or max(round(thickness), 1)
    width = int(np.clip(round(height * length / max(thickness, 1e-6)), 1, MAX_WIDTH))
    top, bottom = np.einsum("cn,nex->ecx", _interpolation(width), rungs)
    source = top + ((np.arange(height) + 0.5) / height)[:, None, None] * (bottom - top)
    size = np.array(pixels.shape[1::-1])
    low = np.clip(source.min((0, 1)) - 2, 0, size - 1).astype(int)
    high = np.clip(source.max((0, 1)) + 3, low + 1, size).astype(int)
    window, source = pixels[low[1] : high[1], low[0] : high[0]], source - low
    if thickness > 1.5 * height:  # shrink first, against aliasing
        smaller = np.maximum((high - low) * height / thickness, 1).round().astype(int)
        window = cv2.resize(window, smaller.tolist(), interpolation=cv2.INTER_AREA)
        source = source * smaller / (high - low)
    return cv2.remap(
        window, (source - 0.5).astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
