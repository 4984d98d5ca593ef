"""What a particle's position means. Each coordinate lies in [−1, 1], and zero is the starting ribbon."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lomt_jax.detect.patches import Patch
from lomt_jax.geometry.ribbon import ALONG, NODES, Ribbon

_QUADRATIC = ALONG**2 - np.mean(ALONG**2)
_CUBIC = 2.5 * ALONG**3 - 1.5 * ALONG


class ShapeModel(NamedTuple):
    ribbon: Callable[[Float[Array, "dimensions"], Patch], Ribbon]
    is_width: tuple[bool, ...]  # one for each coordinate


def _bend(x: Float[Array, "10"], patch: Patch) -> Ribbon:
    start, half_width = patch.start, patch.start.half_widths[0]
    first, last = 0.7 * half_width * x[0], 0.7 * half_width * x[1]
    centre = start.centre + jnp.stack([(last - first) / 2, 0.3 * half_width * x[2]])
    unit = jnp.minimum(half_width / start.length, 0.25)  # the tilt that moves each end by half a half-width
    headings = start.headings + unit * (
        0.7 * x[3] + 2 * patch.curved * (x[4] * ALONG + x[5] * _QUADRATIC + x[6] * _CUBIC)
    )
    widths = half_width * (1 + 0.2 * x[7] + 0.3 * x[8] * ALONG + 0.25 * patch.curved * x[9] * _QUADRATIC)
    return Ribbon(centre, jnp.maximum(start.length + first + last, start.length / 2), headings, widths)


def _points(x: Float[Array, "21"], patch: Patch) -> Ribbon:
    nodes = patch.nodes + patch.radius * x[: 2 * NODES].reshape(NODES, 2)
    return Ribbon.through(nodes, patch.start.half_widths + 0.5 * patch.radius * x[2 * NODES :])


# Two ends, a shift, a tilt, three bends, and the width with its taper and bulge: smooth whatever they are.
BEND = ShapeModel(_bend, (False,) * 7 + (True,) * 3)
# LOMT's Algorithm 1: seven points within r1 of the characters' centerline, and seven widths in [d1, d2].
POINTS = ShapeModel(_points, (False,) * 2 * NODES + (True,) * NODES)
