"""Optax optimizers under the same contract, alone or after a swarm."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, PRNGKeyArray

from lomt_jax.errors import InputError
from lomt_jax.optim.evaluator import Evaluator
from lomt_jax.optim.interface import Optimizer, Progress, Sweep, optimizer, require_particles, static
from lomt_jax.optim.space import Positions, Space


class Descent(NamedTuple):
    space: Space
    x: Positions
    optax_state: Any


@optimizer
class Gradient:
    """Made by `gradient`."""

    numbers: dict[str, float]
    decay: float
    factory: Callable[..., optax.GradientTransformation] = static()
    options: tuple[tuple[str, Any], ...] = static()
    particles: int = static()

    @property
    def sweep(self) -> Sweep:
        """`compare` scales these by the problem's `step_size`."""
        plain = self.factory is optax.sgd  # its steps grow with the slope, so it needs a wider search
        return {"learning_rate": (0.0001, 0.001, 0.01, 0.1, 1.0) if plain else (0.003, 0.01, 0.03, 0.1, 0.3)}

    def _transformation(self) -> optax.GradientTransformationExtraArgs:
        return optax.with_extra_args_support(self.factory(**self.numbers, **dict(self.options)))

    def starting_at(self, x: Positions, space: Space) -> Descent:
        return Descent(space, x, jax.vmap(self._transformation().init)(x))

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Descent:
        require_particles("gradient", self.particles, 1)
        return self.starting_at(space.sample(key, self.particles), space)

    def step(
        self, key: PRNGKeyArray, state: Descent, evaluate: Evaluator, progress: Progress
    ) -> tuple[Descent, dict]:
        def update(gradient: Array, optax_state: Any, x: Array, value: Array) -> tuple[Any, Any]:
            return self._transformation().update(
                gradient, optax_state, x, value=value, grad=gradient, value_fn=_no_line_search
            )

        values, gradients = evaluate.with_gradient(state.x)
        updates, optax_state = jax.vmap(update)(gradients, state.optax_state, state.x, values)
        moved = state.x + jnp.where(jnp.isfinite(updates), updates, 0) * (1 - self.decay * progress)
        # Where the cost is not finite there is no slope to follow, so that start is drawn again.
        x = jnp.where(jnp.isfinite(values)[:, None], moved, state.space.uniform(key, self.particles))
        return Descent(state.space, state.space.clip(x), optax_state), {}


def _no_line_search(*_: Any, **__: Any) -> None:
    raise InputError(
        "a line search would evaluate the cost outside the budget; use optim.lbfgs, or pass linesearch=None"
    )


def gradient(
    factory: Callable[..., optax.GradientTransformation] = optax.adam,
    *,
    particles: int = 1,
    decay: float = 0.0,
    **settings: Any,
) -> Gradient:
    """Projected gradient descent from `particles` independent starts, with `factory(**settings)`.

    Each step of each start costs `GRADIENT_COST` evaluations. Steps shrink linearly by the share
    `decay` over the budget. Floats and arrays in `settings` are traced; anything else is static.
    """
    if not callable(factory):
        raise InputError("pass the Optax function and its settings: gradient(optax.adam, learning_rate=0.01)")
    for name, parameter in inspect.signature(factory).parameters.items():
        if type(settings.get(name)) is int and (name == "learning_rate" or type(parameter.default) is float):
            settings[name] = float(settings[name])
    numbers = {name: v for name, v in settings.items() if isinstance(v, float) or hasattr(v, "shape")}
    options = tuple(sorted((name, v) for name, v in settings.items() if name not in numbers))
    return Gradient(numbers, decay, factory, options, particles)


class Phases(NamedTuple):
    swarm: Any
    descent: Descent
    polishing: Bool[Array, ""]


@optimizer
class hybrid:
    """A swarm for the first `share` of the budget, then gradient steps from its best candidate."""

    swarm: Optimizer
    polish: Gradient
    share: float = 0.5

    @property
    def sweep(self) -> Sweep:
        return self.polish.sweep

    def init(self, key: PRNGKeyArray, evaluate: Evaluator, space: Space) -> Phases:
        if self.polish.particles != 1:
            raise InputError("a hybrid polishes one candidate, so its gradient takes particles=1")
        return Phases(
            self.swarm.init(key, evaluate, space), self.polish.init(key, evaluate, space), jnp.array(False)
        )

    def step(
        self, key: PRNGKeyArray, state: Phases, evaluate: Evaluator, progress: Progress
    ) -> tuple[Phases, dict]:
        def search(evaluate: Evaluator) -> Phases:
            swarm, _ = self.swarm.step(key, state.swarm, evaluate, progress / self.share)
            return state._replace(swarm=swarm)

        def polish(evaluate: Evaluator) -> Phases:
            descent = state.descent._replace(x=jnp.where(state.polishing, state.descent.x, evaluate.ledger.x))
            descent, _ = self.polish.step(
                key, descent, evaluate, (progress - self.share) / (1 - self.share + 1e-6)
            )
            return Phases(state.swarm, descent, jnp.array(True))

        state = evaluate.cond(progress < self.share, search, polish)
        return state, {"polishing": state.polishing}
