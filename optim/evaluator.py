"""The `evaluate` that an optimizer is handed. It keeps the count and the best, so that variants need not."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lomt_jax.errors import InputError
from lomt_jax.optim.space import Positions, Space, Values, Vector

# A value with its gradient counts as three evaluations: the backward pass costs about two forward ones.
GRADIENT_COST = 3

FlatCost = Callable[[Vector, PRNGKeyArray], Float[Array, ""]]


class Ledger(NamedTuple):
    evaluations: Int[Array, ""]
    x: Vector  # the best so far
    value: Float[Array, ""]


class Evaluator:
    """Call it at the top level of `init` or `step`, not inside `lax.scan`, `lax.cond`, `vmap` or `grad`."""

    def __init__(self, cost: FlatCost, space: Space, key: PRNGKeyArray, ledger: Ledger) -> None:
        self.ledger = ledger
        self.most_evaluations = 0  # a plain number, known while tracing
        self._cost, self._space, self._key = cost, space, key

    def __call__(self, x: Positions) -> Values:
        """The cost of each row. NaN and infinite costs come back as +inf."""
        x = self._checked(x)
        return self._record(x, jax.vmap(self._cost, (0, None))(x, self._batch_key()), 1)

    def with_gradient(self, x: Positions) -> tuple[Values, Positions]:
        """Costs and gradients. A gradient that is not finite comes back as zero."""
        x = self._checked(x)
        values, gradients = jax.vmap(jax.value_and_grad(self._cost), (0, None))(x, self._batch_key())
        return self._record(x, values, GRADIENT_COST), jnp.where(jnp.isfinite(gradients), gradients, 0)

    def cond(self, which: Bool[Array, ""], if_true: Callable, if_false: Callable) -> Any:
        """`lax.cond` for branches that evaluate. Each is a function of its own `evaluate`."""
        branches: list[Evaluator] = []

        def run(branch: Callable) -> tuple[Any, Ledger]:
            branches.append(evaluate := Evaluator(self._cost, self._space, self._batch_key(), self.ledger))
            return branch(evaluate), evaluate.ledger

        result, self.ledger = jax.lax.cond(which, lambda: run(if_true), lambda: run(if_false))
        self.most_evaluations += max(branch.most_evaluations for branch in branches)
        return result

    def _batch_key(self) -> PRNGKeyArray:
        return jax.random.fold_in(self._key, self.most_evaluations)

    def _checked(self, x: Positions) -> Positions:
        if jnp.ndim(x) != 2 or x.shape[1] != self._space.dimensions or not len(x):
            raise InputError(f"evaluate takes (particles, {self._space.dimensions}) rows, not {jnp.shape(x)}")
        return self._space.clip(x.astype(self._space.lower.dtype))

    def _record(self, x: Positions, values: Values, price: int) -> Values:
        values = jnp.where(jnp.isfinite(values), values, jnp.inf).astype(self.ledger.value.dtype)
        winner = values.argmin()
        better = values[winner] < self.ledger.value
        self.most_evaluations += price * len(x)
        self.ledger = Ledger(
            self.ledger.evaluations + price * len(x),
            jnp.where(better, x[winner], self.ledger.x),
            jnp.where(better, values[winner], self.ledger.value),
        )
        return values
