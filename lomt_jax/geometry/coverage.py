"""How much of a map a polygon covers, from its outline alone.

By Green's theorem, the sum over a region is an integral of column sums along its boundary. That
reads a few hundred numbers instead of every pixel, and is differentiable in the vertices.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lomt_jax.geometry.types import Polygon

Table = Float[Array, "height+1 width+2"]
SAMPLES = 6  # along each edge


def signed_area(polygon: Polygon) -> Float[Array, ""]:
    """Positive for vertices that run clockwise on the screen."""
    x, y = polygon.T
    return jnp.sum((x - jnp.roll(x, -1)) * (y + jnp.roll(y, -1))) / 2


def column_sums(image: Float[Array, "height width"]) -> Table:
    """Sums from the top, with an empty column on each side. Takes NumPy or JAX, and returns the same."""
    return image.__array_namespace__().pad(image.cumsum(0), ((1, 0), (1, 1)))


def _along_edges(polygon: Polygon, table: Table) -> tuple[Array, Array, Array]:
    """Evenly spaced places in the table, and the step in x that each stands for."""
    rows, columns = table.shape
    # Matrices from vertices to samples, since XLA runs a product far faster than sums over short axes.
    starts = np.eye(len(polygon)).repeat(SAMPLES, 1)
    edges = np.roll(starts, 1, 0) - starts
    places = starts + edges * np.tile((np.arange(SAMPLES) + 0.5) / SAMPLES, len(polygon))
    x, y, steps = (
        jnp.dot(polygon[:, axis], matrix.astype(jnp.result_type(polygon, 1.0)), precision="highest")
        for axis, matrix in ((0, places), (1, places), (0, edges))
    )
    return jnp.clip(x + 0.5, 0, columns - 1.001), jnp.clip(y, 0, rows - 1.001), steps


def smooth_coverage(polygon: Polygon, table: Table) -> Float[Array, ""]:
    """`coverage` with a cubic B-spline through the table, which gives it continuous second derivatives."""

    def taps(place: Array, size: int) -> tuple[Array, Array]:
        near = jnp.floor(place)[:, None] + np.arange(-1, 3, dtype=np.float32)
        apart = jnp.abs(place[:, None] - near)
        weights = jnp.where(apart < 1, 2 / 3 - apart**2 + apart**3 / 2, (2 - apart) ** 3 / 6)
        return jnp.clip(near, 0, size - 1).astype(jnp.int32), weights

    x, y, steps = _along_edges(polygon, table)
    (rows, down), (columns, across) = taps(y, table.shape[0]), taps(x, table.shape[1])
    sums = jnp.sum(
        jnp.asarray(table)[rows[:, :, None], columns[:, None]] * down[:, :, None] * across[:, None], (1, 2)
    )
    return -jnp.sum(sums * steps) / SAMPLES


@jax.jit
def coverage(polygon: Polygon, table: Table) -> Float[Array, ""]:
    """The map's sum inside a simple polygon that runs clockwise on the screen."""
    x, y, steps = _along_edges(polygon, table)
    column, row = x.astype(jnp.int32), y.astype(jnp.int32)
    corner = jax.lax.optimization_barrier(row * table.shape[1] + column)  # or it is computed for each use

    def along_row(offset: int) -> Array:
        left, right = (
            table.ravel().at[corner + offset + k].get(mode="promise_in_bounds", wrap_negative_indices=False)
            for k in (0, 1)
        )
        return left + (x - column) * (right - left)

    above, below = along_row(0), along_row(table.shape[1])
    return -jnp.sum((above + (y - row) * (below - above)) * steps) / SAMPLES


def counted_coverage(polygon: Polygon, table: Table) -> Float[Array, ""]:
    """`coverage` by which of each pixel's 2×2 points lie inside. It moves in steps, and so has no slope.

    Down each column of points, the sum between two edges is a difference of the table's entries.
    """
    rows, columns = table.shape[0] - 1, table.shape[1] - 2
    (x0, y0), (x1, y1) = jax.lax.stop_gradient((polygon.T[..., None], jnp.roll(polygon, -1, 0).T[..., None]))
    x = (np.arange(2 * columns, dtype=np.float32) + 0.5) / 2
    crossing = (x0 > x).astype(table.dtype) - (x1 > x)
    y = y0 + (x - x0) * (y1 - y0) / jnp.where(x0 == x1, 1, x1 - x0)
    above = jnp.clip(jnp.ceil(2 * y - 0.5), 0, 2 * rows).astype(jnp.int32)  # points
    sums = jnp.asarray(table)[jnp.stack([above, above + 1]) // 2, 1 + np.arange(2 * columns) // 2]
    return jnp.sum(sums * crossing) / 4
