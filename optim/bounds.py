"""Bounds as the user gives them: read, checked, and flattened into a `Space`."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from lomt_jax.errors import InputError
from lomt_jax.optim.space import Space, Vector

HEADROOM = 16  # a step adds several multiples of the starting range, which must not overflow
LEAST_VALUES = 64  # that the candidates' type must hold between two bounds
_DOUBLE = 'jax.config.update("jax_enable_x64", True) gives double precision'


class Box(NamedTuple):
    """Arrays or pytrees of the candidate's shape. A single number stands for every coordinate."""

    lower: Any
    upper: Any


class Region(NamedTuple):
    """Where a search may go and where it begins, each part in the candidate's shape."""

    lower: Any
    upper: Any
    start_lower: Any
    start_upper: Any
    start: Any
    widths: Any

    def flatten(self) -> tuple[Space, Callable[[Vector], Any]]:
        """The flat space, and the function that turns a row back into a candidate."""
        space = Space(*(None if part is None else ravel_pytree(part)[0] for part in self))  # type: ignore[arg-type]
        return space, ravel_pytree(self.lower)[1]


def region_of(bounds: Any, start_range: Any = None, start: Any = None, widths: Any = None) -> Region:
    box = _as_box(bounds, "bounds")
    first = box if start_range is None else _as_box(start_range, "start_range")
    _refuse_integers(box)
    given = [_as_arrays(part) for part in (*box, *first, start, widths)]
    dtype = jnp.result_type(*jax.tree.leaves(given[:2]), 1.0)
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(given))
    xp: Any = jnp if traced else np
    region = Region(*_spread(given, xp))
    if not traced:
        _check(region, dtype)
        region = _rounded_inwards(region, dtype)
    numbers = jax.tree.map(lambda leaf: xp.asarray(leaf, dtype), region._replace(widths=None))
    return numbers._replace(widths=jax.tree.map(lambda leaf: xp.asarray(leaf, bool), region.widths))


def _is_pair(row: Any) -> bool:
    ends = row.tolist() if isinstance(row, np.ndarray) else row
    return (
        isinstance(ends, list | tuple)
        and [end is None or isinstance(end, Real) for end in ends] == [True] * 2
    )


def _as_box(bounds: Any, name: str) -> Box:
    """A `Box`, a tuple of two corners, or either of SciPy's spellings."""
    if isinstance(bounds, Box):
        return bounds
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        return Box(np.asarray(bounds.lb, float), np.asarray(bounds.ub, float))
    rows = list(bounds) if isinstance(bounds, list | tuple) or np.ndim(bounds) else []
    are_pairs = bool(rows) and all(map(_is_pair, rows))
    are_corners = len(rows) == 2
    if are_pairs and are_corners:  # two by two, so only the spelling can tell
        are_pairs = isinstance(bounds, list) and all(isinstance(row, tuple) for row in rows)
        are_corners = isinstance(bounds, tuple) and all(isinstance(row, np.ndarray) for row in rows)
    if are_pairs:
        lower, upper = np.array(
            [[-np.inf if a is None else a, np.inf if b is None else b] for a, b in rows], float
        ).T
        return Box(lower, upper)
    if are_corners:
        return Box(*rows)
    raise InputError(
        f"{name} {bounds!r} can be read in two ways or none: write optim.Box(lower, upper), "
        "or a list with a (low, high) tuple for each coordinate"
    )


def _refuse_integers(box: Box) -> None:
    """An array of integers asks for integer candidates. Python's own whole numbers are just numbers."""
    for leaf in jax.tree.leaves(box):
        if np.ndim(leaf) and not jnp.issubdtype(leaf.dtype, jnp.floating):
            raise InputError(
                f"the bounds are {leaf.dtype} arrays, but every search is continuous: "
                "give floats, and round inside the cost if it needs integers"
            )


def _as_arrays(tree: Any) -> Any:
    """A list of numbers is a vector, not a pytree of scalars."""

    def is_vector(node: Any) -> bool:
        return type(node) in (list, tuple) and len(node) > 0 and all(isinstance(item, Real) for item in node)

    return jax.tree.map(
        lambda node: np.array(node, float) if is_vector(node) else node, tree, is_leaf=is_vector
    )


def _spread(parts: list[Any], xp: Any) -> list[Any]:
    def is_number(tree: Any) -> bool:
        return jax.tree_util.treedef_is_leaf(jax.tree.structure(tree)) and np.ndim(tree) == 0

    def spread(part: Any) -> Any:
        part = jax.tree.broadcast(part, template) if is_number(part) else part
        return jax.tree.map(lambda leaf, like: xp.broadcast_to(leaf, np.shape(like)), part, template)

    template = next((part for part in parts if part is not None and not is_number(part)), parts[0])
    try:
        return [None if part is None else spread(part) for part in parts]
    except (ValueError, TypeError) as error:
        raise InputError(f"the bounds and the start must have one shape: {error}") from error


def _check(region: Region, dtype: Any) -> None:
    lower, upper, low, high, point = (
        np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(part)] or [[]]).astype(float)
        for part in (*region[:4], region.start_lower if region.start is None else region.start)
    )
    limits = jnp.finfo(dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        size = np.maximum(np.abs(low), np.abs(high))
        spacing = np.maximum(size * float(limits.eps), float(limits.tiny))
        problems = {
            "the bounds have no coordinates": np.array([lower.size == 0]),
            "reversed or NaN bounds: lower must not exceed upper": ~(lower <= upper),
            "infinite bounds need a finite start_range": ~np.isfinite(size),
            "start_range is reversed or leaves the bounds": ~(
                (lower <= low) & (low <= high) & (high <= upper)
            ),
            "start lies outside the bounds": ~((lower <= point) & (point <= upper)),
            f"bounds this large overflow {dtype}; give a smaller start_range": size
            > float(limits.max) / HEADROOM,
            f"the bounds lie too close together for {dtype}; shift or scale the problem, or {_DOUBLE}": (
                (lower < upper) & (upper - lower < LEAST_VALUES * spacing)
            ),
        }
    for problem, at_fault in problems.items():
        if at_fault.any():
            raise InputError(f"{problem} (coordinate {at_fault.argmax()})")


def _rounded_inwards(region: Region, dtype: Any) -> Region:
    """Rounding to the nearest value of a narrower type would put a bound outside the user's box."""

    def inwards(bound: np.ndarray, other: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            near = bound.astype(dtype)
            outside = np.where(bound < other, near < bound, (bound > other) & (near > bound))
            return np.where(outside, np.nextafter(near, other.astype(dtype)), near)

    lower, upper = jax.tree.map(inwards, (region.lower, region.upper), (region.upper, region.lower))
    inside = (None if part is None else jax.tree.map(np.clip, part, lower, upper) for part in region[2:5])
    return Region(lower, upper, *inside, region.widths)  # type: ignore[call-arg]
