"""CMA-ES, after Hansen's tutorial of 2016, whose equations are named here. It restarts once it converges.

Samples come from the covariance's Cholesky factor, not its eigenvectors (Krause, Arbonès and Igel, 2016):
the distribution is the same, at a fraction of the work.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.interface import Progress, Sweep, optimizer, require_particles, static
from lomt_jax.optim.population import computed_once
from lomt_jax.optim.space import Positions, Space, Values, Vector

Scalar = Float[Array, ""]
Matrix = Float[Array, "dimensions dimensions"]
SMALLEST_GAIN = 1e-11  # in the cost, and in the step as a share of the first
LARGEST_STEP = 1e6


class Rates(NamedTuple):
    """The tutorial's Table 1."""

    weights: Float[np.ndarray, "particles"]  # by rank; those of the worse half are negative
    mass: float  # μ_eff
    step_path: float  # c_σ
    damping: float  # d_σ
    path: float  # c_c
    rank_one: float  # c_1
    rank_mu: float  # c_μ

    @classmethod
    def of(cls, size: int, n: int) -> Rates:
        raw = np.log((size + 1) / 2) - np.log(np.arange(1, size + 1))  # Eq. 49
        good, bad = raw[: size // 2], raw[size // 2 :]
        mass, bad_mass = (float(w.sum() ** 2 / np.sum(w**2)) for w in (good, bad))
        rank_one = 2 / ((n + 1.3) ** 2 + mass)  # Eq. 57
        rank_mu = min(1 - rank_one, 2 * (0.25 + mass - 2 + 1 / mass) / ((n + 2) ** 2 + mass))  # Eq. 58
        limits = (
            1 + rank_one / rank_mu,
            1 + 2 * bad_mass / (mass + 2),
            (1 - rank_one - rank_mu) / (n * rank_mu),
        )
        weights = np.r_[good / good.sum(), min(limits) * bad / -bad.sum()]  # Eq. 50–53
        step_path = (mass + 2) / (n + mass + 5)  # Eq. 55
        damping = 1 + 2 * max(0, ((mass - 1) / (n + 1)) ** 0.5 - 1) + step_path
        return cls(
            weights, mass, step_path, damping, (4 + mass / n) / (n + 4 + 2 * mass / n), rank_one, rank_mu
        )


class Distribution(NamedTuple):
    """Its unit along each coordinate is a quarter of the starting range."""

    mean: Vector
    step: Scalar  # σ
    covariance: Matrix
    factor: Matrix
    step_path: Vector  # p_σ
    path: Vector  # p_c
    age: Int[Array, ""]  # in generations since the restart
    best: Scalar  # since then
    stalled: Int[Array, ""]  # generations in which that has not improved


class State(NamedTuple):
    space: Space
    now: Distribution
    restarts: Int[Array, ""]


def _mirrored(x: Positions, space: Space) -> Positions:
    """The search knows no bounds. It sees the box reflected in its walls, over and over."""
    size, edge = space.upper - space.lower, space.clip(x)
    beyond = jnp.abs(x - edge)
    folded = jnp.abs(beyond - 2 * size * jnp.round(beyond / (2 * size)))
    return space.clip(edge - jnp.sign(x - edge) * jnp.where(jnp.isfinite(folded), folded, beyond))


def _ranks(values: Values) -> Int[Array, "particles"]:
    """By counting, since XLA's sort is slow on a CPU."""
    earlier = np.tri(len(values), k=-1, dtype=bool)
    return ((values < values[:, None]) | ((values == values[:, None]) & earlier)).sum(1)


@optimizer
class cma_es:
    particles: int | None = static(None)  # λ; by default 4 + ⌊3 ln D⌋
    std_init: float = 1.0  # the first σ, in quarters of the starting range
    sweep: ClassVar[Sweep] = {"std_init": (0.125, 0.25, 0.5, 1.0, 2.0)}

    def size(self, space: Space) -> int:
        return 4 + int(3 * np.log(space.dimensions)) if self.particles is None else self.particles

    def around(self, mean: Vector, like: Scalar) -> Distribution:
        identity, rest, zero = jnp.eye(len(mean), dtype=mean.dtype), jnp.zeros_like(mean), jnp.int32(0)
        step, best = jnp.asarray(self.std_init, mean.dtype), jnp.full_like(like, jnp.inf)
        return Distribution(mean, step, identity, identity, rest, rest, zero, best, zero)

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> State:
        require_particles("cma_es", self.size(space), 4)
        mean = space.sample(key, 1)
        return State(space, self.around(mean[0], evaluate(mean)[0]), jnp.int32(0))

    def step(
        self, key: PRNGKeyArray, state: State, evaluate: Evaluator, progress: Progress
    ) -> tuple[State, dict]:
        (space, old, restarts), (sample_key, restart_key) = state, jax.random.split(key)
        # Drawn flat, since short rows leave the processor's vectors half empty.
        draws = jax.random.normal(sample_key, (self.size(space) * space.dimensions,), old.mean.dtype)
        z = computed_once(draws).reshape(-1, space.dimensions)  # Eq. 38
        y = z @ old.factor.T  # Eq. 39
        values = evaluate(_mirrored(old.mean + old.step * space.span / 4 * y, space))  # Eq. 40
        new = _updated(old, z, y, values, space.span / 4)
        ends = self.has_converged(new, values)
        fresh = self.around(space.uniform(restart_key, 1)[0], new.best)
        new = jax.tree.map(lambda first, later: jnp.where(ends, first, later), fresh, new)
        return State(space, new, restarts + ends), {"step size": new.step, "restarts": restarts + ends}

    def has_converged(self, now: Distribution, values: Values) -> Bool[Array, ""]:
        """The tutorial's B.3: no gain, no step, no precision left, or long stagnation."""
        (size,), n, precision = values.shape, len(now.mean), jnp.finfo(now.mean.dtype).eps
        axes = jnp.diagonal(now.factor)
        is_flat = ~(jnp.ptp(values) > SMALLEST_GAIN + 4 * precision * jnp.abs(now.best))
        reach = now.step * axes.max() / self.std_init
        is_sound = (axes.min() ** 2 > 4 * precision * axes.max() ** 2) & (reach < LARGEST_STEP)  # not if NaN
        is_still = reach < max(SMALLEST_GAIN, float(precision) / 4)
        patience = jnp.where(is_flat, 10 + 30 * n // size, int(100 + 100 * n**1.5 / size))
        return ~is_sound | is_still | (now.stalled > patience)


def _updated(old: Distribution, z: Positions, y: Positions, values: Values, unit: Vector) -> Distribution:
    n, rates = z.shape[1], Rates.of(*z.shape)
    weights = jnp.asarray(rates.weights, z.dtype)[_ranks(values)]
    mean_z, mean_y = (jnp.sum(weights.clip(0)[:, None] * rows, 0) for rows in (z, y))  # Eq. 41

    def accumulated(path: Vector, rate: float, move: Vector) -> Vector:
        return (1 - rate) * path + (rate * (2 - rate) * rates.mass) ** 0.5 * move

    step_path = accumulated(old.step_path, rates.step_path, mean_z)  # Eq. 43
    length = jnp.linalg.norm(step_path) / (
        n**0.5 * (1 - 1 / (4 * n) + 1 / (21 * n**2))
    )  # over a random one's
    step = old.step * jnp.exp(jnp.minimum(rates.step_path / rates.damping * (length - 1), 1))  # Eq. 44
    warm_up = 1 - jnp.exp(2 * float(np.log1p(-rates.step_path)) * (old.age + 1).astype(z.dtype))
    is_steady = length < (1.4 + 2 / (n + 1)) * jnp.sqrt(warm_up)  # h_σ
    path = accumulated(old.path, rates.path, is_steady * mean_y)  # Eq. 45
    scaled = jnp.where(weights < 0, weights * n / jnp.sum(z**2, 1), weights)  # Eq. 46
    kept = 1 - rates.rank_one - rates.rank_mu * float(rates.weights.sum())
    covariance = (
        (kept + ~is_steady * jnp.asarray(rates.rank_one * rates.path * (2 - rates.path), z.dtype))
        * old.covariance
        + rates.rank_one * path[:, None] * path
        + rates.rank_mu * (scaled * y.T) @ y
    )  # Eq. 47
    factor = jax.lax.linalg.cholesky(covariance, symmetrize_input=False)
    stalled = jnp.where(values.min() < old.best - SMALLEST_GAIN, 0, old.stalled + 1)
    mean, best = old.mean + old.step * unit * mean_y, jnp.minimum(old.best, values.min())  # Eq. 42
    return Distribution(mean, step, covariance, factor, step_path, path, old.age + 1, best, stalled)
