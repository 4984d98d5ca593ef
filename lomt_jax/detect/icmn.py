"""ICMN, LOMT §3.2.2: do two parts belong to one instance, and what is its outline?"""

from typing import NamedTuple

import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from lomt_jax.geometry.centerline import SQUARISH
from lomt_jax.geometry.outlines import from_rungs, length_and_height, quarter_turn, reverse, stretch, to_rungs
from lomt_jax.geometry.polygons import rotation
from lomt_jax.geometry.ribbon import VERTICES
from lomt_jax.geometry.types import Outline


class Icmn(nnx.Module):
    def __init__(self, hidden: int = 48, *, rngs: nnx.Rngs) -> None:
        self.config = nnx.static((("hidden", hidden),))
        self.hidden = nnx.Linear(4 * VERTICES, hidden, rngs=rngs)
        self.output = nnx.Linear(hidden, 2 + 2 * VERTICES, rngs=rngs)

    def __call__(
        self, pairs: Float[Array, "pairs 56"]
    ) -> tuple[Float[Array, "pairs 2"], Float[Array, "pairs 14 2"]]:
        """Logits of (apart, merge), and the merged outline in the pair's frame."""
        output = self.output(nnx.relu(self.hidden(pairs)))
        return output[:, :2], output[:, 2:].reshape(-1, VERTICES, 2)


def _readings(part: Outline) -> list[Outline]:
    length, height = length_and_height(to_rungs(part))
    ways = [part, quarter_turn(part)] if length < SQUARISH * height else [part]  # a letter has no long axis
    return [*ways, *map(reverse, ways)]


def _chord(part: Outline) -> Float[np.ndarray, "2"]:
    rungs = to_rungs(part)
    chord = rungs[-1].mean(0) - rungs[0].mean(0)
    return chord / (np.hypot(*chord) + 1e-9)


class Pair(NamedTuple):
    """Two parts, ordered and turned to read one into the other, and their frame.

    The frame's origin is where they meet, its x axis runs along them, and its unit is their height.
    """

    first: Outline
    second: Outline
    origin: Float[np.ndarray, "2"]
    axes: Float[np.ndarray, "2 2"]
    height: float

    @classmethod
    def of(cls, first: Outline, second: Outline) -> Pair:
        onwards = second.mean(0) - first.mean(0)
        if onwards @ (1, 0.1) < 0:
            first, second, onwards = second, first, -onwards
        first, second = (
            max(_readings(part), key=lambda way: _chord(way) @ onwards) for part in (first, second)
        )
        before, after = to_rungs(first).mean(1), to_rungs(second).mean(1)
        dx, dy = before[-1] - before[-2] + after[1] - after[0]
        height = sum(length_and_height(to_rungs(part))[1] for part in (first, second)) / 2
        return cls(
            first, second, (before[-1] + after[0]) / 2, rotation(np.arctan2(dy, dx)), max(height, 1e-6)
        )

    def features(self) -> Float[np.ndarray, "56"]:
        """Far vertices are drawn in, so that the junction of two long lines is not lost in their length."""
        local = (np.concatenate([self.first, self.second]) - self.origin) @ self.axes.T / self.height
        return np.arcsinh(local).ravel().astype(np.float32)

    def joined(self) -> Outline:
        """The parts' rungs end to end, without those in the overlap."""
        before, after = to_rungs(self.first), to_rungs(self.second)
        onwards = self.axes[0]
        while len(before) > 1 and (before[-1].mean(0) - self.origin) @ onwards > 0:
            before = before[:-1]
        while len(after) > 1 and (after[0].mean(0) - self.origin) @ onwards < 0:
            after = after[1:]
        return from_rungs(stretch(np.concatenate([before, after])))

    def encode(self, whole: Outline) -> Float[np.ndarray, "14 2"]:
        """An outline as the network gives it: each vertex's offset from `joined`, in the frame."""
        offsets = min((way - self.joined() for way in _readings(whole)), key=lambda offset: np.sum(offset**2))
        return (offsets @ self.axes.T / self.height).astype(np.float32)

    def decode(self, offsets: Float[np.ndarray, "14 2"]) -> Outline:
        return self.joined() + offsets @ self.axes * self.height
