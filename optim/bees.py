"""Artificial bee colonies. `particles` is the number of food sources."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.interface import Progress, Sweep, optimizer, require_particles, static
from lomt_jax.optim.population import Indices, Population, draw_other, fitness_of, random_below, uniform_like
from lomt_jax.optim.space import Positions, Space

CHAOS_ITERATIONS = 20  # enough for the sine map to forget where it began


class Colony(NamedTuple):
    space: Space
    sources: Population
    failures: Int[Array, "particles"]

    def forage(
        self, key: PRNGKeyArray, at: Indices, moved: Positions, boundary: str, coordinates: int = 1
    ) -> Positions:
        """The sources `at`, with a few random coordinates taken from `moved`."""
        dimensions = self.space.dimensions
        first_key, *keys = jax.random.split(key, min(coordinates, dimensions))
        chosen = [random_below(first_key, len(at), dimensions)]
        for draw_key in keys:
            chosen.append(draw_other(draw_key, chosen, dimensions))
        changes = (jnp.stack(chosen)[..., None] == jnp.arange(dimensions)).any(0)
        return self.space.confine(
            key, jnp.where(changes, moved, self.sources.x[at]), self.sources.x[at], boundary
        )

    def keep_better(self, trials: Population, attempts: Int[Array, "particles"] | int = 1) -> Colony:
        failures = jnp.where(trials.values < self.sources.values, 0, self.failures + attempts)
        return Colony(self.space, self.sources.improved_by(trials), failures.astype(jnp.int32))


def _partners(key: PRNGKeyArray, colony: Colony) -> tuple[Indices, Positions, Positions, Positions]:
    """Every source's index, two other distinct sources, and φ in [−1, 1]."""
    x, keys = colony.sources.x, jax.random.split(key, 3)
    own = jnp.arange(len(x), dtype=jnp.int32)
    first = draw_other(keys[0], [own], len(x))
    return own, x[first], x[draw_other(keys[1], [own, first], len(x))], uniform_like(keys[2], x, -1, 1)


def _chance(key: PRNGKeyArray, rows: int, probability: float) -> Bool[Array, "particles"]:
    return jax.random.uniform(key, (rows,)) < probability


def _chaotic_opposed_start(self: mabc | iabc, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Colony:
    """The better half of points from the sine map and their mirror images."""
    require_particles(type(self).__name__, particles := self.particles, 3)
    shares = jax.random.uniform(key, (particles, space.dimensions), space.lower.dtype)
    shares = jax.lax.fori_loop(0, CHAOS_ITERATIONS, lambda _, c: jnp.abs(jnp.sin(jnp.pi * c)), shares)
    x = space.with_start(space.clip(space.start_lower + space.span * jnp.concatenate([shares, 1 - shares])))
    values = evaluate(x)
    kept = values.argsort()[:particles]
    return Colony(space, Population(x[kept], values[kept]), jnp.zeros(particles, jnp.int32))


@optimizer
class abc:
    """Employed bees, onlookers and one scout: a cycle costs 2 × particles + 1."""

    particles: int = static(20)
    limit: float = 1.0  # failures before a source is abandoned, in units of particles × dimensions
    boundary: str = static("reflect")
    sweep: ClassVar[Sweep] = {"limit": (0.01, 0.03, 0.1, 0.3, 1.0)}

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Colony:
        require_particles("abc", self.particles, 2)
        sources = Population.of(space.sample(key, self.particles), evaluate)
        return Colony(space, sources, jnp.zeros(self.particles, jnp.int32))

    def step(
        self, key: PRNGKeyArray, state: Colony, evaluate: Evaluator, progress: Progress
    ) -> tuple[Colony, dict]:
        keys, own = jax.random.split(key, 4), jnp.arange(self.particles, dtype=jnp.int32)
        state = state.keep_better(self.visit(keys[0], state, own, evaluate))

        values = state.sources.values
        fitness = fitness_of(values) + jnp.finfo(values.dtype).tiny
        picked = jax.random.choice(keys[1], own, own.shape, p=fitness / fitness.max())
        trials = self.visit(keys[2], state, picked, evaluate)
        offers = jnp.where(picked == own[:, None], trials.values, jnp.inf)  # source × onlooker
        state = state.keep_better(
            Population(trials.x[offers.argmin(1)], offers.min(1)), (picked == own[:, None]).sum(1)
        )

        scout = Population.of(state.space.uniform(keys[3], 1), evaluate)
        exhausted = state.failures > self.limit * self.particles * state.space.dimensions
        abandoned = exhausted & (own == state.failures.argmax())
        colony = Colony(
            state.space, state.sources.replaced(abandoned, scout), jnp.where(abandoned, 0, state.failures)
        )
        return colony, {"scouted": abandoned.any()}

    def visit(self, key: PRNGKeyArray, colony: Colony, at: Indices, evaluate: Evaluator) -> Population:
        x, keys = colony.sources.x, jax.random.split(key, 3)
        other = x[draw_other(keys[0], [at], self.particles)]
        moved = x[at] + uniform_like(keys[1], x, -1, 1) * (x[at] - other)
        return Population.of(colony.forage(keys[2], at, moved, self.boundary), evaluate)


@optimizer
class mabc:
    """Moves around the best source. A failed move may be followed by ABC's, in the next generation."""

    particles: int = static(20)
    fallback: float = 0.7
    boundary: str = static("reflect")
    sweep: ClassVar[Sweep] = {"fallback": (0.1, 0.3, 0.5, 0.7, 0.9)}

    init = _chaotic_opposed_start

    def step(
        self, key: PRNGKeyArray, state: Colony, evaluate: Evaluator, progress: Progress
    ) -> tuple[Colony, dict]:
        x, keys = state.sources.x, jax.random.split(key, 3)
        own, first, second, phi = _partners(keys[0], state)
        falls_back = (state.failures > 0) & _chance(keys[1], self.particles, self.fallback)
        moved = jnp.where(
            falls_back[:, None], x + phi * (x - first), state.sources.best + phi * (first - second)
        )
        state = state.keep_better(Population.of(state.forage(keys[2], own, moved, self.boundary), evaluate))
        return state._replace(failures=jnp.where(falls_back, 0, state.failures)), {}


@optimizer
class iabc:
    """Moves around the best source, or else around a random one, on a few coordinates."""

    particles: int = static(20)
    greed: float = 0.25
    coordinates: int = static(2)  # M
    boundary: str = static("reflect")
    sweep: ClassVar[Sweep] = {"greed": (0.1, 0.25, 0.5, 0.75, 1.0)}

    init = _chaotic_opposed_start

    def step(
        self, key: PRNGKeyArray, state: Colony, evaluate: Evaluator, progress: Progress
    ) -> tuple[Colony, dict]:
        x, keys = state.sources.x, jax.random.split(key, 3)
        own, first, second, phi = _partners(keys[0], state)
        greedy = _chance(keys[1], self.particles, self.greed)[:, None]
        moved = jnp.where(greedy, state.sources.best + phi * (x - first), first + phi * (x - second))
        trials = Population.of(state.forage(keys[2], own, moved, self.boundary, self.coordinates), evaluate)
        return state.keep_better(trials), {}
