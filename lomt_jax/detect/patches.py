"""A proposal as arrays of a fixed shape, in its own frame, ready to be batched."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from jaxtyping import Array, Float

from lomt_jax.detect.regions import Proposal
from lomt_jax.detect.starts import Start
from lomt_jax.errors import InputError
from lomt_jax.geometry.coverage import Table, column_sums, coverage, signed_area, smooth_coverage
from lomt_jax.geometry.outlines import around
from lomt_jax.geometry.polygons import fill, rotation
from lomt_jax.geometry.ribbon import NODES, Ribbon
from lomt_jax.geometry.types import Outline

ROWS, COLUMNS = 48, 96
MIDDLE = np.array([COLUMNS / 2, ROWS / 2], np.float32)


class Patch(NamedTuple):
    """Its frame has the scene's scale, its origin in the middle, and x along the text.

    Outlines are in that frame, and areas in the pixels of `mask`.
    """

    table: Table  # column sums of the text mask
    cell: Float[Array, "2"]  # a mask pixel's width and height, which differ so that any word fills the mask
    start: Ribbon
    nodes: Float[Array, "7 2"]  # the starting centerline before smoothing
    curved: Float[Array, ""]  # 0 for straight text, which then stays straight
    origin: Float[Array, "2"]
    axes: Float[Array, "2 2"]
    # Only where the start found characters:
    characters: Table | None = None  # column sums of their boxes, each of which adds up to 1 / their number
    box_density: Float[Array, ""] | None = None  # the share of the proposal's box that is text

    @property
    def mask(self) -> Float[Array, "48 96"]:
        return self.table[..., 1:, 1:-1] - self.table[..., :-1, 1:-1]

    @property
    def text(self) -> Float[Array, ""]:
        return self.table[-1].sum()

    def area(self, outline: Outline) -> Float[Array, ""]:
        return signed_area(self.to_mask(outline))

    def text_inside(self, outline: Outline) -> Float[Array, ""]:
        return self.sum_inside(outline, self.table)

    def characters_inside(self, outline: Outline) -> Float[Array, ""]:
        """Their share. Each counts as far as its extent lies inside."""
        if self.characters is None:
            raise InputError("this cost counts characters, but the start gives none; use FromCharacters()")
        return self.sum_inside(outline, self.characters)

    def sum_inside(self, outline: Outline, table: Table) -> Float[Array, ""]:
        return coverage(self.to_mask(outline), table)

    def to_mask(self, points: Float[Array, "*points 2"]) -> Float[Array, "*points 2"]:
        return points / self.cell + MIDDLE

    def to_scene(self, points: Float[Array, "*points 2"]) -> Float[Array, "*points 2"]:
        return self.origin + points[..., :1] * self.axes[0] + points[..., 1:] * self.axes[1]


class SmoothPatch(Patch):
    """Slower, but a cost on it has the second derivatives that say how its optimum moves."""

    def sum_inside(self, outline: Outline, table: Table) -> Float[Array, ""]:
        return smooth_coverage(self.to_mask(outline), table)


def _single(value: Any) -> Any:
    return np.asarray(value, np.float32)


def resampled(proposal: Proposal, origin: Any, axes: Any, cell: Any) -> Float[np.ndarray, "48 96"]:
    """The proposal's mask in a patch's frame."""
    linear = cell[:, None] * axes / proposal.stride
    corner = (origin - proposal.origin) / proposal.stride + (0.5 - MIDDLE) @ linear - 0.5
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(proposal.mask, np.column_stack([linear.T, corner]), (COLUMNS, ROWS), flags=flags)


def _spread_over(
    boxes: Float[Any, "characters 4 2"], mask: Float[Any, "48 96"]
) -> Float[np.ndarray, "48 96"]:
    """A character's extent is the text within its box."""
    total = np.zeros((ROWS, COLUMNS), np.float32)
    for box in boxes:
        fill(painted := np.zeros_like(total), box, 1)
        total += painted * mask / max(np.vdot(painted, mask), 1)
    return total / len(boxes)


def make_patch(proposal: Proposal, start: Start) -> Patch:
    nodes = start.centerline.nodes
    dx, dy = nodes[NODES // 2 + 1] - nodes[NODES // 2 - 1]
    axes = rotation(np.arctan2(dy, dx))
    reach = around(start.centerline, start.half_width) @ axes.T
    low, high = reach.min(0) - start.half_width, reach.max(0) + start.half_width
    origin, cell = (low + high) / 2 @ axes, (high - low) / (COLUMNS, ROWS)
    local = _single((nodes - origin) @ axes.T)
    patch = Patch(
        table=column_sums(_single(resampled(proposal, origin, axes, cell))),
        cell=_single(cell),
        start=Ribbon(*map(_single, Ribbon.through(local, _single(np.full(NODES, start.half_width))))),
        nodes=local,
        curved=_single(start.centerline.curved),
        origin=_single(origin),
        axes=_single(axes),
    )
    if start.characters is None:
        return patch
    return patch._replace(
        characters=column_sums(
            _single(_spread_over(patch.to_mask((start.characters - origin) @ axes.T), patch.mask))
        ),
        box_density=_single(max(cv2.mean(proposal.mask, proposal.inside_box())[0], 0.01)),
    )
