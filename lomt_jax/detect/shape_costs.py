"""How badly an outline, in a patch's frame, fits that patch."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float

from lomt_jax.detect.patches import COLUMNS, ROWS, Patch
from lomt_jax.geometry.coverage import coverage
from lomt_jax.geometry.masks import contains, polygon_mask, signed_area
from lomt_jax.geometry.ribbon import Outline

ShapeCost = Callable[[Outline, Patch], Float[Array, ""]]


def _one_minus_iou(shared: Array, polygon: Outline, patch: Patch) -> Float[Array, ""]:
    return 1 - shared / (signed_area(polygon) + patch.table[-1].sum() - shared + 1e-6)


def overlap(outline: Outline, patch: Patch) -> Float[Array, ""]:
    """1 − IoU with the mask, from the boundary integral: fast, and differentiable."""
    polygon = patch.to_mask(outline)
    return _one_minus_iou(coverage(polygon, patch.table), polygon, patch)


def exact_overlap(outline: Outline, patch: Patch) -> Float[Array, ""]:
    """1 − IoU with the mask, by testing four points of every pixel. It has no useful gradient."""
    polygon = patch.to_mask(outline)
    inside = polygon_mask(2 * polygon, 2 * ROWS, 2 * COLUMNS)
    return _one_minus_iou(jnp.sum(inside * patch.mask.repeat(2, 0).repeat(2, 1)) / 4, polygon, patch)


def aggregation(outline: Outline, patch: Patch) -> Float[Array, ""]:
    """LOMT's Eq. 3, negated: text density against the proposal's, and the share of characters held."""
    polygon = patch.to_mask(outline)
    density = coverage(polygon, patch.table) / (signed_area(polygon) + 1e-6)
    characters = jnp.sum(contains(outline, patch.characters) * patch.character_weights)
    return -(0.5 * density / patch.box_density + 0.5 * characters)
