"""The flat space that an optimizer sees, and the rules for a move that leaves it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from lomt_jax.errors import choose

Vector = Float[Array, "dimensions"]
Positions = Float[Array, "particles dimensions"]
Values = Float[Array, "particles"]

# Each rule for a coordinate that crosses a bound, with the share of its velocity that a particle keeps.
BOUNDARIES = {"reflect": -0.5, "midpoint": 0.0, "random": 0.0, "wrap": 1.0, "clip": 0.0}


class Space(NamedTuple):
    lower: Vector
    upper: Vector
    start_lower: Vector  # the range of the first generation, which is always finite
    start_upper: Vector
    start: Vector | None
    widths: Bool[Array, "dimensions"] | None = None  # the coordinates that are a shape's widths, if any

    @property
    def dimensions(self) -> int:
        return len(self.lower)

    @property
    def span(self) -> Vector:
        return self.start_upper - self.start_lower

    def clip(self, x: Positions) -> Positions:
        return jnp.clip(x, self.lower, self.upper)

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
