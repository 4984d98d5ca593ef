"""What a particle's position means. Each coordinate lies in [−1, 1], and zero is the starting ribbon."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from lomt_jax.detect.patches import Patch
from lomt_jax.geometry.ribbon import ALONG, NODES, Ribbon

_QUADRATIC = ALONG**2 - np.mean(ALONG**2)
_CUBIC = 2.5 * ALONG**3 - 1.5 * ALONG


@dataclass(frozen=True)
class ShapeModel:
    """Each field is a parameter, whose value says how far it may go either way: a number, or a tuple of them.

    `ribbon` is called on a copy whose fields hold one particle's values instead.
    """

    widths: ClassVar[tuple[str, ...]] = ()  # the parameters that an optimizer is told are widths

    def ribbon(self, patch: Patch) -> Ribbon:
        raise NotImplementedError

    def _reaches(self) -> dict[str, np.ndarray]:
        return {field.name: np.asarray(getattr(self, field.name), np.float32) for field in fields(self)}

    @property
    def is_width(self) -> Bool[np.ndarray, "dimensions"]:
        return np.concatenate([np.full(r.size, name in self.widths) for name, r in self._reaches().items()])

    def at(self, x: Float[Array, "dimensions"]) -> Self:
        values, first = {}, 0
        for name, reach in self._reaches().items():
            values[name] = reach * x[first : first + reach.size].reshape(reach.shape)
            first += reach.size
        return replace(self, **values)


@dataclass(frozen=True)
class Bend(ShapeModel):
    """Ten small, smooth changes to a ribbon that is nearly right."""

    first_end: Any = 0.7  # outwards, in half-widths
    last_end: Any = 0.7
    shift: Any = 0.3  # across, in half-widths
    tilt: Any = 0.7  # in the turn that moves each end by half a half-width
    arc: Any = 2.0
    wave: Any = 2.0
    ripple: Any = 2.0
    width: Any = 0.2  # as a share of the half-width
    taper: Any = 0.3
    bulge: Any = 0.25
    widths = ("width", "taper", "bulge")

    def ribbon(self, patch: Patch) -> Ribbon:
        start, half_width = patch.start, patch.start.half_widths[0]
        centre = start.centre + half_width * jnp.stack([(self.last_end - self.first_end) / 2, self.shift])
        length = jnp.maximum(start.length + half_width * (self.first_end + self.last_end), start.length / 2)
        bend = patch.curved * (self.arc * ALONG + self.wave * _QUADRATIC + self.ripple * _CUBIC)
        headings = start.headings + jnp.minimum(half_width / start.length, 0.25) * (self.tilt + bend)
        swell = self.width + self.taper * ALONG + patch.curved * self.bulge * _QUADRATIC
        return Ribbon(centre, length, headings, half_width * (1 + swell))


@dataclass(frozen=True)
class Unfold(ShapeModel):
    """Ten parameters with ranges that take a rectangle to a horseshoe."""

    along: Any = 0.15  # the centre's shift, in the box's lengths
    across: Any = 0.5  # and in its half-heights
    length: Any = 0.8  # the logarithm of a factor
    tilt: Any = 0.6  # in radians, for a square box; a slender one has less room to turn in
    arc: Any = 3.0
    wave: Any = 1.0
    ripple: Any = 0.5
    width: Any = 1.4  # the logarithm of a factor
    taper: Any = 0.3
    bulge: Any = 0.25
    widths = ("width", "taper", "bulge")

    def ribbon(self, patch: Patch) -> Ribbon:
        start, half_height = patch.start, patch.start.half_widths[0]
        centre = start.centre + jnp.stack([self.along * start.length, self.across * half_height])
        room = jnp.minimum(4 * half_height / start.length, 1)
        bend = self.tilt + self.arc * ALONG + self.wave * _QUADRATIC + self.ripple * _CUBIC
        widths = half_height * jnp.exp(self.width) * (1 + self.taper * ALONG + self.bulge * _QUADRATIC)
        return Ribbon(centre, start.length * jnp.exp(self.length), start.headings + room * bend, widths)


@dataclass(frozen=True)
class Points(ShapeModel):
    """LOMT's Algorithm 1: seven points within r1 of the centerline, and seven widths in [d1, d2].

    Both are in the start's half-widths, so every start has a neighbourhood.
    """

    offsets: Any = ((0.25, 0.25),) * NODES  # r1
    distances: Any = (0.25,) * NODES  # either side of the middle of [d1, d2]
    widths = ("distances",)

    def ribbon(self, patch: Patch) -> Ribbon:
        half_widths = patch.start.half_widths
        return Ribbon.through(patch.nodes + half_widths[0] * self.offsets, half_widths * (1 + self.distances))
