"""The stroke width transform (DGHPSO §2.1–2.2), with all rays cast together."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8

from lomt_jax.data.images import Grey

Widths = Float[np.ndarray, "height width"]  # 0 where no ray passed


class Edges(NamedTuple):
    mask: UInt8[np.ndarray, "height width"]
    directions: Float[np.ndarray, "height width 2"]  # gradients, towards the brighter side

    @classmethod
    def of(cls, grey: Grey, threshold: float) -> Edges:
        smooth = cv2.GaussianBlur(grey, (0, 0), 0.8)
        mask = cv2.Canny(smooth, threshold / 2, threshold, L2gradient=True)
        return cls(mask, cv2.merge([cv2.Scharr(smooth, cv2.CV_32F, *order) for order in ((1, 0), (0, 1))]))


def _unit(vectors: Float[np.ndarray, "vectors 2"]) -> Float[np.ndarray, "vectors 2"]:
    return vectors / (np.hypot(*vectors.T)[:, None] + np.float32(1e-6))


def stroke_widths(edges: Edges, dark_text: bool, longest: int = 70, tolerance: float = np.pi / 6) -> Widths:
    """Each pixel's shortest ray between two edges whose gradients are opposite within `tolerance`."""
    width = edges.mask.shape[1]
    # Closing the diagonal gaps of an edge keeps rays from slipping through it.
    wall = edges.mask > 0
    wall[:-1, 1:] |= wall[:-1, :-1] & wall[1:, 1:]
    wall[:-1, :-1] |= (edges.mask[:-1, 1:] > 0) & wall[1:, :-1]
    wall[[0, 1, -2, -1]] = wall[:, [0, 1, -2, -1]] = True
    rows, columns = np.nonzero(edges.mask[2:-2, 2:-2])
    starts = np.stack([columns, rows], -1).astype(np.float32) + 2.5
    normals = _unit(edges.directions[rows + 2, columns + 2])
    steps = -normals if dark_text else normals

    def pixel(ray: Int[np.ndarray, "rays"], distance: np.ndarray | int) -> Int[np.ndarray, "rays"]:
        x, y = (starts[:, axis][ray] + steps[:, axis][ray] * distance for axis in (0, 1))
        return y.astype(np.int32) * width + x.astype(np.int32)

    lengths, flying = np.zeros(len(starts), np.int32), np.arange(len(starts))
    for distance in range(2, longest):
        hit = wall.ravel()[pixel(flying, distance)]
        lengths[flying[hit]] = distance
        flying = flying[~hit]
    rays = np.flatnonzero(lengths)
    far_normals = _unit(edges.directions.reshape(-1, 2)[pixel(rays, lengths[rays])])
    rays = rays[(normals[rays] * far_normals).sum(1) < -np.cos(tolerance)]

    counts = lengths[rays] - 1  # the pixels strictly between the two edges
    firsts, owner = counts.cumsum() - counts, np.repeat(np.arange(len(rays), dtype=np.int32), counts)
    path = pixel(rays[owner], (np.arange(len(owner)) - firsts[owner] + 1).astype(np.float32))
    widths = np.full(edges.mask.size, longest, np.int32)
    np.minimum.at(widths, path, lengths[rays][owner])
    # A ray along a corner is too long for its stroke, so no pixel may exceed its ray's median.
    medians = np.sort(owner.astype(np.int64) * longest + widths[path])[firsts + counts // 2] % longest
    np.minimum.at(widths, path, medians.astype(np.int32)[owner])
    return np.where(widths == longest, 0, widths).reshape(edges.mask.shape).astype(np.float32)


def join_strokes(widths: Widths, ratio: float = 3) -> Int[np.ndarray, "height width"]:
    """Label the regions in which neighbours' widths lie within 1/ratio to ratio. 0 is the ground."""

    def alike(first: Widths, second: Widths) -> np.ndarray:
        return (first > 0) & (first <= ratio * second) & (second <= ratio * first)

    # On a grid twice as fine, a cell between two pixels says whether they are joined.
    links = np.zeros(2 * np.array(widths.shape) - 1, np.uint8)
    links[::2, ::2] = widths > 0
    links[::2, 1::2] = alike(widths[:, :-1], widths[:, 1:])
    links[1::2, ::2] = alike(widths[:-1], widths[1:])
    return cv2.connectedComponents(links, connectivity=4)[1][::2, ::2]
