"""Differential evolution, rand/1/bin, with parents drawn evenly or by rank."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.interface import Progress, Sweep, optimizer, require_particles, static
from lomt_jax.optim.population import Population, draw_other, random_below, uniform_like
from lomt_jax.optim.space import Positions, Space, Values


class State(NamedTuple):
    space: Space
    members: Population


def crossed(key: PRNGKeyArray, x: Positions, mutant: Positions, rate: Array | float) -> Positions:
    """Binomial crossover: each coordinate is the mutant's with the chance `rate`, and one for certain."""
    forced_key, key = jax.random.split(key)
    forced = jax.lax.optimization_barrier(random_below(forced_key, *x.shape))
    return jnp.where((uniform_like(key, x) < rate) | (jnp.arange(x.shape[1]) == forced[:, None]), mutant, x)


@optimizer
class de:
    particles: int = static(20)
    scale: float = 0.5  # F
    crossover: float = 0.9  # CR
    boundary: str = static("midpoint")
    sweep: ClassVar[Sweep] = {"scale": (0.3, 0.4, 0.5, 0.7, 0.9)}

    def parent_weights(self, values: Values) -> Int[Array, "particles"] | None:
        """The odds of being the base or the head of the difference; None for even ones."""
        return None

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> State:
        require_particles(type(self).__name__, self.particles, 4)
        return State(space, Population.of(space.sample(key, self.particles), evaluate))

    def step(
        self, key: PRNGKeyArray, state: State, evaluate: Evaluator, progress: Progress
    ) -> tuple[State, dict]:
        (space, members), size, keys = state, self.particles, jax.random.split(key, 5)
        x, own, weights = members.x, jnp.arange(size, dtype=jnp.int32), self.parent_weights(members.values)
        base = draw_other(keys[0], [own], size, weights)
        head = draw_other(keys[1], [own, base], size, weights)
        tail = draw_other(keys[2], [own, base, head], size)
        # Fused into the gathers below, these draws would be repeated for every coordinate.
        base, head, tail = jax.lax.optimization_barrier((base, head, tail))
        mutant = space.confine(keys[3], x[base] + self.scale * (x[head] - x[tail]), x, self.boundary)
        trials = Population.of(crossed(keys[4], x, mutant, self.crossover), evaluate)
        return State(space, members.replaced(trials.values <= members.values, trials)), {}


@optimizer
class rank_de(de):
    """DE whose base and difference head are drawn with weights from N, for the best, down to 1."""

    def parent_weights(self, values: Values) -> Int[Array, "particles"]:
        return (self.particles - values.argsort().argsort()).astype(jnp.int32)
