"""The flat space that an optimizer sees, and the rules for a move that leaves it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from lomt_jax.errors import choose

Vector = Float[Array, "dimensions"]
Positions = Float[Array, "particles dimensions"]
Values = Float[Array, "particles"]

BOUNDARIES = dict.fromkeys(("reflect", "midpoint", "random", "wrap", "clip"))


def clamp(x: Array, lower: Array, upper: Array) -> Array:
    """`jnp.clip` at a third of the instructions, which that spends on bounds that are NaN."""
    x = jnp.where(x < lower, lower, x)
    return jnp.where(x > upper, upper, x)


class Space(NamedTuple):
    lower: Vector
    upper: Vector
    start_lower: Vector  # the range of the first generation, which is always finite
    start_upper: Vector
    start: Vector | None
    widths: Bool[Array, "dimensions"] | None = None  # the coordinates that are a shape's widths, if any

    @property
    def dimensions(self) -> int:
        return self.lower.shape[-1]

    @property
    def span(self) -> Vector:
        return self.start_upper - self.start_lower

    def clip(self, x: Positions) -> Positions:
        return clamp(x, self.lower, self.upper)

    def seen_from(self, x: Positions) -> Space:
        """With each row's origin at that row of x, so that `confine` applies to steps."""
        return Space(self.lower - x, self.upper - x, self.start_lower - x, self.start_upper - x, None)

    def confine(
        self, key: PRNGKeyArray, moved: Positions, before: Positions, rule: str = "reflect"
    ) -> Positions:
        """Bring back what a move from `before` took past a bound.

        "clip" piles candidates onto the bound, where a swarm has no difference left to move by.
        """
        choose("boundary rule", rule, BOUNDARIES)
        edge = self.clip(moved)
        if rule == "clip":
            return edge
        if rule == "reflect":
            return self.clip(edge + (edge - moved))
        if rule == "midpoint":
            inside = (edge + before) / 2
        elif rule == "random":
            inside = self.uniform(jax.random.fold_in(key, 1), len(moved))
        else:
            size = self.upper - self.lower
            inside = jnp.where(
                jnp.isfinite(size) & (size > 0), self.lower + (moved - self.lower) % size, edge
            )
        return jnp.where(edge == moved, moved, self.clip(inside))

    def uniform(self, key: PRNGKeyArray, particles: int) -> Positions:
        shares = jax.random.uniform(key, (particles, self.dimensions), self.lower.dtype)
        return self.clip(self.start_lower + self.span * shares)

    def with_start(self, x: Positions) -> Positions:
        return x if self.start is None else x.at[0].set(self.start)

    def sample(self, key: PRNGKeyArray, particles: int) -> Positions:
        """A first generation. Its first row is the starting point, if there is one."""
        return self.with_start(self.uniform(key, particles))
