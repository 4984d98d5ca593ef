"""CLPSO (Liang, Qin, Suganthan and Baskar, 2006): each coordinate learns from an exemplar of its own."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.interface import Progress, Sweep, optimizer, require_particles, static
from lomt_jax.optim.particle_swarm import MAX_SPEED, Swarm, between
from lomt_jax.optim.population import draw_other, random_below, uniform_like
from lomt_jax.optim.space import Space

Exemplars = Int[Array, "particles dimensions"]
STEEPNESS = 10  # of the learning probabilities over the particles


class Learners(NamedTuple):
    swarm: Swarm
    exemplars: Exemplars
    failures: Int[Array, "particles"]


@optimizer
class clpso:
    particles: int = static(20)
    inertia: float = 0.9
    final_inertia: float = 0.4
    c: float = 1.49445
    refresh: float = 7.0  # failures after which a particle chooses its exemplars again
    least_learning: float = 0.05
    most_learning: float = 0.5
    max_speed: float | None = MAX_SPEED
    boundary: str = static("reflect")
    sweep: ClassVar[Sweep] = {"inertia": (0.3, 0.45, 0.6, 0.75, 0.9)}

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Learners:
        require_particles("clpso", self.particles, 3)
        sample_key, key = jax.random.split(key)
        swarm = Swarm.at_rest(sample_key, evaluate, space, self.particles)
        return Learners(swarm, self.choose_exemplars(key, swarm), jnp.zeros(self.particles, jnp.int32))

    def step(
        self, key: PRNGKeyArray, state: Learners, evaluate: Evaluator, progress: Progress
    ) -> tuple[Learners, dict]:
        swarm, (choice_key, pull_key) = state.swarm, jax.random.split(key)
        renewed = state.failures >= self.refresh
        exemplars = jnp.where(renewed[:, None], self.choose_exemplars(choice_key, swarm), state.exemplars)
        guide, x = jnp.take_along_axis(swarm.personal.x, exemplars, 0), swarm.now.x
        inertia = between(self.inertia, self.final_inertia, progress)
        velocity = inertia * swarm.velocity + self.c * uniform_like(pull_key, x) * (guide - x)
        moved = swarm.move(key, velocity, evaluate, self.max_speed, self.boundary)
        improved = moved.personal.values < swarm.personal.values
        failures = jnp.where(improved, 0, jnp.where(renewed, 0, state.failures) + 1)
        return Learners(moved, exemplars, failures), {"renewed": renewed.sum()}

    def choose_exemplars(self, key: PRNGKeyArray, swarm: Swarm) -> Exemplars:
        """Itself, or with its learning probability the better of two others; at least one is another."""
        (size, dimensions), values, keys = (
            swarm.velocity.shape,
            swarm.personal.values,
            jax.random.split(key, 4),
        )
        own = jnp.repeat(jnp.arange(size, dtype=jnp.int32), dimensions)
        first = draw_other(keys[0], [own], size)
        second = draw_other(keys[1], [own, first], size)
        winners = jnp.where(values[first] < values[second], first, second).reshape(size, dimensions)
        rise = jnp.asarray(np.expm1(np.linspace(0, STEEPNESS, size)) / np.expm1(STEEPNESS), jnp.float32)
        learns = uniform_like(keys[2], swarm.velocity) < between(
            self.least_learning, self.most_learning, rise[:, None]
        )  # type: ignore[arg-type]
        forced = ~learns.any(1, keepdims=True) & (
            jnp.arange(dimensions) == random_below(keys[3], size, dimensions)[:, None]
        )
        return jnp.where(learns | forced, winners, own.reshape(size, dimensions))
