"""How badly an outline, in a patch's frame, fits that patch."""

from collections.abc import Callable

from jaxtyping import Array, Float

from lomt_jax.detect.patches import Patch
from lomt_jax.geometry.coverage import counted_coverage
from lomt_jax.geometry.types import Outline

ShapeCost = Callable[[Outline, Patch], Float[Array, ""]]


def _one_minus_iou(shared: Array, outline: Outline, patch: Patch) -> Float[Array, ""]:
    return 1 - shared / (patch.area(outline) + patch.text - shared + 1e-6)


def overlap(outline: Outline, patch: Patch) -> Float[Array, ""]:
    """1 − IoU with the mask, from the boundary integral: fast, and differentiable."""
    return _one_minus_iou(patch.text_inside(outline), outline, patch)


def exact_overlap(outline: Outline, patch: Patch) -> Float[Array, ""]:
    """1 − IoU with the mask, by testing four points of every pixel. It has no useful gradient."""
    return _one_minus_iou(counted_coverage(patch.to_mask(outline), patch.table), outline, patch)


def aggregation(outline: Outline, patch: Patch) -> Float[Array, ""]:
    """LOMT's Eq. 3, negated: text density against the proposal's, and the share of characters held."""
    characters, density = (
        patch.characters_inside(outline),
        patch.text_inside(outline) / (patch.area(outline) + 1e-6),
    )
    return -(0.5 * density / patch.box_density + 0.5 * characters)  # type: ignore[operator]
