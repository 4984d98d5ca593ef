"""Fit a ribbon to every patch of a batch, with any optimizer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lomt_jax import devices, optim
from lomt_jax.detect.patches import Patch, SmoothPatch
from lomt_jax.detect.shape_costs import ShapeCost, exact_overlap, overlap
from lomt_jax.detect.shape_models import Bend, ShapeModel
from lomt_jax.geometry.ribbon import VERTICES
from lomt_jax.geometry.types import Outline
from lomt_jax.optim import implicit
from lomt_jax.optim.compiling import Exact, exact_jit

EVALUATIONS = 420  # the paper's 20 particles, at the start and in each of 20 iterations
SWARM = optim.pso(inertia=0.5)
BEND = Bend()
PATCHES_ON_ACCELERATOR = 256


@dataclass(frozen=True)
class ShapeProblem:
    """The cost of a particle's position, for `optim.minimize` with a patch as `args`."""

    cost: ShapeCost = overlap
    model: ShapeModel = BEND

    def __call__(self, x: Float[Array, "dimensions"], patch: Patch) -> Float[Array, ""]:
        return self.cost(self.outline(x, patch), patch)

    def outline(self, x: Float[Array, "dimensions"], patch: Patch) -> Outline:
        return self.model.at(x).ribbon(patch).outline()

    @property
    def start(self) -> Float[np.ndarray, "dimensions"]:
        return np.zeros(len(self.model.is_width), np.float32)

    @property
    def bounds(self) -> optim.Box:
        return optim.Box(self.start - 1, self.start + 1)

    def search(self, optimizer: optim.Optimizer, patch: Patch, **options: Any) -> optim.Result:
        """`options` are `minimize`'s."""
        where: dict[str, Any] = {"start": self.start, "widths": self.model.is_width}
        return optim.minimize(self, optimizer, self.bounds, args=patch, **where, **options)


class ShapeFit(NamedTuple):
    polygons: Float[Array, "patches 14 2"]  # in the scene's pixels
    costs: Float[Array, "patches"]
    evaluations: Int[Array, "patches"]


class Settings(NamedTuple):
    problem: ShapeProblem = ShapeProblem()
    evaluations: int = EVALUATIONS
    stall: optim.Stall | None = None
    settle: bool = False


def fit_shapes(
    key: PRNGKeyArray,
    patches: Patch,
    optimizer: optim.Optimizer | None,
    cost: ShapeCost = overlap,
    *,
    model: ShapeModel = BEND,
    evaluations: int = EVALUATIONS,
    stall: optim.Stall | None = None,
    settle: bool = False,
) -> ShapeFit:
    """Without an optimizer, the result is each patch's starting ribbon.

    All patches share the key, so a result cannot depend on a patch's place in the batch, and the
    random numbers are drawn once for all of them.

    Costs and polygons are differentiable in the patches, through the optimum and not the search.
    With `settle`, Newton's method takes the result to that optimum, so that it moves as its gradient says.
    """
    return _fit_shapes(
        key, patches, optimizer, settings=Settings(ShapeProblem(cost, model), evaluations, stall, settle)
    )


@exact_jit
def _fit_shapes(
    key: PRNGKeyArray, patches: Patch, optimizer: optim.Optimizer | None, *, settings: Settings
) -> ShapeFit:
    problem, evaluations, stall, settle = settings
    smooth = replace(problem, cost=overlap) if problem.cost is exact_overlap else problem

    def fit(patch: Patch) -> ShapeFit:
        fixed = jax.lax.stop_gradient(patch)
        # Made from the patch, since JAX mishandles a custom derivative whose result `vmap` does not batch.
        x, spent = problem.start + 0 * fixed.curved, jnp.int32(1)
        if optimizer is not None:
            found = problem.search(
                jax.lax.stop_gradient(optimizer),
                fixed,
                key=key,
                evaluations=evaluations,
                history=1,
                stall=stall,
            )
            x, spent = found.x, found.evaluations
        x = x.astype(jnp.result_type(patch.table))
        if settle:
            x = implicit.settle(smooth, problem.bounds, x, SmoothPatch(*fixed))
        # At an optimum the cost does not change with x, so its gradient needs no more than a fixed x.
        value = problem(x, SmoothPatch(*patch) if settle else patch)
        x = implicit.following(smooth, problem.bounds, x, SmoothPatch(*patch), is_settled=settle)
        return ShapeFit(patch.to_scene(problem.outline(x, patch)), value, spent)

    return jax.vmap(fit)(patches)


def _fit_rows(shared: Exact, patches: Patch) -> tuple:
    seed, optimizer = shared.tree
    return tuple(_fit_shapes(jax.random.key(seed), patches, optimizer, settings=shared.static))  # type: ignore[arg-type]


def fit_stream(
    patches: Iterable[Patch],
    optimizer: optim.Optimizer | None,
    settings: Settings,
    seed: int = 0,
    at_once: int = 16,
) -> ShapeFit:
    """`fit_shapes` for any number of single patches, on every device, while the host makes the next ones."""
    fitter = devices.row_map(_fit_rows, PATCHES_ON_ACCELERATOR if devices.has_accelerator() else at_once)
    fit = fitter.stream(Exact(devices.shared((np.uint32(seed), optimizer)), settings), patches)
    nothing: Any = np.zeros(0)
    return ShapeFit(nothing.reshape(0, VERTICES, 2), nothing, nothing) if fit is None else ShapeFit(*fit)
