"""The ribbon from which a proposal's swarm starts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lomt_jax.detect.east.network import MAP_STRIDE
from lomt_jax.detect.mser import find_characters
from lomt_jax.detect.proposals import Proposal
from lomt_jax.detect.scene import Scene
from lomt_jax.geometry.centerline import Centerline, fit_centerline
from lomt_jax.geometry.outlines import length_and_height, to_outline, to_rungs

MAX_POINTS = 800


class Start(NamedTuple):
    centerline: Centerline
    half_width: float
    characters: Float[np.ndarray, "characters 2"] = np.zeros((0, 2))
    radius: float = 0.0  # the paper's r1; at 0, its swarm leaves the ribbon where it is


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
    points = proposal.origin + (np.stack([columns, rows], -1) * step + 0.5) * MAP_STRIDE
    centerline = fit_centerline(points, margin=step * MAP_STRIDE / 2)
    return Start(centerline, area * MAP_STRIDE**2 / centerline.length / 2)


def from_box(proposal: Proposal, scene: Scene | None = None) -> Start:
    rungs = to_rungs(to_outline(proposal.box()))
    return Start(Centerline(rungs.mean(1), curved=False), length_and_height(rungs)[1] / 2)


@dataclass(frozen=True)
class FromCharacters:
    """LOMT §3.2.1: a centerline through the centres of the MSER characters."""

    radius: float = 0.25  # r1, as a share of the characters' size
    half_width: float = 0.5  # the middle of [d1, d2] = [1.5, 2.5] × r1, as the same share
    min_characters: int = 4
    min_span: float = 0.93  # of the proposal's length; under it, MSER has missed the letters at an end

    def __call__(self, proposal: Proposal, scene: Scene) -> Start:
        characters = find_characters(proposal, scene)
        if len(characters) < self.min_characters:
            return from_box(proposal)
        centres, size = characters[:, :2], characters[:, 2:].mean(0).max()
        centerline = fit_centerline(centres, margin=size / 2, noise=size / 8)
        if centerline.length < self.min_span * (box := from_box(proposal)).centerline.length:
            return box
        return Start(centerline, self.half_width * size, centres, self.radius * size)
