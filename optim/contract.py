"""The contract test, for our optimizers and for yours."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from lomt_jax.errors import InputError
from lomt_jax.optim.bounds import Box
from lomt_jax.optim.compiling import structure_of
from lomt_jax.optim.evaluator import GRADIENT_COST, Evaluator
from lomt_jax.optim.interface import Optimizer, Progress, optimizer
from lomt_jax.optim.search import Result, minimize
from lomt_jax.optim.space import Space, Vector


class ContractError(InputError):
    """Names the rule that an optimizer broke."""


@optimizer
class _Unfenced:
    """Tells an optimizer tighter bounds than `minimize` enforces, so that the cost sees it stray."""

    inner: Optimizer

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Any:
        return self.inner.init(
            key, evaluate, space._replace(lower=space.start_lower, upper=space.start_upper)
        )

    def step(self, key: PRNGKeyArray, state: Any, evaluate: Evaluator, progress: Progress) -> tuple[Any, Any]:
        return self.inner.step(key, state, evaluate, progress)


def _look_alike(original: Optimizer) -> Optimizer:
    """Another class with the same fields and values, registered as carelessly as JAX allows."""

    class LookAlike:
        def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Any:
            return space.upper[None]

        def step(
            self, key: PRNGKeyArray, state: Any, evaluate: Evaluator, progress: Progress
        ) -> tuple[Any, Any]:
            evaluate(state)
            return state, {}

    fields: tuple = dataclasses.fields(original) if dataclasses.is_dataclass(original) else ()
    kind = dataclasses.make_dataclass("LookAlike", [f.name for f in fields], bases=(LookAlike,), frozen=True)
    fixed = [f.name for f in fields if f.metadata.get("static") or f.metadata.get("pytree_node") is False]
    jax.tree_util.register_dataclass(kind, [f.name for f in fields if f.name not in fixed], fixed)
    return kind(*(getattr(original, f.name) for f in fields))


@contextmanager
def _rule(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise ContractError(f'breaks the rule "{name}": {kind}{str(error).partition(chr(10))[0]}') from error


def _spy(rows: list[np.ndarray]) -> Callable[[Vector, Bool[Array, ""]], Any]:
    """Adds the counted rows to a list. A plain callback under `vmap` would be compiled once for each row."""

    @jax.custom_batching.custom_vmap
    def note(x: Array, counted: Array) -> tuple:
        jax.debug.callback(lambda x, counted: rows.extend(np.asarray(x)[np.asarray(counted)]), x, counted)
        return ()

    @note.def_vmap
    def _(size: int, batched: list[bool], *values: Array) -> tuple:
        return note(*(v if b else jnp.broadcast_to(v, (size, *v.shape)) for v, b in zip(values, batched))), ()

    return lambda x, counted: note(jax.lax.stop_gradient(x), counted)


def _expect(holds: Any, otherwise: str) -> None:
    if not holds:
        raise InputError(otherwise)


def check_contract(optimizer: Optimizer, *, dimensions: int = 4, evaluations: int | None = None) -> None:
    """Raise `ContractError` at the first rule that the optimizer breaks. It takes a few seconds."""
    budget = evaluations or 16 * max(getattr(optimizer, "particles", None) or 20, 20) + 7
    lower = np.linspace(1, 2, dimensions, dtype=np.float32)
    inner, outer = Box(lower, lower + 3), Box(lower - 50, lower + 50)
    seen: list[np.ndarray] = []
    differentiated: list[np.ndarray] = []
    traces: list[None] = []

    @jax.custom_jvp
    def watched(x: Vector, counted: Bool[Array, ""]) -> Vector:
        return x

    @watched.defjvp
    def _(primals: tuple, tangents: tuple) -> tuple[Vector, Vector]:
        _spy(differentiated)(*primals)
        return primals[0], tangents[0]

    def rim(x: Vector, hole: Float[Array, ""]) -> Float[Array, ""]:
        """The optimum lies beyond the bounds, to tempt; a third of the space costs `hole`, if not 0."""
        return jnp.where((hole != 0) & (x[0] > lower[0] + 2), hole, jnp.sum((x - lower - 3.5) ** 2))

    def spied(x: Vector, hole: Float[Array, ""], counted: Bool[Array, ""]) -> Float[Array, ""]:
        traces.append(None)
        _spy(seen)(x, counted)
        return rim(watched(x, counted), hole)

    def run(seed: int, hole: float = 0.0, which: Optimizer = optimizer) -> tuple[Result, np.ndarray]:
        seen.clear()
        differentiated.clear()
        result = minimize(
            spied,
            _Unfenced(which),
            outer,
            key=jax.random.key(seed),
            evaluations=budget,
            args=hole,
            start_range=inner,
        )
        jax.block_until_ready(result)
        jax.effects_barrier()
        return result, np.array(seen)

    with _rule("a pytree with pure init and step methods"):
        _expect(not jax.tree_util.all_leaves([optimizer]), "decorate its class with @optim.optimizer")
        first, rows = run(0)
    with _rule("true evaluation count"):
        spent = len(rows) + (GRADIENT_COST - 1) * len(differentiated)
        _expect(
            spent == first.evaluations <= budget, f"spent {spent} of {budget}, counted {first.evaluations}"
        )
    with _rule("stays in bounds"):
        _expect(
            ((rows >= inner.lower) & (rows <= inner.upper)).all(), "bring candidates back with space.confine"
        )
    with _rule("best never worsens"):
        _expect((np.diff(first.history.value) <= 0).all(), "the history rises")
        _expect(
            np.isclose(first.value, np.sum((rows - lower - 3.5) ** 2, 1).min(), 1e-4), "a better row was lost"
        )
    with _rule("same key, same result"):
        _expect(np.array_equal(run(0)[0].x, first.x), "two runs differ")
    with _rule("no second compilation"):
        before = len(traces)
        run(1, which=jax.tree.map(lambda leaf: leaf * 0.99 if isinstance(leaf, float) else leaf, optimizer))
        _expect(len(traces) == before, "new hyper-parameter values were compiled again")
    with _rule("runs its own program"):
        other = _look_alike(optimizer)
        _expect(structure_of(other) != structure_of(optimizer), "it is taken for a class with like fields")
        _expect((run(0, which=other)[1] == inner.upper).all(), "its program ran in place of another class's")
    with _rule("NaN or infinite costs never win or spread"):
        for hole in (np.nan, np.inf, -np.inf):
            result, rows = run(0, hole)
            _expect(np.isfinite(rows).all(), f"a cost of {hole} led to NaN candidates")
            _expect(np.isfinite(float(result.value)), f"it found no finite cost beside a region of {hole}")
    with _rule("vmap equals a loop"):
        # This traces afresh, so it also shows randomness that was baked in while tracing.
        batched = jax.vmap(
            lambda seed: minimize(
                rim, optimizer, inner, key=jax.random.key(seed), evaluations=budget, args=0.0
            )
        )(jnp.arange(2))
        for seed in range(2):
            looped = run(seed)[0]
            same = np.allclose(batched.history.value[seed], looped.history.value, 1e-3, 1e-3)
            _expect(
                same, "the results differ; take all randomness from `key`, and keep no state outside `state`"
            )
