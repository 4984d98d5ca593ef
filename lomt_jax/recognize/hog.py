"""The second paper's character features, §3.1."""

from collections.abc import Sequence
from functools import partial

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from lomt_jax.data.images import Grey

SIDE = 100


def prepare(crops: Sequence[Grey]) -> UInt8[np.ndarray, "crops 100 100"]:
    """A 3×3 median filter, then a square of 100 pixels."""
    return np.stack(
        [cv2.resize(cv2.medianBlur(np.ascontiguousarray(crop), 3), (SIDE, SIDE)) for crop in crops]
    )


@partial(jax.jit, static_argnames=("cells", "bins", "signed"))
def hog(
    images: UInt8[Array, "batch height width"],
    cells: tuple[int, int] = (2, 1),
    bins: int = 18,
    signed: bool = True,
) -> Float[Array, "batch features"]:
    """A histogram of unit length for each of rows × columns `cells`: by default, the paper's 36 values.

    A pixel votes with its gradient's magnitude, shared between the two nearest bins.
    """
    _, height, width = images.shape
    padded = jnp.pad(images.astype(jnp.float32), ((0, 0), (1, 1), (1, 1)), mode="edge")
    dx, dy = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2], padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    place = jnp.arctan2(dy, dx) / (2 * np.pi if signed else np.pi) % 1 * bins
    apart = jnp.abs(place[:, None] - (np.arange(bins, dtype=np.float32) + 0.5)[:, None, None])
    votes = jnp.hypot(dx, dy)[:, None] * jnp.maximum(1 - jnp.minimum(apart, bins - apart), 0)
    rows, columns = (
        np.eye(n, dtype=np.float32)[np.arange(side) * n // side] for n, side in zip(cells, (height, width))
    )
    histograms = jnp.einsum("nbyx,yr,xc->nrcb", votes, rows, columns)
    return (histograms / (jnp.linalg.norm(histograms, axis=-1, keepdims=True) + 1e-3)).reshape(
        len(images), -1
    )
