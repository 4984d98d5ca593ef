"""Bounds as the user gives them, and the flat space that an optimizer sees."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PRNGKeyArray

from lomt_jax.errors import InputError

Vector = Float[Array, "dimensions"]
Positions = Float[Array, "particles dimensions"]
Values = Float[Array, "particles"]


class Box(NamedTuple):
    """Arrays or pytrees of the candidate's shape. A single number stands for every coordinate."""

    lower: Any
    upper: Any


class Space(NamedTuple):
    lower: Vector
    upper: Vector
    start_lower: Vector  # the range of the first generation, which is always finite
    start_upper: Vector
    start: Vector | None

    @property
    def dimensions(self) -> int:
        return len(self.lower)

    @property
    def span(self) -> Vector:
        return self.start_upper - self.start_lower

    def clip(self, x: Positions) -> Positions:
        return jnp.clip(x, self.lower, self.upper)

    def uniform(self, key: PRNGKeyArray, particles: int) -> Positions:
        shares = jax.random.uniform(key, (particles, self.dimensions), self.lower.dtype)
        return self.clip(self.start_lower + self.span * shares)

    def with_start(self, x: Positions) -> Positions:
        return x if self.start is None else x.at[0].set(self.start)

    def sample(self, key: PRNGKeyArray, particles: int) -> Positions:
        """A first generation. Its first row is the starting point, if there is one."""
        return self.with_start(self.uniform(key, particles))


def as_arrays(tree: Any) -> Any:
    """A list of numbers is a vector, not a pytree of scalars."""

    def is_vector(node: Any) -> bool:
        return type(node) in (list, tuple) and len(node) > 0 and all(isinstance(item, Real) for item in node)

    return jax.tree.map(lambda node: np.array(node) if is_vector(node) else node, tree, is_leaf=is_vector)


def _is_number(tree: Any) -> bool:
    return jax.tree_util.treedef_is_leaf(jax.tree.structure(tree)) and np.ndim(tree) == 0


def _spread(box: Box, start_range: Box, start: Any, broadcast: Callable) -> list[Any]:
    """Both boxes' corners and the start, each in the candidate's shape."""
    parts = [*box, *start_range, *([] if start is None else [start])]
    template = next((part for part in parts if not _is_number(part)), parts[0])
    try:
        parts = [jax.tree.broadcast(part, template) if _is_number(part) else part for part in parts]
        return [
            jax.tree.map(lambda leaf, like: broadcast(leaf, np.shape(like)), part, template) for part in parts
        ]
    except (ValueError, TypeError) as error:
        raise InputError(f"the bounds and the start must have one shape: {error}") from error


def check_bounds(box: Box, start_range: Box, start: Any) -> None:
    """Bounds that are traced have no values yet; `flatten` makes NaN of reversed ones instead."""
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((box, start_range, start))):
        return
    lower, upper, low, high, *point = (
        np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(part)] or [[]]).astype(float)
        for part in _spread(box, start_range, start, np.broadcast_to)
    )
    problems = {
        "the bounds have no coordinates": np.array([lower.size == 0]),
        "reversed or NaN bounds: lower must not exceed upper": ~(lower <= upper),
        "infinite bounds need a finite start_range": ~np.isfinite([low, high]).all(0),
        "start_range is reversed or leaves the bounds": ~((lower <= low) & (low <= high) & (high <= upper)),
        "start lies outside the bounds": ~((lower <= point[0]) & (point[0] <= upper))
        if point
        else lower > upper,
    }
    for problem, at_fault in problems.items():
        if at_fault.any():
            raise InputError(f"{problem} (coordinate {at_fault.argmax()})")


def flatten(box: Box, start_range: Box, start: Any) -> tuple[Space, Callable[[Vector], Any]]:
    """The flat space, and the function that turns a row back into a candidate."""
    dtype = jnp.result_type(*jax.tree.leaves(box), 1.0)
    parts = _spread(box, start_range, start, lambda leaf, shape: jnp.full(shape, leaf, dtype))
    lower, upper, low, high, *point = (ravel_pytree(part)[0] for part in parts)
    lower = jnp.where(lower <= upper, lower, jnp.nan)
    return Space(lower, upper, low, high, point[0] if point else None), ravel_pytree(parts[0])[1]
