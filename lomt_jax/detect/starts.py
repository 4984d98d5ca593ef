"""The ribbon from which a proposal's swarm starts."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lomt_jax.detect.regions import Proposal
from lomt_jax.detect.scene import Scene
from lomt_jax.geometry.centerline import Centerline, fit_centerline
from lomt_jax.geometry.outlines import length_and_height, to_outline, to_rungs

MAX_POINTS = 800


class Start(NamedTuple):
    centerline: Centerline
    half_width: float
    characters: Float[np.ndarray, "characters 4 2"] | None = None  # their boxes, for a cost that counts them


def from_pixels(proposal: Proposal, scene: Scene | None = None) -> Start:
    """A centerline through the instance's own pixels, as wide as holds their area."""
    own = proposal.own_pixels()
    area = np.count_nonzero(own)
    if not area:
        return from_box(proposal)
    step = int(np.sqrt(area / MAX_POINTS)) + 1
    rows, columns = np.nonzero(own[::step, ::step])
    if len(rows) < area / step**2 / 2:  # a thin shape fell between the samples
        (rows, columns), step = np.nonzero(own), 1
    points = proposal.origin + (np.stack([columns, rows], -1) * step + 0.5) * proposal.stride
    centerline = fit_centerline(points, margin=step * proposal.stride / 2)
    return Start(centerline, area * proposal.stride**2 / centerline.length / 2)


def from_box(proposal: Proposal, scene: Scene | None = None) -> Start:
    rungs = to_rungs(to_outline(proposal.box()))
    return Start(Centerline(rungs.mean(1), curved=False), length_and_height(rungs)[1] / 2)
