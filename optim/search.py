"""`minimize`: the one loop that runs every optimizer on every problem."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lomt_jax.errors import InputError
from lomt_jax.optim import keys
from lomt_jax.optim.bounds import Box, Region, region_of
from lomt_jax.optim.compiling import exact_jit
from lomt_jax.optim.costs import flat_cost
from lomt_jax.optim.evaluator import NEVER, Demand, Evaluator, Ledger
from lomt_jax.optim.interface import Optimizer
from lomt_jax.optim.space import Positions, Values

Watch = Callable[[Positions, Values], Any]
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
    seen: Any = None  # what `watch` made of the generation's rows, stacked


class SearchState(NamedTuple):
    words: keys.Words
    generation: Int[Array, ""]
    optimizer: Any
    ledger: Ledger
    history: History
    earlier_values: Float[Array, "generations"]  # for the stall rule, oldest first
    first_seen: Any = None  # what `watch` made of the rows of `init`


class Result(NamedTuple):
    x: Any
    value: Float[Array, ""]  # inf if no candidate had a finite cost
    evaluations: Int[Array, ""]
    history: History
    done: Bool[Array, ""]
    state: SearchState

    @property
    def first_seen(self) -> Any:
        """What `watch` made of the first generation, which comes before the history."""
        return self.state.first_seen

    @property
    def hits(self) -> Float[Array, "targets"]:
        """The evaluations that each of `targets` took; inf for one that was not reached."""
        if (hits := self.state.ledger.hits) is None:
            raise InputError("pass targets to minimize, to have their hits counted")
        return jnp.where(hits == NEVER, jnp.inf, hits)


class _Plan(NamedTuple):
    """Everything whose change needs a new compilation."""

    cost: Callable
    evaluations: int
    history: int
    stall: Stall | None
    targets: tuple[float, ...]
    watch: Watch | None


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
    widths: Any = None,
    history: int = 100,
    watch: Watch | None = None,
    targets: Sequence[float] = (),
    stall: Stall | None = None,
    chunk: int | None = None,
    resume: SearchState | None = None,
) -> Result:
    """Minimise `cost(x, args)`, or `cost(x)` without `args`, within `evaluations`.

    A cost with a parameter named `key` gets one, shared by each batch of candidates. `start` is a
    member of the first generation; the others are drawn from `start_range`, by default the bounds.
    With `chunk`, the call returns after about that many evaluations; pass `resume=result.state`,
    and otherwise the same arguments, to go on. `history` caps the number of entries, and each
    holds what `watch(x, values)` returns for that generation's rows. `widths` marks coordinates for
    the optimizer, and `targets` are the costs that `result.hits` counts the evaluations to.
    """
    if not 0 < evaluations <= MAX_EVALUATIONS or history < 1 or (chunk is not None and chunk < 1):
        raise InputError(f"evaluations must be 1 to {MAX_EVALUATIONS:,}, and history and chunk at least 1")
    if jax.tree_util.all_leaves([optimizer]):
        raise InputError(
            f"an optimizer is an instance of a pytree class (see optim.optimizer), not {optimizer!r}"
        )
    region = region_of(bounds, start_range, start, widths)
    plan = _Plan(cost, int(evaluations), history, stall, tuple(map(float, targets)), watch)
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


class _Search:
    """One problem and one optimizer, inside a trace."""

    def __init__(self, plan: _Plan, optimizer: Optimizer, region: Region, args: Any) -> None:
        self.plan = plan
        self.space, self.unflatten = region.flatten()
        self.dtype = self.space.lower.dtype
        self.cost = flat_cost(plan.cost, self.unflatten, args)
        self.optimizer = jax.tree.map(
            lambda leaf: (
                jnp.asarray(leaf, self.dtype) if jnp.issubdtype(jnp.result_type(leaf), jnp.floating) else leaf
            ),
            optimizer,
        )
        # Shapes are fixed, so one abstract run tells what the start and each step ask for.
        self.opening = self.each = Demand()
        self.info = jax.eval_shape(self._rehearse, jnp.zeros(2, jnp.uint32))
        name, self.first = type(optimizer).__name__, self.opening.evaluations
        if not self.each.evaluations:
            raise InputError(f"{name}.step never calls evaluate")
        # With masks, a generation's size is not known beforehand. The last one is cut to fit the budget.
        self.least = self.each.price if self.each.masks else self.each.evaluations
        self.generations = (plan.evaluations - self.first) // self.least  # at most
        if self.generations < 1:
            raise InputError(
                f"a budget of {plan.evaluations} evaluations is under one generation: "
                f"{name} spends {self.first} to start and {self.each.evaluations} on each"
            )

    def _rehearse(self, words: keys.Words) -> Any:
        state, first = self.init(words)
        _, info, later = self.step(words, jnp.int32(1), state, first.ledger, jnp.zeros((), self.dtype))
        self.opening, self.each = first.demand, later.demand
        return info

    def evaluator(
        self, words: keys.Words, generation: Array | int, ledger: Ledger, demand: Demand
    ) -> tuple[Array, Evaluator]:
        plan, (key, cost_key) = self.plan, jax.random.split(keys.key_at(words, generation))
        budget, kept = plan.evaluations if demand.masks else None, demand.rows if plan.watch else 0
        return key, Evaluator(self.cost, self.space, cost_key, ledger, plan.targets, budget, kept)

    def init(self, words: keys.Words) -> tuple[Any, Evaluator]:
        space, targets = self.space, len(self.plan.targets)
        none = jnp.array(jnp.inf, jnp.promote_types(self.dtype, jnp.float32))
        fallback = space.clip(space.start_lower + space.span / 2) if space.start is None else space.start
        hits = (jnp.full(targets, NEVER, jnp.int32), jnp.full(targets, none)) if targets else ()
        nothing = Ledger(jnp.int32(0), fallback, none, *hits)
        key, evaluate = self.evaluator(words, 0, nothing, self.opening)
        with _full_precision():
            return self.optimizer.init(key, evaluate, space), evaluate

    def step(
        self, words: keys.Words, generation: Array, state: Any, ledger: Ledger, progress: Array
    ) -> tuple[Any, Any, Evaluator]:
        key, evaluate = self.evaluator(words, generation, ledger, self.each)
        with _full_precision():
            state, info = self.optimizer.step(key, state, evaluate, progress)
        return state, info, evaluate

    def watched(self, evaluate: Evaluator) -> Any:
        return self.plan.watch and self.plan.watch(*evaluate.seen)

    def history_marks(self) -> Int[np.ndarray, "entries"]:
        """The count at which each entry of the history stops being updated."""
        entries = min(self.plan.history, self.generations)
        marks = self.first + self.least * -(-np.arange(1, entries + 1) * self.generations // entries)
        return np.r_[marks[:-1], self.plan.evaluations]

    def done(self, state: SearchState) -> Bool[Array, ""]:
        spent = state.ledger.evaluations + self.least > self.plan.evaluations
        spent |= state.generation >= self.plan.evaluations  # masks may leave every row out
        if self.plan.stall is None:
            return spent
        return spent | (state.earlier_values[0] - state.ledger.value < self.plan.stall.tolerance)

    def next(self, state: SearchState) -> SearchState:
        elapsed = (state.ledger.evaluations - self.first) / max((self.generations - 1) * self.least, 1)
        generation, progress = state.generation + 1, jnp.minimum(elapsed, 1).astype(self.dtype)
        inner, info, evaluate = self.step(state.words, generation, state.optimizer, state.ledger, progress)
        ledger, still_open = evaluate.ledger, self.history_marks() > state.ledger.evaluations
        history = jax.tree.map(
            lambda old, new: jnp.where(still_open.reshape(-1, *[1] * jnp.ndim(new)), new, old),
            state.history,
            History(ledger.evaluations, ledger.value, info, self.watched(evaluate)),
        )
        earlier = jnp.append(state.earlier_values, state.ledger.value)[1:]
        return SearchState(state.words, generation, inner, ledger, history, earlier, state.first_seen)


def _full_precision() -> Any:
    """A GPU's default products keep ten bits, and near the optimum would rank candidates by rounding."""
    return jax.default_matmul_precision(jax.config.values["jax_default_matmul_precision"] or "highest")


@exact_jit
def _begin(optimizer: Optimizer, region: Region, args: Any, key: PRNGKeyArray, *, plan: _Plan) -> SearchState:
    search, words = _Search(plan, optimizer, region, args), keys.words_of(key)
    inner, evaluate = search.init(words)
    ledger, entries = evaluate.ledger, len(search.history_marks())
    seen = search.watched(search.evaluator(words, 1, ledger, search.each)[1])
    blank = jax.tree.map(
        lambda leaf: jnp.zeros((entries, *leaf.shape), leaf.dtype),
        History(ledger.evaluations, ledger.value, search.info, seen),
    )
    earlier = jnp.full(plan.stall.generations if plan.stall else 0, jnp.inf, ledger.value.dtype)
    # Strong types throughout, or a resumed state would compile a second time.
    inner = jax.tree.map(lambda leaf: jnp.asarray(leaf).astype(jnp.asarray(leaf).dtype), inner)
    return SearchState(words, jnp.int32(0), inner, ledger, blank, earlier, search.watched(evaluate))


@exact_jit
def _advance(
    optimizer: Optimizer, region: Region, args: Any, state: SearchState, chunk: int, *, plan: _Plan
) -> Result:
    search, begun_at = _Search(plan, optimizer, region, args), state.ledger.evaluations
    state = jax.lax.while_loop(
        lambda state: ~search.done(state) & (state.ledger.evaluations - begun_at < chunk), search.next, state
    )
    # Bounds that were traced could not be checked.
    best, are_sound = state.ledger, (search.space.lower <= search.space.upper).all()
    best = best._replace(
        x=jnp.where(are_sound, best.x, jnp.nan), value=jnp.where(are_sound, best.value, jnp.nan)
    )
    return Result(
        search.unflatten(best.x), best.value, best.evaluations, state.history, search.done(state), state
    )
