"""`minimize`: the one loop that runs every optimizer on every problem."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lomt_jax.errors import InputError
from lomt_jax.optim import keys
from lomt_jax.optim.compiling import exact_jit
from lomt_jax.optim.evaluator import Evaluator, FlatCost, Ledger
from lomt_jax.optim.interface import Optimizer
from lomt_jax.optim.space import Box, Vector, as_arrays, check_bounds, flatten

MAX_EVALUATIONS = 2**30  # counts are 32-bit


class Stall(NamedTuple):
    """Stop once the best has gained under `tolerance` over the last `generations`."""

    tolerance: float = 1e-3
    generations: int = 5


class History(NamedTuple):
    """Evenly spaced generations. Entries that a run has not reached repeat its latest one."""

    evaluations: Int[Array, "entries"]
    value: Float[Array, "entries"]  # the best so far
    info: Any  # what `step` reported, stacked


class SearchState(NamedTuple):
    words: keys.Words
    generation: Int[Array, ""]
    optimizer: Any
    ledger: Ledger
    history: History
    earlier_values: Float[Array, "generations"]  # for the stall rule, oldest first


class Result(NamedTuple):
    x: Any
    value: Float[Array, ""]  # inf if no candidate had a finite cost
    evaluations: Int[Array, ""]
    history: History
    done: Bool[Array, ""]
    state: SearchState


class _Plan(NamedTuple):
    """Everything whose change needs a new compilation."""

    cost: Callable
    evaluations: int
    history: int
    stall: Stall | None


def minimize(
    cost: Callable,
    optimizer: Optimizer,
    bounds: Box,
    *,
    key: PRNGKeyArray,
    evaluations: int,
    args: Any = None,
    start: Any = None,
    start_range: Box | None = None,
    history: int = 100,
    stall: Stall | None = None,
    chunk: int | None = None,
    resume: SearchState | None = None,
) -> Result:
    """Minimise `cost(x, args)`, or `cost(x)` without `args`, within `evaluations`.

    A cost with a parameter named `key` gets one, shared by each batch of candidates. `start` is a
    member of the first generation; the others are drawn from `start_range`, by default the bounds.
    With `chunk`, the call returns after about that many evaluations; pass `resume=result.state`,
    and otherwise the same arguments, to go on. `history` caps the number of entries.
    """
    if not 0 < evaluations <= MAX_EVALUATIONS or history < 1 or (chunk is not None and chunk < 1):
        raise InputError(f"evaluations must be 1 to {MAX_EVALUATIONS:,}, and history and chunk at least 1")
    if jax.tree_util.all_leaves([optimizer]):
        raise InputError(
            f"an optimizer is an instance of a pytree class (see optim.optimizer), not {optimizer!r}"
        )
    region = as_arrays((Box(*bounds), Box(*(start_range or bounds)), start))
    check_bounds(*region)
    plan = _Plan(cost, int(evaluations), history, stall)
    try:
        state = _begin(optimizer, region, args, key, plan=plan) if resume is None else resume
        return _advance(
            optimizer, region, args, state, min(chunk or plan.evaluations, plan.evaluations), plan=plan
        )
    except jax.errors.UnexpectedTracerError as error:
        raise InputError(
            "evaluate was called inside scan, cond, vmap or grad, where it cannot count; use a Python loop, "
            "evaluate.cond or evaluate.with_gradient"
        ) from error


def flat_cost(cost: Callable, unflatten: Callable, args: Any) -> FlatCost:
    parameter = inspect.signature(cost).parameters.get("key")
    wants_key = parameter is not None and parameter.default is parameter.empty

    def flat(x: Vector, key: PRNGKeyArray) -> Float[Array, ""]:
        value = cost(unflatten(x), *(() if args is None else (args,)), **({"key": key} if wants_key else {}))
        if not isinstance(value, jax.Array | np.ndarray | np.number | int | float) or jnp.shape(value):
            raise InputError(
                f"the cost must return one scalar per candidate, not {jax.tree.map(jnp.shape, value)}"
            )
        return jnp.asarray(value, jnp.result_type(value, 1.0))

    return jax.jit(flat, inline=True)  # so that it is traced once, however often a step evaluates


class _Search:
    """One problem and one optimizer, inside a trace."""

    def __init__(self, plan: _Plan, optimizer: Optimizer, region: tuple, args: Any) -> None:
        self.plan = plan
        self.space, self.unflatten = flatten(*region)
        self.dtype = self.space.lower.dtype
        self.cost = flat_cost(plan.cost, self.unflatten, args)
        self.optimizer = jax.tree.map(
            lambda leaf: (
                jnp.asarray(leaf, self.dtype) if jnp.issubdtype(jnp.result_type(leaf), jnp.floating) else leaf
            ),
            optimizer,
        )
        # Shapes are fixed, so one abstract run tells what the start and each step will spend.
        self.spent: dict[str, int] = {}
        self.info = jax.eval_shape(self._rehearse, jnp.zeros(2, jnp.uint32))
        self.first, self.each = self.spent["init"], self.spent["step"]
        if not self.each:
            raise InputError(f"{type(optimizer).__name__}.step never calls evaluate")
        self.generations = (plan.evaluations - self.first) // self.each
        if self.generations < 1:
            raise InputError(
                f"a budget of {plan.evaluations} evaluations is under one generation: "
                f"{type(optimizer).__name__} spends {self.first} to start and {self.each} on each"
            )

    def _rehearse(self, words: keys.Words) -> Any:
        return self.step(words, jnp.int32(1), *self.init(words), jnp.zeros((), self.dtype))[2]

    def _evaluator(
        self, words: keys.Words, generation: Array | int, ledger: Ledger
    ) -> tuple[Array, Evaluator]:
        key, cost_key = jax.random.split(keys.key_at(words, generation))
        return key, Evaluator(self.cost, self.space, cost_key, ledger)

    def init(self, words: keys.Words) -> tuple[Any, Ledger]:
        space = self.space
        fallback = space.clip(space.start_lower + space.span / 2) if space.start is None else space.start
        nothing = Ledger(
            jnp.int32(0), fallback, jnp.array(jnp.inf, jnp.promote_types(self.dtype, jnp.float32))
        )
        key, evaluate = self._evaluator(words, 0, nothing)
        state = self.optimizer.init(key, evaluate, space)
        self.spent["init"] = evaluate.most_evaluations
        return state, evaluate.ledger

    def step(
        self, words: keys.Words, generation: Array, state: Any, ledger: Ledger, progress: Array
    ) -> tuple[Any, Ledger, Any]:
        key, evaluate = self._evaluator(words, generation, ledger)
        state, info = self.optimizer.step(key, state, evaluate, progress)
        self.spent["step"] = evaluate.most_evaluations
        return state, evaluate.ledger, info

    def history_marks(self) -> Int[np.ndarray, "entries"]:
        """The count at which each entry of the history stops being updated."""
        entries = min(self.plan.history, self.generations)
        marks = self.first + self.each * -(-np.arange(1, entries + 1) * self.generations // entries)
        return np.r_[marks[:-1], self.plan.evaluations]

    def done(self, state: SearchState) -> Bool[Array, ""]:
        spent = state.ledger.evaluations + self.each > self.plan.evaluations
        if self.plan.stall is None:
            return spent
        return spent | (state.earlier_values[0] - state.ledger.value < self.plan.stall.tolerance)

    def next(self, state: SearchState) -> SearchState:
        elapsed = (state.ledger.evaluations - self.first) / max((self.generations - 1) * self.each, 1)
        generation, progress = state.generation + 1, jnp.minimum(elapsed, 1).astype(self.dtype)
        inner, ledger, info = self.step(state.words, generation, state.optimizer, state.ledger, progress)
        still_open = self.history_marks() > state.ledger.evaluations
        history = jax.tree.map(
            lambda old, new: jnp.where(still_open.reshape(-1, *[1] * jnp.ndim(new)), new, old),
            state.history,
            History(ledger.evaluations, ledger.value, info),
        )
        earlier = jnp.append(state.earlier_values, state.ledger.value)[1:]
        return SearchState(state.words, generation, inner, ledger, history, earlier)


@exact_jit
def _begin(optimizer: Optimizer, region: tuple, args: Any, key: PRNGKeyArray, *, plan: _Plan) -> SearchState:
    search, words = _Search(plan, optimizer, region, args), keys.words_of(key)
    inner, ledger = search.init(words)
    entries = len(search.history_marks())
    blank = jax.tree.map(
        lambda leaf: jnp.zeros((entries, *leaf.shape), leaf.dtype),
        History(ledger.evaluations, ledger.value, search.info),
    )
    earlier = jnp.full(plan.stall.generations if plan.stall else 0, jnp.inf, ledger.value.dtype)
    # Strong types throughout, or a resumed state would compile a second time.
    inner = jax.tree.map(lambda leaf: jnp.asarray(leaf).astype(jnp.asarray(leaf).dtype), inner)
    return SearchState(words, jnp.int32(0), inner, ledger, blank, earlier)


@exact_jit
def _advance(
    optimizer: Optimizer, region: tuple, args: Any, state: SearchState, chunk: int, *, plan: _Plan
) -> Result:
    search, begun_at = _Search(plan, optimizer, region, args), state.ledger.evaluations
    state = jax.lax.while_loop(
        lambda state: ~search.done(state) & (state.ledger.evaluations - begun_at < chunk), search.next, state
    )
    best = state.ledger
    return Result(
        search.unflatten(best.x), best.value, best.evaluations, state.history, search.done(state), state
    )
