"""The second paper's character features, §3.1."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from lomt_jax import devices
from lomt_jax.data.images import Grey

SIDE = 100


class Hog(NamedTuple):
    cells: tuple[int, int]
    bins: int
    signed: bool
    side: int = SIDE
    power: float = 1.0  # a root keeps one strong edge from drowning the others

    @property
    def size(self) -> int:
        return self.cells[0] * self.cells[1] * self.bins


HOGS = {
    "paper": Hog((2, 1), 18, signed=True),
    "fine": Hog((4, 4), 9, signed=False),
    "small": Hog((4, 4), 9, signed=False, side=32, power=0.5),
}


def _square(crop: Grey, side: int) -> Grey:
    """The paper's median filter and size; a smaller square is smoothed by its averaging."""
    if side < SIDE:
        return cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.medianBlur(np.ascontiguousarray(crop), 3), (side, side))


@cache
def _hog_map(kind: Hog) -> devices.RowMap:
    at_once = 256 if devices.has_accelerator() else 16
    return devices.RowMap(lambda _, images: hog(images, kind.cells, kind.bins, kind.signed), at_once)


def features(crops: Sequence[Grey], kind: str = "paper") -> Float[np.ndarray, "crops features"]:
    chosen = HOGS[kind]
    return _hog_map(chosen)(None, np.stack([_square(crop, chosen.side) for crop in crops])) ** chosen.power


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
