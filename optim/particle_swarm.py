"""Particle swarms: the usual one, LOMT's PSO-TSA, and the quantum-behaved one."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray, PyTree

from lomt_jax.errors import InputError, choose
from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.interface import Progress, Sweep, optimizer, require_particles, static
from lomt_jax.optim.population import Population, computed_once, two_uniforms_like, uniform_like
from lomt_jax.optim.space import Positions, Space, clamp

# The longest step, in starting ranges: each of D coordinates moves by at most this over √D. A swarm at
# c1 = c2 = 2 runs at its limit, and one fixed for each coordinate would scatter a large network's weights.
MAX_SPEED = 0.7


class Swarm(NamedTuple):
    """The state that the particle swarms share, and that a variant can build on."""

    space: Space
    now: Population
    velocity: Positions
    personal: Population  # each particle's best

    @classmethod
    def at_rest(cls, key: PRNGKeyArray, evaluate: Evaluator, space: Space, particles: int) -> Swarm:
        first = Population.of(space.sample(key, particles), evaluate)
        return cls(space, first, jnp.zeros_like(first.x), first)

    def pull(
        self, key: PRNGKeyArray, guide: Positions, c1: float, c2: float, leader: Positions | None = None
    ) -> Positions:
        """The acceleration towards each particle's guide and its leader, by default the swarm's best."""
        x = self.now.x
        r1, r2 = two_uniforms_like(key, x)
        return c1 * r1 * (guide - x) + c2 * r2 * ((self.personal.best if leader is None else leader) - x)

    def limited(self, step: Positions, max_speed: Array | float | None) -> Positions:
        if max_speed is None:
            return step
        limit = max_speed / self.space.dimensions**0.5 * self.space.span
        return clamp(step, -limit, limit)

    def move(
        self,
        key: PRNGKeyArray,
        velocity: Positions,
        evaluate: Evaluator,
        max_speed: Array | float | None = None,
        boundary: str = "reflect",
    ) -> Swarm:
        """Step, evaluate and keep the personal bests."""
        x, velocity = self.now.x, self.limited(velocity, max_speed)
        # The step that is really taken becomes the velocity, so a bound slows what runs into it.
        step = computed_once(self.space.seen_from(x).confine(key, velocity, jnp.zeros_like(x), boundary))
        x = computed_once(self.space.clip(x + step))
        now = Population(x, evaluate(x, is_inside=True))
        return Swarm(
            self.space, now, velocity if boundary == "wrap" else step, self.personal.improved_by(now)
        )

    def best_neighbours(self, topology: str) -> Positions:
        """The best position that each particle knows of: the swarm's, or its own and its neighbours'."""
        size = len(self.velocity)
        row = round(size**0.5)  # of the lattice, which is wound round a torus
        steps = {"global": (), "ring": (1, -1), "von_neumann": (1, -1, row, -row)}
        if not choose("topology", topology, steps):
            return computed_once(self.personal.best)
        known = (np.arange(size)[:, None] + (0, *steps[topology])) % size
        return self.personal.x[jnp.asarray(known)[np.arange(size), self.personal.values[known].argmin(1)]]


def between(first: Array | float, last: Array | float, progress: Progress) -> Array:
    return first + (last - first) * progress


def falling(first: float | None, last: float | None, progress: Progress) -> Array | float | None:
    """By a constant factor, so that a limit on speed spends as long at each scale."""
    return first if first is None or last is None else first * (last / first) ** progress


@optimizer
class pso:
    """The usual PSO, by default with Clerc's constriction coefficients."""

    particles: int = static(20)
    inertia: float = 0.7298
    c1: float = 1.49618
    c2: float = 1.49618
    final_inertia: float | None = None  # if given, the inertia moves to it linearly
    max_speed: float | None = MAX_SPEED
    final_max_speed: float | None = None  # if given, the limit falls to it
    topology: str = static("global")  # or "ring" or "von_neumann"
    boundary: str = static("reflect")
    sweep: ClassVar[Sweep] = {"inertia": (0.2, 0.35, 0.5, 0.6, 0.7298)}

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Swarm:
        require_particles("pso", self.particles, 2)
        return Swarm.at_rest(key, evaluate, space, self.particles)

    def step(
        self, key: PRNGKeyArray, state: Swarm, evaluate: Evaluator, progress: Progress
    ) -> tuple[Swarm, dict]:
        inertia = between(
            self.inertia, self.inertia if self.final_inertia is None else self.final_inertia, progress
        )
        pull = state.pull(key, state.personal.x, self.c1, self.c2, state.best_neighbours(self.topology))
        limit = falling(self.max_speed, self.final_max_speed, progress)
        return state.move(key, inertia * state.velocity + pull, evaluate, limit, self.boundary), {}


@optimizer
class pso_tsa:
    """LOMT's swarm, Eq. 4–6: no inertia weight, and the widths only random-walk."""

    particles: int = static(20)
    c1: float = 1.2
    c2: float = 1.2
    noise: float = 0.1  # the walk's deviation, as a share of each coordinate's range
    walk: PyTree | None = None  # booleans, in the shape of a candidate; by default, the problem's widths
    max_speed: float | None = MAX_SPEED
    boundary: str = static("reflect")
    sweep: ClassVar[Sweep] = {"c2": (0.3, 0.6, 1.2, 1.6, 2.0)}

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Swarm:
        require_particles("pso_tsa", self.particles, 2)
        if self.walk is not None and (marks := ravel_pytree(self.walk)[0].size) != space.dimensions:
            raise InputError(f"walk marks {marks} coordinates, but a candidate has {space.dimensions}")
        return Swarm.at_rest(key, evaluate, space, self.particles)

    def step(
        self, key: PRNGKeyArray, state: Swarm, evaluate: Evaluator, progress: Progress
    ) -> tuple[Swarm, dict]:
        pull_key, walk_key = jax.random.split(key)
        velocity = state.velocity + state.pull(pull_key, state.personal.x, self.c1, self.c2)  # Eq. 4
        walk = state.space.widths if self.walk is None else ravel_pytree(self.walk)[0]
        if walk is not None:
            noise = (
                self.noise * state.space.span * jax.random.normal(walk_key, velocity.shape, velocity.dtype)
            )
            velocity = jnp.where(walk, noise, velocity)  # Eq. 6
        return state.move(key, velocity, evaluate, self.max_speed, self.boundary), {}  # Eq. 5


@optimizer
class qpso:
    """Quantum-behaved PSO: each coordinate is drawn around a point between the two bests."""

    particles: int = static(20)
    beta: float = 1.0
    final_beta: float = 0.5
    boundary: str = static("reflect")
    sweep: ClassVar[Sweep] = {"beta": (0.4, 0.6, 0.8, 1.0, 1.2)}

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
        return state.move(key, target - x, evaluate, boundary=self.boundary), {}
