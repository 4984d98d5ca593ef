"""DGHPSO: a swarm that regroups every generation, with a mutualistic local search."""

from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.special import entr
from jaxtyping import Array, Float, PRNGKeyArray

from lomt_jax.optim.evaluator import Evaluator, Mask
from lomt_jax.optim.interface import Progress, Sweep, optimizer, require_particles, static
from lomt_jax.optim.particle_swarm import MAX_SPEED, Swarm, between, falling
from lomt_jax.optim.population import Indices, Population, fitness_of, random_below, uniform_like
from lomt_jax.optim.space import Space

NearRule = Callable[[Float[Array, "particles"], Mask], Mask]


def _mean(values: Float[Array, "particles"], among: Mask) -> Float[Array, ""]:
    return jnp.where(among, values, 0).sum() / jnp.maximum(among.sum(), 1)


def near_by_entropy(distances: Float[Array, "particles"], others: Mask) -> Mask:
    """Eq. 11, on distances scaled to [0, 1]: unscaled, −D log₂ D is negative beyond 1."""
    nearest, farthest = distances.min(where=others, initial=jnp.inf), distances.max(where=others, initial=0)
    scaled = jnp.where(others & (farthest > nearest), (distances - nearest) / (farthest - nearest), 0)
    return scaled < _mean(entr(scaled) / jnp.log(2), others)


def group(population: Population, near: NearRule = near_by_entropy) -> Indices:
    """Each particle's leader (steps 1–4). A leader leads itself."""
    index = jnp.arange(len(population.x), dtype=jnp.int32)
    finite, fitness = jnp.isfinite(population.values), fitness_of(population.values)

    # All distances at once, as one product: a swarm of 300 forms dozens of groups.
    centred = population.x - population.x.mean(0)
    products, squares = centred @ centred.T, jnp.sum(centred**2, 1)

    def form_one_group(leaders: Indices) -> Indices:
        free = leaders < 0
        leader = jnp.where(free, population.values, jnp.inf).argmin().astype(jnp.int32)  # step 1
        others = free & (index != leader)
        gaps = jnp.abs(fitness - fitness[leader])  # Eq. 9
        distances = jnp.sqrt(jnp.maximum(squares + squares[leader] - 2 * products[leader], 0))  # Eq. 10
        joins = others & (gaps < _mean(gaps, others)) & near(distances, others)  # Eq. 8 and step 3
        return jnp.where(joins | (index == leader), leader, leaders)

    # A particle without a finite cost has no rank, and stays by itself.
    return jax.lax.while_loop(
        lambda leaders: (leaders < 0).any(), form_one_group, jnp.where(finite, -1, index)
    )


@optimizer
class dghpso:
    """Defaults are the paper's Table 3. A generation costs 3 × particles, or 1 × without local search."""

    particles: int = static(20)
    inertia: float = 0.6
    final_inertia: float = 0.2
    c1: float = 2.0
    c2: float = 2.0
    bf1: float = 1.0
    bf2: float = 1.0
    local_search: bool = static(True)
    near: NearRule = static(near_by_entropy)
    # The paper states no limit, but its c1 = c2 = 2 comes from a literature that always has one.
    max_speed: float | None = MAX_SPEED
    final_max_speed: float | None = 0.2
    boundary: str = static("reflect")
    sweep: ClassVar[Sweep] = {"inertia": (0.2, 0.4, 0.6, 0.7298, 0.9)}

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Swarm:
        require_particles("dghpso", self.particles, 2)
        return Swarm.at_rest(key, evaluate, space, self.particles)

    def step(
        self, key: PRNGKeyArray, state: Swarm, evaluate: Evaluator, progress: Progress
    ) -> tuple[Swarm, dict]:
        pull_key, search_key = jax.random.split(key)
        leaders = group(state.now, self.near)
        inertia = between(self.inertia, self.final_inertia, progress)
        pull = state.pull(pull_key, state.personal.x[leaders], self.c1, self.c2)
        limit = falling(self.max_speed, self.final_max_speed, progress)
        state = state.move(key, inertia * state.velocity + pull, evaluate, limit, self.boundary)  # Eq. 12
        if self.local_search:
            state = self.mutualism(search_key, state, evaluate, limit)
        return state, {"groups": (leaders == jnp.arange(self.particles)).sum()}

    def mutualism(
        self, key: PRNGKeyArray, state: Swarm, evaluate: Evaluator, limit: Array | float | None
    ) -> Swarm:
        """Its steps keep to the limit too. They grow with the swarm's spread, and would feed on it."""
        # Partners lie a random shift apart, so each particle is i in one pair and j in another.
        shift_key, i_key, j_key = jax.random.split(key, 3)
        shift = 1 + random_below(shift_key, 1, self.particles - 1)
        x, now, best = state.now.x, state.now, state.personal.best
        for draw_key, offset, benefit in ((i_key, shift, self.bf1), (j_key, -shift, self.bf2)):
            mutual = (x + x[(jnp.arange(self.particles) + offset) % self.particles]) / 2  # Eq. 15
            trial = x + state.limited(
                uniform_like(draw_key, x, -1, 1) * (best - mutual * benefit), limit
            )  # Eq. 13 and 14
            now = now.improved_by(
                Population.of(state.space.confine(draw_key, trial, x, self.boundary), evaluate)
            )
        return state._replace(now=now, personal=state.personal.improved_by(now))
