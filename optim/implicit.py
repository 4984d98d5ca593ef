"""Gradients through an optimum, whatever found it: the implicit function theorem within a box."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lomt_jax.optim.bounds import Box
from lomt_jax.optim.space import Vector

Cost = Callable[[Vector, Any], Float[Array, ""]]

NEWTON_STEPS = 30
STEP_SHARES = np.array([1, 0.5, 0.2, 0.05, 0.01, 0], np.float32)  # of Newton's, all tried at once
LEAST_CURVATURE = 1e-5  # as a share of the greatest: along a flatter direction, the optimum is not unique


def _inverse_curvature(cost: Cost, bounds: Box, x: Vector, args: Any) -> tuple[Vector, Float[Array, "d d"]]:
    """The slope, and the inverse of the Hessian over the coordinates that no bound holds."""
    curvature, slope = jax.jacfwd(lambda x: (jax.grad(cost)(x, args),) * 2, has_aux=True)(x)
    free = ~(((x <= bounds.lower) & (slope > 0)) | ((x >= bounds.upper) & (slope < 0)))
    sizes, axes = jnp.linalg.eigh(curvature * free * free[:, None])
    sizes = jnp.abs(sizes)  # away from the optimum, this still leads downhill
    axes = axes * free[:, None]
    floor = LEAST_CURVATURE * sizes.max() + jnp.finfo(x.dtype).tiny
    return slope, jnp.matmul(axes / jnp.maximum(sizes, floor), axes.T, precision="highest")


def settle(cost: Cost, bounds: Box, x: Vector, args: Any) -> Vector:
    """The local optimum near `x`, by projected Newton steps."""

    def step(_: Array, x: Vector) -> Vector:
        slope, inverse = _inverse_curvature(cost, bounds, x, args)
        move = jnp.nan_to_num((inverse * slope).sum(1))
        move /= jnp.maximum(jnp.max(jnp.abs(move) / (bounds.upper - bounds.lower)), 1)
        trials = jnp.clip(x - STEP_SHARES[:, None] * move, bounds.lower, bounds.upper)
        values = jax.vmap(cost, (0, None))(trials, args)
        # The last steps gain less than the cost's rounding, so the longest that does no harm is taken.
        return trials[jnp.argmax(values <= jnp.nanmin(values) + 4 * jnp.finfo(x.dtype).eps)]

    return jax.lax.fori_loop(0, NEWTON_STEPS, step, x)


def following(cost: Cost, bounds: Box, x: Vector, args: Any, is_settled: bool = False) -> Vector:
    """`x` itself, with the derivative in `args` of the optimum near it.

    That is NaN for a cost without a slope: zero would pass for an answer.
    """

    @jax.custom_jvp
    def optimum(x: Vector, args: Any) -> Vector:
        return x

    @optimum.defjvp
    def _(primals: tuple, tangents: tuple) -> tuple[Vector, Vector]:
        x, args = primals
        at = x if is_settled else settle(cost, bounds, x, args)
        slope, inverse = _inverse_curvature(cost, bounds, at, args)
        # Such a cost's `change` does not depend on the tangents, so the NaN must hang on them directly.
        moved = sum(t.sum() for t in jax.tree.leaves(tangents[1]) if t.dtype != jax.dtypes.float0)
        change = jax.jvp(lambda args: jax.grad(cost)(at, args), (args,), (tangents[1],))[1]
        return x, jnp.where((slope != 0).any(), 0, jnp.nan) * moved - (inverse * change).sum(1)

    return optimum(x, args)
