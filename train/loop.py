"""The gradient training loop that every network shares."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float

from lomt_jax import devices, weights
from lomt_jax.errors import InputError
from lomt_jax.runs import folder
from lomt_jax.runs.checkpoints import Checkpoints
from lomt_jax.runs.console import messages, progress_bar
from lomt_jax.train.feeding import Draw, feed

Losses = dict[str, Float[Array, ""]]

STEPS_IN_FLIGHT = 2  # queued on the device, so that it never waits for the host
STEPS_BETWEEN_VOTES = 20


@dataclass(frozen=True)
class Task:
    model: Any
    loss: Callable[[Any, Any], Losses]  # of the model and a batch; the terms are added
    batch: Draw
    optimizer: optax.GradientTransformation
    validate: Callable[[Any], dict[str, float]]
    settings: dict[str, Any]  # what must stay the same for a run to be resumed
    frozen: Callable[[tuple, Any], bool] = lambda path, parameter: False
    averaging: float = 0.998  # decay of the moving average of the weights, which is what is exported
    echo: int = 1  # steps for each new batch


@dataclass(frozen=True, kw_only=True)
class Timetable:
    steps: int
    checkpoint_every: int
    validate_every: int
    minutes: float | None = None


class State(NamedTuple):
    parameters: Any
    average: Any
    optimizer: optax.OptState


def fit(task: Task, timetable: Timetable, out: Path, seed: int = 0) -> Path:
    """Train, or resume, in `out`, and return the weights file.

    A batch depends only on the seed and the step, so a resumed run repeats an unbroken one exactly.
    """
    with folder.locked(out):
        folder.claim(out, {**task.settings, "seed": seed, "echo": task.echo})
        _train(task, timetable, out, seed)
    return out / weights.FILE_IN_RUN


def _train(task: Task, timetable: Timetable, out: Path, seed: int) -> None:
    deadline = time.monotonic() + 60 * (np.inf if timetable.minutes is None else timetable.minutes)
    checkpoints = Checkpoints(out)
    # What is no parameter, such as a statistic in a user's backbone, is left as it is too.
    graph, frozen, parameters = cast(
        Any, nnx.split(task.model, nnx.Any(task.frozen, nnx.Not(nnx.Param)), ...)
    )
    fresh = State(parameters, parameters, task.optimizer.init(parameters))
    # The frozen weights are saved too, so that a run stays whole if the file it started from changes.
    step, (frozen, state) = checkpoints.restore(devices.replicate((frozen, fresh)))
    if step:
        messages.print(f"{out}: resuming at step {step} of {timetable.steps}")

    @partial(jax.jit, donate_argnums=0)
    def update(state: State, frozen: Any, batch: Any, step: int) -> tuple[State, Losses]:
        def total(parameters: Any) -> tuple[Array, Losses]:
            losses = task.loss(nnx.merge(graph, frozen, parameters), batch)
            return jnp.sum(jnp.stack(list(losses.values()))), losses

        gradients, losses = jax.grad(total, has_aux=True)(state.parameters)
        updates, optimizer = task.optimizer.update(gradients, state.optimizer, state.parameters)
        parameters = optax.apply_updates(state.parameters, updates)
        share = jnp.maximum(1 - task.averaging, 9 / (9 + step))  # forgets the start quickly
        average = optax.incremental_update(parameters, state.average, share)
        return State(parameters, average, optimizer), losses

    def export() -> Any:
        model = nnx.merge(graph, *devices.to_local((frozen, state.average)))
        if jax.process_index() == 0:
            weights.save(model, out / weights.FILE_IN_RUN)
        return model

    def report(recent: list[Losses], last: bool) -> None:
        recent = jax.device_get(recent)
        metrics = {name: float(np.mean([losses[name] for losses in recent])) for name in recent[0]}
        if not np.isfinite(list(metrics.values())).all():
            raise InputError(f"{out}: the loss is not finite by step {step}; lower the learning rate")
        checkpoints.save(step, (frozen, state))
        model = export()
        if last or step % timetable.validate_every == 0:
            metrics |= task.validate(model)
        checkpoints.log(step, metrics)
        messages.print(f"step {step}: " + ", ".join(f"{name} {value:.4f}" for name, value in metrics.items()))

    recent: list[Losses] = []
    batches = feed(task.batch, seed, range(step, timetable.steps), task.echo)
    with progress_bar() as bar, closing(batches):
        row = bar.add_task("training", total=timetable.steps, completed=step)
        for count, batch in enumerate(batches):
            state, losses = update(state, frozen, batch, step)
            recent.append(losses)
            jax.block_until_ready(recent[-1 - STEPS_IN_FLIGHT : -STEPS_IN_FLIGHT])
            step += 1
            bar.advance(row)
            # Processes must agree on when to stop, and asking them waits for the devices.
            asks = timetable.minutes is not None and (
                jax.process_count() == 1 or count % STEPS_BETWEEN_VOTES == 0
            )
            last = step == timetable.steps or (
                asks and bool(devices.on_any_process(time.monotonic() > deadline))
            )
            if last or step % timetable.checkpoint_every == 0:
                report(recent, last)
                recent = []
            if last:
                return
    export()  # there was no step left to take
