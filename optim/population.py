"""Pieces that most optimizers share, and random search, which needs nothing else."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.interface import Progress, optimizer, require_particles, static
from lomt_jax.optim.space import Positions, Space, Values, Vector

Indices = Int[Array, "particles"]


class Population(NamedTuple):
    x: Positions
    values: Values

    @classmethod
    def of(cls, x: Positions, evaluate: Evaluator) -> Population:
        return cls(x, evaluate(x))

    @property
    def best(self) -> Vector:
        return self.x[self.values.argmin()]

    def replaced(self, where: Bool[Array, "particles"], other: Population) -> Population:
        return Population(
            jnp.where(where[:, None], other.x, self.x), jnp.where(where, other.values, self.values)
        )

    def improved_by(self, trials: Population) -> Population:
        """Row by row, the better of the two."""
        return self.replaced(trials.values < self.values, trials)


def fitness_of(values: Values) -> Values:
    """Positive, and higher for a lower cost: DGHPSO's Eq. 19, and the bee colony's rule below zero."""
    return jnp.where(values >= 0, 1 / (1 + values), 1 - values)


def computed_once(x: Array) -> Array:
    """Left alone, XLA repeats cheap arithmetic for each of its uses."""
    return jax.lax.optimization_barrier(x)


def uniform_like(key: PRNGKeyArray, x: Array, low: float = 0, high: float = 1) -> Array:
    return jax.random.uniform(key, x.shape, x.dtype, low, high)


def two_uniforms_like(key: PRNGKeyArray, x: Array) -> tuple[Array, Array]:
    """Two draws of 16 bits for each coordinate, at a quarter of the price of one whole draw.

    This is tabulation hashing: a random word for the row and one for the column, scrambled together.
    """
    rows, columns = (
        computed_once(jax.random.bits(k, (n,), jnp.uint32)) for k, n in zip(jax.random.split(key), x.shape)
    )
    bits = (rows[:, None] ^ columns) * np.uint32(0x9E3779B1)
    bits ^= bits >> 16
    first, second = (
        (half.astype(jnp.int32) * 2.0**-16).astype(x.dtype) for half in (bits >> 16, bits & 0xFFFF)
    )
    return first, second


def random_below(key: PRNGKeyArray, rows: int, limit: Array | int) -> Indices:
    return jnp.minimum((jax.random.uniform(key, (rows,), jnp.float32) * limit).astype(jnp.int32), limit - 1)


def draw_other(
    key: PRNGKeyArray, taken: list[Indices], size: Array | int, weights: Int[Array, "size"] | None = None
) -> Indices:
    """For each row, an index below `size` that differs from its `taken` ones, without rejection.

    Indices lie side by side as intervals as long as their weights. The draw is made on the total
    less the taken intervals, and then steps over each of those.
    """
    ascending: list[Indices] = []
    for index in taken:  # an insertion sort, since XLA's own sort is slow on a CPU
        for place, other in enumerate(ascending):
            ascending[place], index = jnp.minimum(other, index), jnp.maximum(other, index)
        ascending.append(index)
    if weights is None:
        draw = random_below(key, len(taken[0]), size - len(taken))
        for index in ascending:
            draw += draw >= index
        return draw
    ends = jnp.cumsum(weights)
    draw = random_below(key, len(taken[0]), ends[-1] - sum(weights[index] for index in taken))
    for index in ascending:
        draw += jnp.where(draw >= ends[index] - weights[index], weights[index], 0)
    return jnp.searchsorted(ends, draw, side="right").astype(jnp.int32)


@optimizer
class random_search:
    """Independent draws from the starting range: the control that any optimizer should beat."""

    particles: int = static(20)

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Space:
        require_particles("random_search", self.particles, 1)
        evaluate(space.sample(key, self.particles))
        return space

    def step(
        self, key: PRNGKeyArray, state: Space, evaluate: Evaluator, progress: Progress
    ) -> tuple[Space, dict]:
        evaluate(state.uniform(key, self.particles))
        return state, {}
