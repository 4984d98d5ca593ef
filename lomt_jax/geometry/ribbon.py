"""Ribbons: 7 centerline points with half-widths, which make a polygon of 14 vertices."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lomt_jax.geometry.types import Outline

NODES = 7
VERTICES = 2 * NODES
ALONG = np.linspace(-1, 1, NODES, dtype=np.float32)  # each node's place between the ends
MAX_TURN = 1.85 * np.pi / (NODES - 1)  # between two nodes: a ribbon can almost close a circle

# Takes the six segments' directions to the least-squares parabola through them, read at the nodes.
_SMOOTH = (np.vander(ALONG, 3) @ np.linalg.pinv(np.vander((ALONG[1:] + ALONG[:-1]) / 2, 3))).astype(
    np.float32
)
# Running sums as products, which XLA runs far faster than cumsum on a CPU.
_RUNNING = np.tri(NODES, NODES - 1, -1, np.float32)
_FROM_MIDDLE = _RUNNING - _RUNNING[NODES // 2]
_FROM_MEAN = _RUNNING - _RUNNING.mean(0)


def _combine(matrix: np.ndarray, values: Array) -> Array:
    return sum((matrix[:, k] * values[k] for k in range(1, matrix.shape[1])), matrix[:, 0] * values[0])


class Ribbon(NamedTuple):
    """Described by direction, not by points, so that no setting can put its points out of order."""

    centre: Float[Array, "2"]  # the mean of the nodes
    length: Float[Array, ""]
    headings: Float[Array, "7"]  # the direction at each node, clockwise on the screen
    half_widths: Float[Array, "7"]

    @classmethod
    def through(cls, nodes: Float[Array, "7 2"], half_widths: Float[Array, "7"]) -> Ribbon:
        """The smooth ribbon near seven points. Takes NumPy or JAX arrays, and returns the same."""
        xp = nodes.__array_namespace__()
        dx, dy = (nodes[1:] - nodes[:-1]).T
        turns = xp.arctan2(dx[:-1] * dy[1:] - dy[:-1] * dx[1:], dx[:-1] * dx[1:] + dy[:-1] * dy[1:])
        directions = xp.arctan2(dy[0], dx[0]) + _combine(_RUNNING[:-1, :-1], turns)
        length = xp.sqrt(dx**2 + dy**2 + 1e-12).sum()
        return cls(nodes.mean(0), length, _combine(_SMOOTH, directions), half_widths)

    @jax.jit  # a search calls it from many places, and it is traced once
    def outline(self) -> Outline:
        """The top edge, then the bottom edge backwards (Eq. 1–2). It never crosses itself."""
        spacing, widths = jnp.maximum(self.length, 1e-3) / (NODES - 1), jnp.maximum(self.half_widths, 1e-3)
        # The inner edge would fold where the radius of a bend fell below the half-width.
        limit = jnp.minimum(0.8 * spacing / widths.max(), MAX_TURN)
        turns = jnp.clip(self.headings[1:] - self.headings[:-1], -limit, limit)
        headings = self.headings[NODES // 2] + _combine(_FROM_MIDDLE, turns)
        # The barriers keep XLA from computing these again for each use.
        cos, sin = jax.lax.optimization_barrier((jnp.cos(headings), jnp.sin(headings)))
        dx, dy = cos[1:] + cos[:-1], sin[1:] + sin[:-1]  # a segment bisects its nodes' directions
        step = spacing / jnp.sqrt(dx**2 + dy**2)
        x = self.centre[0] + _combine(_FROM_MEAN, dx * step)
        y = self.centre[1] + _combine(_FROM_MEAN, dy * step)
        x, y = jax.lax.optimization_barrier((x, y))
        # The ends of a horseshoe must not meet.
        curls = jnp.abs(headings[0] - headings[-1]) > np.pi
        room = 0.49 * jnp.sqrt((x[0] - x[-1]) ** 2 + (y[0] - y[-1]) ** 2)
        widths = jnp.where(curls & (np.abs(ALONG) == 1), jnp.minimum(widths, room), widths)
        top = jnp.stack([x + widths * sin, y - widths * cos], -1)
        bottom = jnp.stack([x - widths * sin, y + widths * cos], -1)
        return jnp.concatenate([top, bottom[::-1]])


def resample(line: Float[np.ndarray, "points 2"], count: int) -> Float[np.ndarray, "count 2"]:
    """Points evenly spaced along a polyline."""
    travelled = distances_along(line)
    wanted = np.linspace(0, travelled[-1], count)
    return np.stack([np.interp(wanted, travelled, axis) for axis in line.T], -1)


def distances_along(line: Float[np.ndarray, "points 2"]) -> Float[np.ndarray, "points"]:
    return np.concatenate([[0], np.hypot(*(line[1:] - line[:-1]).T).cumsum()])
