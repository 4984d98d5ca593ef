"""Fit a ribbon to every patch of a batch, with any optimizer."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lomt_jax import optim
from lomt_jax.detect.patches import Patch
from lomt_jax.detect.shape_costs import ShapeCost, overlap
from lomt_jax.detect.shape_models import BEND, ShapeModel
from lomt_jax.geometry.ribbon import Outline

EVALUATIONS = 420  # the paper's 20 particles, at the start and in each of 20 iterations


@dataclass(frozen=True)
class ShapeProblem:
    """The cost of a particle's position, for `optim.minimize` with a patch as `args`."""

    cost: ShapeCost = overlap
    model: ShapeModel = BEND

    def __call__(self, x: Float[Array, "dimensions"], patch: Patch) -> Float[Array, ""]:
        return self.cost(self.outline(x, patch), patch)

    def outline(self, x: Float[Array, "dimensions"], patch: Patch) -> Outline:
        return self.model.ribbon(x, patch).outline()

    @property
    def start(self) -> Float[np.ndarray, "dimensions"]:
        return np.zeros(len(self.model.is_width), np.float32)

    @property
    def bounds(self) -> optim.Box:
        return optim.Box(self.start - 1, self.start + 1)

    def adapt(self, optimizer: optim.Optimizer) -> optim.Optimizer:
        """Tell PSO-TSA which coordinates are widths."""
        if isinstance(optimizer, optim.pso_tsa) and optimizer.walk is None:
            return replace(optimizer, walk=np.array(self.model.is_width))
        return optimizer


class ShapeFit(NamedTuple):
    polygons: Float[Array, "patches 14 2"]  # in the scene's pixels
    costs: Float[Array, "patches"]
    evaluations: Int[Array, "patches"]


@partial(jax.jit, static_argnames=("cost", "model", "evaluations", "stall"))
def fit_shapes(
    key: PRNGKeyArray,
    patches: Patch,
    optimizer: optim.Optimizer | None,
    cost: ShapeCost = overlap,
    *,
    model: ShapeModel = BEND,
    evaluations: int = EVALUATIONS,
    stall: optim.Stall | None = None,
) -> ShapeFit:
    """Without an optimizer, the result is each patch's starting ribbon.

    All patches share the key, so a result cannot depend on a patch's place in the batch, and the
    random numbers are drawn once for all of them.
    """
    problem = ShapeProblem(cost, model)

    def fit(patch: Patch) -> tuple[Array, Array, Array]:
        x = jax.numpy.asarray(problem.start)
        value, spent = problem(x, patch), jax.numpy.int32(1)
        if optimizer is not None:
            x, value, spent, *_ = optim.minimize(
                problem,
                problem.adapt(optimizer),
                problem.bounds,
                key=key,
                evaluations=evaluations,
                args=patch,
                start=problem.start,
                history=1,
                stall=stall,
            )
        return patch.to_scene(problem.outline(x, patch)), value, spent

    return ShapeFit(*jax.vmap(fit)(patches))
