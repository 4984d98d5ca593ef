"""Differential evolution, rand/1/bin, with parents drawn evenly or by rank."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.interface import Progress, optimizer, require_particles, static
from lomt_jax.optim.population import Population, draw_other, random_below, uniform_like
from lomt_jax.optim.space import Space, Values


class State(NamedTuple):
    space: Space
    members: Population


@optimizer
class de:
    particles: int = static(20)
    scale: float = 0.5  # F
    crossover: float = 0.9  # CR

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
        forced = random_below(keys[3], size, space.dimensions)
        # Fused into the gathers below, these draws would be repeated for every coordinate.
        base, head, tail, forced = jax.lax.optimization_barrier((base, head, tail, forced))
        mutant = x[base] + self.scale * (x[head] - x[tail])
        inside = space.clip(mutant)
        mutant = jnp.where(inside == mutant, mutant, (inside + x) / 2)  # halfway to the bound it crossed
        crosses = (uniform_like(keys[4], x) < self.crossover) | (
            jnp.arange(space.dimensions) == forced[:, None]
        )
        trials = Population.of(jnp.where(crosses, mutant, x), evaluate)
        return State(space, members.replaced(trials.values <= members.values, trials)), {}


@optimizer
class rank_de(de):
    """DE whose base and difference head are drawn with weight N − rank."""

    def parent_weights(self, values: Values) -> Int[Array, "particles"]:
        return (self.particles - 1 - values.argsort().argsort()).astype(jnp.int32)
