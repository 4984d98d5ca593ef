"""Particle swarms: the usual one, LOMT's PSO-TSA, and the quantum-behaved one."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray, PyTree

from lomt_jax.errors import InputError
from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.interface import Progress, optimizer, require_particles, static
from lomt_jax.optim.population import Population, two_uniforms_like, uniform_like
from lomt_jax.optim.space import Positions, Space


class Swarm(NamedTuple):
    space: Space
    now: Population
    velocity: Positions
    personal: Population  # each particle's best

    @classmethod
    def at_rest(cls, key: PRNGKeyArray, evaluate: Evaluator, space: Space, particles: int) -> "Swarm":
        first = Population.of(space.sample(key, particles), evaluate)
        return cls(space, first, jnp.zeros_like(first.x), first)

    @property
    def momentum(self) -> Positions:
        """The velocity, less what ran into a bound."""
        inside = (self.now.x > self.space.lower) & (self.now.x < self.space.upper)
        return jnp.where(inside, self.velocity, 0)

    def pull(self, key: PRNGKeyArray, guide: Positions, c1: float, c2: float) -> Positions:
        """The acceleration towards each particle's guide and towards the swarm's best."""
        x = self.now.x
        r1, r2 = two_uniforms_like(key, x)
        return c1 * r1 * (guide - x) + c2 * r2 * (self.personal.best - x)

    def move(self, velocity: Positions, evaluate: Evaluator) -> "Swarm":
        now = Population.of(self.space.clip(self.now.x + velocity), evaluate)
        return Swarm(self.space, now, velocity, self.personal.improved_by(now))


def between(first: float, last: float, progress: Progress) -> Array:
    return first + (last - first) * progress


@optimizer
class pso:
    """Global-best PSO, by default with Clerc's constriction coefficients."""

    particles: int = static(20)
    inertia: float = 0.7298
    c1: float = 1.49618
    c2: float = 1.49618
    final_inertia: float | None = None  # if given, the inertia moves to it linearly

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Swarm:
        require_particles("pso", self.particles, 2)
        return Swarm.at_rest(key, evaluate, space, self.particles)

    def step(
        self, key: PRNGKeyArray, state: Swarm, evaluate: Evaluator, progress: Progress
    ) -> tuple[Swarm, dict]:
        inertia = between(
            self.inertia, self.inertia if self.final_inertia is None else self.final_inertia, progress
        )
        velocity = inertia * state.momentum + state.pull(key, state.personal.x, self.c1, self.c2)
        return state.move(velocity, evaluate), {}


@optimizer
class pso_tsa:
    """LOMT's swarm, Eq. 4–6: no inertia weight, and the coordinates marked by `walk` only random-walk."""

    particles: int = static(20)
    c1: float = 1.2
    c2: float = 1.2
    noise: float = 0.1  # the walk's deviation, as a share of each coordinate's range
    walk: PyTree | None = None  # booleans, in the shape of a candidate

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Swarm:
        require_particles("pso_tsa", self.particles, 2)
        if self.walk is not None and (marks := ravel_pytree(self.walk)[0].size) != space.dimensions:
            raise InputError(f"walk marks {marks} coordinates, but a candidate has {space.dimensions}")
        return Swarm.at_rest(key, evaluate, space, self.particles)

    def step(
        self, key: PRNGKeyArray, state: Swarm, evaluate: Evaluator, progress: Progress
    ) -> tuple[Swarm, dict]:
        pull_key, walk_key = jax.random.split(key)
        velocity = state.momentum + state.pull(pull_key, state.personal.x, self.c1, self.c2)  # Eq. 4
        if self.walk is not None:
            noise = (
                self.noise * state.space.span * jax.random.normal(walk_key, velocity.shape, velocity.dtype)
            )
            velocity = jnp.where(ravel_pytree(self.walk)[0], noise, velocity)  # Eq. 6
        return state.move(velocity, evaluate), {}  # Eq. 5


@optimizer
class qpso:
    """Quantum-behaved PSO: each coordinate is drawn around a point between the two bests."""

    particles: int = static(20)
    beta: float = 1.0
    final_beta: float = 0.5

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Swarm:
        require_particles("qpso", self.particles, 2)
        return Swarm.at_rest(key, evaluate, space, self.particles)

    def step(
        self, key: PRNGKeyArray, state: Swarm, evaluate: Evaluator, progress: Progress
    ) -> tuple[Swarm, dict]:
        x, personal, (phi_key, u_key, sign_key) = state.now.x, state.personal, jax.random.split(key, 3)
        phi = uniform_like(phi_key, x)
        attractor = phi * personal.x + (1 - phi) * personal.best
        reach = between(self.beta, self.final_beta, progress) * jnp.abs(personal.x.mean(0) - x)
        jump = reach * -jnp.log(1 - uniform_like(u_key, x))
        target = attractor + jnp.where(uniform_like(sign_key, x) < 0.5, jump, -jump)
        return state.move(target - x, evaluate), {}
