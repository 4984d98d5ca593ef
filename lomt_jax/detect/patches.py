"""A proposal as arrays of a fixed shape, in its own frame, ready to be batched."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from jaxtyping import Array, Float

from lomt_jax.detect.east.network import MAP_STRIDE
from lomt_jax.detect.proposals import Proposal
from lomt_jax.detect.starts import Start
from lomt_jax.geometry.coverage import Table, column_sums
from lomt_jax.geometry.outlines import around
from lomt_jax.geometry.polygons import rotation
from lomt_jax.geometry.ribbon import NODES, Ribbon

ROWS, COLUMNS = 48, 96
MAX_CHARACTERS = 32  # more are thinned evenly, since Eq. 3 needs only their share


class Patch(NamedTuple):
    """Its frame has the scene's scale, its origin in the middle, and x along the text."""

    table: Table  # column sums of the text mask
    cell: Float[Array, "2"]  # a mask pixel's width and height, which differ so that any word fills the mask
    start: Ribbon
    nodes: Float[Array, "7 2"]  # the starting centerline before smoothing
    curved: Float[Array, ""]  # 0 for straight text, which then stays straight
    radius: Float[Array, ""]  # r1
    characters: Float[Array, "32 2"]
    character_weights: Float[Array, "32"]  # 1 / their number, and 0 for padding
    box_density: Float[Array, ""]  # the share of the proposal's box that is text
    origin: Float[Array, "2"]
    axes: Float[Array, "2 2"]

    @property
    def mask(self) -> Float[Array, "48 96"]:
        return self.table[..., 1:, 1:-1] - self.table[..., :-1, 1:-1]

    def to_mask(self, points: Float[Array, "*points 2"]) -> Float[Array, "*points 2"]:
        return points / self.cell + np.array([COLUMNS / 2, ROWS / 2], np.float32)

    def to_scene(self, points: Float[Array, "*points 2"]) -> Float[Array, "*points 2"]:
        return self.origin + points[..., :1] * self.axes[0] + points[..., 1:] * self.axes[1]


def make_patch(proposal: Proposal, start: Start) -> Patch:
    nodes = start.centerline.nodes
    dx, dy = nodes[NODES // 2 + 1] - nodes[NODES // 2 - 1]
    axes = rotation(np.arctan2(dy, dx))
    reach = around(start.centerline, start.half_width) @ axes.T
    low, high = reach.min(0) - start.half_width, reach.max(0) + start.half_width
    origin, cell = (low + high) / 2 @ axes, (high - low) / (COLUMNS, ROWS)

    linear = cell[:, None] * axes / MAP_STRIDE
    corner = (low @ axes - proposal.origin) / MAP_STRIDE + 0.5 * linear.sum(0) - 0.5
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    mask = cv2.warpAffine(proposal.mask, np.column_stack([linear.T, corner]), (COLUMNS, ROWS), flags=flags)

    characters, weights = np.zeros((MAX_CHARACTERS, 2)), np.zeros(MAX_CHARACTERS)
    density = 1.0
    if count := min(len(start.characters), MAX_CHARACTERS):
        thinned = start.characters[np.arange(count) * len(start.characters) // count]
        characters[:count] = (thinned - origin) @ axes.T
        weights[:count] = 1 / count
        density = max(cv2.mean(proposal.mask, proposal.inside_box())[0], 0.01)

    def single(value: Any) -> Any:
        return np.asarray(value, np.float32)

    local = single((nodes - origin) @ axes.T)
    ribbon = Ribbon(*map(single, Ribbon.through(local, single(np.full(NODES, start.half_width)))))
    rest = (start.centerline.curved, start.radius, characters, weights, density, origin, axes)
    return Patch(column_sums(single(mask)), single(cell), ribbon, local, *map(single, rest))
