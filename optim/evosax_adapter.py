"""Run an evosax algorithm as one of ours. evosax is imported only when one is used."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from lomt_jax.errors import InputError, choose
from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.interface import Progress, optimizer, static
from lomt_jax.optim.space import Positions, Space, Values, Vector


class State(NamedTuple):
    space: Space
    evosax: Any


def _frame(space: Space) -> tuple[Vector, Vector]:
    """evosax's defaults expect a unit deviation, so its unit is a quarter of the starting range."""
    return space.start_lower + space.span / 2, jnp.where(space.span > 0, space.span / 4, 1)


def _penalised(z: Positions, space: Space, evaluate: Evaluator) -> Values:
    centre, unit = _frame(space)
    x = centre + unit * z
    inside = space.clip(jnp.nan_to_num(x))
    values = evaluate(inside)
    finite = jnp.isfinite(values)
    worst, best = values.max(where=finite, initial=-jnp.inf), values.min(where=finite, initial=jnp.inf)
    spread = jnp.where(finite.any(), worst - best, 1)
    values = jnp.where(finite, values, jnp.where(finite.any(), worst, 0) + spread)
    # evosax knows no bounds, and would drift on the plateau that clipping makes.
    return values + spread * jnp.mean(((x - inside) / unit) ** 2, -1)


@optimizer
class Evosax:
    """Made by `from_evosax`."""

    numbers: dict[str, float]
    algorithm: type = static()
    particles: int = static()

    @contextmanager
    def _adapting(self) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError, AssertionError, AttributeError, ImportError, OSError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"evosax's {self.algorithm.__name__} cannot be run from just a population size of "
                f"{self.particles} and numbers ({type(error).__name__}: {str(error).partition(chr(10))[0]})"
            ) from error

    def _build(self, space: Space) -> tuple[Any, Any]:
        with self._adapting(), jax.ensure_compile_time_eval():  # its constructors branch on computed values
            algorithm = self.algorithm(self.particles, jnp.zeros(space.dimensions, space.lower.dtype))
            defaults = algorithm.default_params
        for name in self.numbers:
            choose(f"parameter of {self.algorithm.__name__}", name, vars(defaults))
        return algorithm, defaults.replace(**self.numbers)

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> State:
        from evosax.algorithms.population_based.base import PopulationBasedAlgorithm

        (algorithm, parameters), (centre, unit) = self._build(space), _frame(space)
        sample_key, key = jax.random.split(key)
        if isinstance(algorithm, PopulationBasedAlgorithm):
            z = (space.sample(sample_key, self.particles) - centre) / unit
            first: tuple = (z, _penalised(z, space, evaluate))
        else:
            evaluate(mean := space.sample(sample_key, 1))
            first = ((mean[0] - centre) / unit,)
        with self._adapting():
            return State(space, algorithm.init(key, *first, parameters))

    def step(
        self, key: PRNGKeyArray, state: State, evaluate: Evaluator, progress: Progress
    ) -> tuple[State, dict]:
        (algorithm, parameters), (ask_key, tell_key) = self._build(state.space), jax.random.split(key)
        with self._adapting():
            z, inner = algorithm.ask(ask_key, state.evosax, parameters)
        values = _penalised(z, state.space, evaluate)
        with self._adapting():
            inner, _ = algorithm.tell(tell_key, z, values, inner, parameters)
            # Its counters and rates change their types on the way, which a compiled loop does not allow.
            inner = jax.tree.map(
                lambda new, old: jnp.asarray(new, old.dtype).reshape(old.shape),
                inner,
                jax.tree.map(jnp.asarray, state.evosax),
            )
        return State(state.space, inner), {}


def from_evosax(algorithm: str | type, particles: int = 20, **numbers: float) -> Evosax:
    """An evosax class or its name, such as "CMA_ES". `numbers` replace its default parameters."""
    if isinstance(algorithm, str):
        try:
            from evosax.algorithms import algorithms
        except ImportError as error:
            raise InputError(f"{algorithm} needs evosax, which is not installed") from error
        return Evosax(numbers, choose("evosax algorithm", algorithm, algorithms), particles)
    return Evosax(numbers, algorithm, particles)
