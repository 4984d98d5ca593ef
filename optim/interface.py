"""What an optimizer is: a pytree of hyper-parameters with two pure methods."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, dataclass_transform

import jax
from jaxtyping import Array, Float, PRNGKeyArray

from lomt_jax.errors import InputError
from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.space import Space

# An optimizer's `sweep` attribute: the values that `compare` tries for one setting or more.
Sweep = Mapping[str, Sequence[Any]]
Progress = Float[Array, ""]


class Optimizer(Protocol):
    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Any:
        """The first state."""

    def step(self, key: PRNGKeyArray, state: Any, evaluate: Evaluator, progress: Progress) -> tuple[Any, Any]:
        """The next state, and diagnostics for the history. `progress` runs from 0 to 1 over the budget."""


def static(default: Any = dataclasses.MISSING) -> Any:
    """A field that decides shapes or code, so that changing it recompiles."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True)
def optimizer[T](cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass and a pytree. Fields are traced unless marked `static`."""
    fields = dataclasses.fields(made := dataclasses.dataclass(frozen=True)(cls))  # type: ignore[arg-type]
    fixed = [field.name for field in fields if field.metadata.get("static")]
    traced = [field.name for field in fields if field.name not in fixed]

    def flatten(self: T) -> tuple[list, tuple]:
        # The class is in the static data, so that a user's own `jit` cannot mistake it for another.
        children = [(jax.tree_util.GetAttrKey(name), getattr(self, name)) for name in traced]
        return children, (made, *(getattr(self, name) for name in fixed))

    def unflatten(static: tuple, children: Iterable) -> T:
        return made(**dict(zip(fixed, static[1:])), **dict(zip(traced, children)))

    jax.tree_util.register_pytree_with_keys(made, flatten, unflatten)
    return made


def require_particles(name: str, particles: int, least: int) -> None:
    if not isinstance(particles, int) or particles < least:
        raise InputError(f"{name} needs a whole number of particles, at least {least}, not {particles!r}")
