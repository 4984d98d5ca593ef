"""Exact point-in-polygon tests in JAX, by the even-odd rule."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lomt_jax.geometry.types import Polygon


def contains(polygon: Polygon, points: Float[Array, "*points 2"]) -> Bool[Array, "*points"]:
    x, y = points[..., 0], points[..., 1]
    inside = jnp.zeros(x.shape, bool)
    for k in range(len(polygon)):  # unrolled, so that no points × vertices array is made
        (x0, y0), (x1, y1) = polygon[k - 1], polygon[k]
        left_of_edge = ((x1 - x0) * (y - y0) > (y1 - y0) * (x - x0)) == (y1 > y0)
        inside ^= ((y0 > y) != (y1 > y)) & left_of_edge
    return inside


def polygon_mask(polygon: Polygon, height: int, width: int) -> Bool[Array, "height width"]:
    """The pixels whose centres lie inside."""
    return contains(polygon, jnp.stack(jnp.meshgrid(jnp.arange(width), jnp.arange(height)), -1) + 0.5)


def signed_area(polygon: Polygon) -> Float[Array, ""]:
    """Positive for vertices that run clockwise on the screen."""
    x, y = polygon.T
    return jnp.sum((x - jnp.roll(x, -1)) * (y + jnp.roll(y, -1))) / 2
