"""The `evaluate` that an optimizer is handed. It keeps the count and the best, so that variants need not."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lomt_jax.errors import InputError
from lomt_jax.optim.costs import FlatCost
from lomt_jax.optim.space import Positions, Space, Values, Vector

# A value with its gradient counts as three evaluations: the backward pass costs about two forward ones.
GRADIENT_COST = 3
NEVER = 2**31 - 1  # the count for a target that was not reached

Mask = Bool[Array, "particles"]


class Ledger(NamedTuple):
    evaluations: Int[Array, ""]
    x: Vector  # the best so far
    value: Float[Array, ""]
    hits: Int[Array, "targets"] | None = None  # the count at which each target was first reached
    hit_values: Float[Array, "targets"] | None = None


class Demand(NamedTuple):
    """What one `init` or `step` asks for. Plain numbers, known while tracing."""

    evaluations: int = 0  # at most
    rows: int = 0
    price: int = 1  # of its dearest row
    masks: bool = False  # whether it passes `active`


class Evaluator:
    """Call it at the top level of `init` or `step`, not inside `lax.scan`, `lax.cond`, `vmap` or `grad`."""

    def __init__(
        self,
        cost: FlatCost,
        space: Space,
        key: PRNGKeyArray,
        ledger: Ledger,
        targets: tuple[float, ...] = (),
        budget: int | None = None,
        rows_to_keep: int = 0,
    ) -> None:
        """Rows past `budget` are left out. `seen` keeps the rows and their costs, with NaN for none."""
        self.ledger, self.demand = ledger, Demand()
        self.seen = (
            jnp.full((rows_to_keep, space.dimensions), jnp.nan, space.lower.dtype),
            jnp.full(rows_to_keep, jnp.nan, ledger.value.dtype),
        )
        self._cost, self._space, self._key, self._targets, self._budget = cost, space, key, targets, budget

    def __call__(self, x: Positions, active: Mask | None = None, *, is_inside: bool = False) -> Values:
        """The cost of each row. NaN and infinite costs, and rows that are not `active`, give +inf.

        Rows are clipped to the bounds first, unless `is_inside` promises that they have been.
        """
        x, live = self._admitted(x, active, 1)
        x = x if is_inside else self._space.clip(x)
        return self._record(x, self._over_rows(self._cost, x, live), live, 1)

    def with_gradient(self, x: Positions, active: Mask | None = None) -> tuple[Values, Positions]:
        """Costs and gradients. A gradient that is not finite comes back as zero."""
        x, live = self._admitted(x, active, GRADIENT_COST)
        x = self._space.clip(x)
        values, gradients = self._over_rows(jax.value_and_grad(self._cost), x, live)
        known = jnp.isfinite(gradients) & (True if live is None else live[:, None])
        return self._record(x, values, live, GRADIENT_COST), jnp.where(known, gradients, 0)

    def cond(self, which: Bool[Array, ""], if_true: Callable, if_false: Callable) -> Any:
        """`lax.cond` for branches that evaluate. Each is a function of its own `evaluate`."""
        demands: list[Demand] = []

        def run(branch: Callable) -> tuple[Any, Ledger, tuple]:
            result = branch(evaluate := copy.copy(self))
            demands.append(evaluate.demand)
            return result, evaluate.ledger, evaluate.seen

        result, self.ledger, self.seen = jax.lax.cond(which, lambda: run(if_true), lambda: run(if_false))
        self.demand = Demand(*map(max, zip(*demands)))
        return result

    def _admitted(self, x: Positions, active: Mask | None, price: int) -> tuple[Positions, Mask | None]:
        if jnp.ndim(x) != 2 or x.shape[1] != self._space.dimensions or not len(x):
            raise InputError(f"evaluate takes (particles, {self._space.dimensions}) rows, not {jnp.shape(x)}")
        if active is not None:
            if jnp.shape(active) != (len(x),) or not jnp.issubdtype(jnp.result_type(active), jnp.bool_):
                raise InputError(f"active takes a boolean for each of the {len(x)} rows")
            self.demand = self.demand._replace(masks=True)
        if self._budget is not None:
            active = jnp.ones(len(x), bool) if active is None else active
            active &= self._counts_after(len(x), active, price) <= self._budget
        return x.astype(self._space.lower.dtype), active

    def _over_rows(self, function: Callable, x: Positions, live: Mask | None) -> Any:
        key = jax.random.fold_in(self._key, self.demand.evaluations)
        return jax.vmap(function, (0, None, 0))(x, key, jnp.ones(len(x), bool) if live is None else live)

    def _counts_after(self, rows: int, live: Mask | None, price: int) -> Int[Array, "particles"]:
        taken = (
            jnp.arange(1, rows + 1, dtype=jnp.int32) if live is None else jnp.cumsum(live, dtype=jnp.int32)
        )
        return self.ledger.evaluations + price * taken

    def _record(self, x: Positions, values: Values, live: Mask | None, price: int) -> Values:
        counted = jnp.isfinite(values) & (True if live is None else live)
        values = jnp.where(counted, values, jnp.inf).astype(self.ledger.value.dtype)
        winner, (*_, hits, hit_values) = values.argmin(), self.ledger
        better = values[winner] < self.ledger.value
        if hits is not None and hit_values is not None:
            reached = values[:, None] <= jnp.array(self._targets, values.dtype)
            first = jnp.where(reached, jnp.arange(len(x), dtype=jnp.int32)[:, None], NEVER).min(0)
            is_new, first = (first < NEVER) & (hits == NEVER), jnp.minimum(first, len(x) - 1)
            hits = jnp.where(is_new, self._counts_after(len(x), live, price)[first], hits)
            hit_values = jnp.where(is_new, values[first], hit_values)
        self.ledger = Ledger(
            self.ledger.evaluations + price * (len(x) if live is None else live.sum(dtype=jnp.int32)),
            jnp.where(better, x[winner], self.ledger.x),
            jnp.where(better, values[winner], self.ledger.value),
            hits,
            hit_values,
        )
        before = self.demand
        self.demand = Demand(
            before.evaluations + price * len(x), before.rows + len(x), max(before.price, price), before.masks
        )
        if len(self.seen[0]):
            blank, place = (
                0 if live is None else jnp.where(live, 0, jnp.nan),
                slice(before.rows, self.demand.rows),
            )
            self.seen = (
                self.seen[0].at[place].set((x.T + blank).T),
                self.seen[1].at[place].set(values + blank),
            )
        return values
