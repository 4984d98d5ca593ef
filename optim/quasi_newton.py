"""L-BFGS within bounds. Each step is one trial of its line search, so every evaluation is counted."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.interface import Progress, Sweep, optimizer, require_particles, static
from lomt_jax.optim.space import Space, Vector

Scalar = Float[Array, ""]
Pairs = Float[Array, "memory dimensions"]  # newest first, and zeros where there is none yet

SUFFICIENT_DECREASE = 1e-4  # Armijo's condition
SUFFICIENT_CURVATURE = 0.9  # Wolfe's
LONGER = 4.0  # the factor for a step that was too short
MAX_TRIALS = 20  # of one line search


class Climber(NamedTuple):
    x: Vector
    value: Scalar  # inf before its first evaluation
    slope: Vector
    moves: Pairs  # s
    changes: Pairs  # y: of the slope
    direction: Vector
    length: Scalar  # of the next trial
    trials: Int[Array, ""]


class State(NamedTuple):
    space: Space
    climbers: Climber


def _either(which: Bool[Array, ""], first: Climber, second: Climber) -> Climber:
    return jax.tree.map(lambda a, b: jnp.where(which, a, b), first, second)


def _newton_direction(slope: Vector, moves: Pairs, changes: Pairs, first_scale: Scalar) -> Vector:
    """Nocedal's two-loop recursion."""
    curvatures = jnp.sum(moves * changes, 1)
    inverses = jnp.where(curvatures > 0, 1 / curvatures, 0)
    direction, shares = -slope, []
    for move, change, inverse in zip(moves, changes, inverses):
        shares.append(inverse * (move @ direction))
        direction -= shares[-1] * change
    direction *= jnp.where(curvatures[0] > 0, curvatures[0] / (changes[0] @ changes[0]), first_scale)
    for move, change, inverse, share in reversed(list(zip(moves, changes, inverses, shares))):
        direction += (share - inverse * (change @ direction)) * move
    return direction


@optimizer
class lbfgs:
    """From `particles` independent starts, each of which begins again elsewhere once it can gain no more."""

    particles: int = static(1)
    memory: int = static(10)
    first_step: float = 0.1  # its length, as a share of the starting range
    sweep: ClassVar[Sweep] = {"first_step": (0.01, 0.03, 0.1, 0.3, 1.0)}

    def starting_at(self, x: Vector) -> Climber:
        rest, none = jnp.zeros_like(x), jnp.zeros((self.memory, len(x)), x.dtype)
        return Climber(
            x, jnp.full_like(x[0], jnp.inf), rest, none, none, rest, jnp.ones_like(x[0]), jnp.int32(0)
        )

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> State:
        require_particles("lbfgs", self.particles, 1)
        return State(space, jax.vmap(self.starting_at)(space.sample(key, self.particles)))

    def step(
        self, key: PRNGKeyArray, state: State, evaluate: Evaluator, progress: Progress
    ) -> tuple[State, dict]:
        space, old = state
        trials = space.clip(old.x + old.length[:, None] * old.direction)
        values, slopes = evaluate.with_gradient(trials)
        elsewhere = space.uniform(key, self.particles)
        new = jax.vmap(self.after_trial, (None, 0, 0, 0, 0, 0))(
            space, old, trials, values.astype(trials.dtype), slopes, elsewhere
        )
        return State(space, new), {"slope": jnp.linalg.norm(slopes, axis=1).mean()}

    def after_trial(
        self, space: Space, old: Climber, x: Vector, value: Scalar, slope: Vector, elsewhere: Vector
    ) -> Climber:
        move, change = x - old.x, slope - old.slope
        expected = old.slope @ move
        gains = (value < old.value) & (value <= old.value + SUFFICIENT_DECREASE * expected)

        # Too far: back to the lowest point of the parabola through both values and the first slope.
        share = jnp.nan_to_num(expected / (2 * (old.value + expected - value))).clip(0.1, 0.5)
        shorter = old._replace(length=share * old.length, trials=old.trials + 1)

        # Not far enough to show any curvature: go on from there, in longer steps.
        is_steep = (slope @ move < SUFFICIENT_CURVATURE * expected) & (old.trials == 0)
        longer = old._replace(x=x, value=value, slope=slope, length=LONGER * old.length)

        is_curved = move @ change > 0
        moves, changes = (
            jnp.where(is_curved, jnp.concatenate([new[None], pairs[:-1]]), pairs)
            for new, pairs in ((move, old.moves), (change, old.changes))
        )
        is_free = (space.lower < space.upper) & ~(
            ((x <= space.lower) & (slope > 0)) | ((x >= space.upper) & (slope < 0))
        )
        scale = self.first_step * space.span.max() / jnp.linalg.norm(slope * is_free)
        direction = jnp.nan_to_num(
            _newton_direction(slope * is_free, moves * is_free, changes * is_free, scale)
        )
        onwards = Climber(x, value, slope, moves, changes, direction, jnp.ones_like(value), jnp.int32(0))

        is_stuck = (old.trials >= MAX_TRIALS) | (move == 0).all()
        # A failed search first forgets the curvature, which may be at fault, and only then moves away.
        fresh = self.starting_at(jnp.where(old.moves.any(), old.x, elsewhere))
        return _either(gains, _either(is_steep, longer, onwards), _either(is_stuck, fresh, shorter))
