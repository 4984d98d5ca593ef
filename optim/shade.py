"""L-SHADE (Tanabe and Fukunaga, 2014): DE that remembers its successes, in a shrinking population."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lomt_jax.optim.differential import crossed
from lomt_jax.optim.evaluator import Evaluator, Mask
from lomt_jax.optim.interface import Progress, Sweep, optimizer, require_particles, static
from lomt_jax.optim.particle_swarm import between
from lomt_jax.optim.population import Population, draw_other, random_below, uniform_like
from lomt_jax.optim.space import Positions, Space, Values

PER_DIMENSION = 18  # members at the start
LEAST_MEMBERS = 4
SPREAD = 0.1  # of F and CR around a remembered pair
TERMINAL = -1.0  # a remembered CR that stays at zero for good


class Memory(NamedTuple):
    scales: Float[Array, "pairs"]  # F
    crossovers: Float[Array, "pairs"]  # CR
    oldest: Int[Array, ""]

    def draw(self, key: PRNGKeyArray, like: Values) -> tuple[Values, Values]:
        keys = jax.random.split(key, 3)
        pair = random_below(keys[0], len(like), len(self.scales))
        scale, crossover = self.scales[pair], self.crossovers[pair]
        # A Cauchy draw that is repeated until it is positive, made in one go from its quantile function.
        angle = between(jnp.arctan(-scale / SPREAD), jnp.pi / 2, uniform_like(keys[1], like))
        noise = SPREAD * jax.random.normal(keys[2], like.shape, like.dtype)
        drawn = jnp.where(crossover == TERMINAL, 0, jnp.clip(crossover + noise, 0, 1))
        return jnp.clip(scale + SPREAD * jnp.tan(angle), 0, 1), drawn

    def learn(self, gains: Values, scale: Values, crossover: Values) -> Memory:
        """The oldest pair becomes the Lehmer means of the successful ones, weighted by their gains."""
        weights, learns = gains / gains.max(), gains.max() > 0
        means = [jnp.sum(weights * drawn**2) / jnp.sum(weights * drawn) for drawn in (scale, crossover)]
        ends = (self.crossovers[self.oldest] == TERMINAL) | ~jnp.isfinite(means[1])
        replaced = learns & (jnp.arange(len(self.scales)) == self.oldest)
        return Memory(
            jnp.where(replaced, means[0], self.scales),
            jnp.where(replaced, jnp.where(ends, TERMINAL, means[1]), self.crossovers),
            (self.oldest + learns) % len(self.scales),
        )


class Archive(NamedTuple):
    """Parents that were replaced."""

    x: Positions
    size: Int[Array, ""]

    def adding(self, key: PRNGKeyArray, x: Positions, which: Mask, capacity: Array) -> Archive:
        """Once it is full, each newcomer takes a random one's place."""
        capacity = jnp.clip(capacity, 1, len(self.x))
        place = self.size + jnp.cumsum(which, dtype=jnp.int32) - 1
        place = jnp.where(place < capacity, place, random_below(key, len(x), capacity))
        kept = self.x.at[jnp.where(which, place, len(self.x))].set(x, mode="drop")
        return Archive(kept, jnp.minimum(self.size + which.sum(dtype=jnp.int32), capacity))


class State(NamedTuple):
    space: Space
    members: Population  # best first; the shrinking population is its leading rows
    archive: Archive
    memory: Memory


def _ranked(members: Population) -> Population:
    order = members.values.argsort()
    return Population(members.x[order], members.values[order])


@optimizer
class lshade:
    particles: int | None = static(None)  # at the start; by default 18 for each dimension
    elite: float = 0.11  # p: the share of the population from which a guide is drawn
    archive: float = static(2.6)  # in populations
    pairs: int = static(6)  # H
    boundary: str = static("midpoint")
    sweep: ClassVar[Sweep] = {"elite": (0.05, 0.11, 0.2, 0.35, 0.5)}

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> State:
        size = PER_DIMENSION * space.dimensions if self.particles is None else self.particles
        require_particles("lshade", size, LEAST_MEMBERS)
        members = _ranked(Population.of(space.sample(key, size), evaluate))
        archive = Archive(
            jnp.zeros_like(members.x, shape=(max(round(self.archive * size), 1), space.dimensions)),
            jnp.int32(0),
        )
        halves = jnp.full(self.pairs, 0.5, members.x.dtype)
        return State(space, members, archive, Memory(halves, halves, jnp.int32(0)))

    def step(
        self, key: PRNGKeyArray, state: State, evaluate: Evaluator, progress: Progress
    ) -> tuple[State, dict]:
        (space, members, archive, memory), keys = state, jax.random.split(key, 7)
        x, rows = members.x, len(members.x)
        size = jnp.round(between(rows, LEAST_MEMBERS, progress)).astype(jnp.int32)
        alive = jnp.arange(rows) < size
        own = jnp.minimum(jnp.arange(rows, dtype=jnp.int32), size - 1)
        scale, crossover = memory.draw(keys[0], x[:, 0])
        guide = random_below(keys[1], rows, jnp.clip(jnp.round(self.elite * size).astype(jnp.int32), 2, size))
        head = draw_other(keys[2], [own], size)
        tail = draw_other(keys[3], [own, head], size + archive.size)
        # Fused into the gathers below, these draws would be repeated for every coordinate.
        scale, crossover, guide, head, tail = jax.lax.optimization_barrier(
            (scale, crossover, guide, head, tail)
        )
        behind = jnp.where((tail < size)[:, None], x[tail], archive.x[tail - size])
        mutant = x + scale[:, None] * (x[guide] - x + x[head] - behind)  # current-to-pbest/1
        trial = crossed(keys[4], x, space.confine(keys[5], mutant, x, self.boundary), crossover[:, None])
        trials = Population(trial, evaluate(trial, active=alive))
        better = trials.values < members.values
        gains = jnp.where(better & jnp.isfinite(members.values), members.values - trials.values, 0)
        archive = archive.adding(keys[6], x, better, jnp.round(self.archive * size).astype(jnp.int32))
        members = _ranked(members.replaced(alive & (trials.values <= members.values), trials))
        memory = memory.learn(gains.astype(x.dtype), scale, crossover)
        info = {"members": size, "scale": memory.scales.mean(), "crossover": memory.crossovers.clip(0).mean()}
        return State(space, members, archive, memory), info
