"""Optimizers by name, and their settings by name, for the command line."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import optax

from lomt_jax.errors import InputError, choose
from lomt_jax.optim.bees import abc, iabc, mabc
from lomt_jax.optim.differential import de, rank_de
from lomt_jax.optim.evosax_adapter import from_evosax
from lomt_jax.optim.gradients import gradient, hybrid
from lomt_jax.optim.grouped_swarm import dghpso
from lomt_jax.optim.interface import Optimizer
from lomt_jax.optim.particle_swarm import pso, pso_tsa, qpso
from lomt_jax.optim.population import random_search
from lomt_jax.runs.folder import fingerprint
from lomt_jax.runs.user_code import is_reference, load_reference

_adam = partial(gradient, optax.adam, learning_rate=0.05, decay=0.9)

NAMES: dict[str, Callable[[], Optimizer]] = {
    "pso": pso,
    "pso_tsa": pso_tsa,
    "dghpso": dghpso,
    "dghpso_no_ls": partial(dghpso, local_search=False),
    "qpso": qpso,
    "abc": abc,
    "mabc": mabc,
    "iabc": iabc,
    "de": de,
    "rank_de": rank_de,
    "adam": _adam,
    "sgd": partial(gradient, optax.sgd, learning_rate=0.05, momentum=0.9, decay=0.9),
    "hybrid": lambda: hybrid(pso(), _adam()),
    "random": random_search,
    "cma_es": partial(from_evosax, "CMA_ES", std_init=1.0),
}


def by_name(name: str, swarm_size: int | None = None) -> Optimizer:
    """One of `NAMES`, or `my_file.py:factory`, whose factory is called with no arguments.

    `swarm_size` sets `particles` in an optimizer that has several.
    """
    factory = load_reference(name) if is_reference(name) else choose("optimizer", name, NAMES)
    try:
        made = factory()
    except Exception as error:
        raise InputError(f"{name}: {type(error).__name__}: {error}") from error
    if swarm_size and settings_of(made).get("particles", 1) > 1:
        return with_settings(made, particles=swarm_size)
    return made


def settings_of(optimizer: Any) -> dict[str, Any]:
    """Every number and switch in an optimizer, those of a hybrid's parts included."""
    fields = (
        {f.name: getattr(optimizer, f.name) for f in dataclasses.fields(optimizer)}
        if _is_node(optimizer)
        else {}
    )
    found: dict[str, Any] = {}
    for name, value in fields.items():
        if _is_node(value) or isinstance(value, dict):
            found = (value if isinstance(value, dict) else settings_of(value)) | found
        elif value is None or isinstance(value, int | float):
            found[name] = value
    return found


def identity_of(optimizer: Optimizer) -> str:
    """Text that tells optimizers apart, for deciding whether a stored run may be resumed."""
    sizes = {name: value for name, value in settings_of(optimizer).items() if isinstance(value, int)}
    name = getattr(getattr(optimizer, "factory", None), "__name__", type(optimizer).__name__)
    return f"{name} {sizes} {fingerprint(optimizer)}"


def with_settings(optimizer: Optimizer, **settings: Any) -> Optimizer:
    """A copy with other settings. In a hybrid, each goes to the first part that has it."""
    for name, value in settings.items():
        old = choose(f"setting of {type(optimizer).__name__}", name, settings_of(optimizer))
        if isinstance(old, int) and value != int(value):
            raise InputError(f"{name} takes a whole number, not {value}")
        optimizer = _replaced(optimizer, name, type(old)(value) if isinstance(old, int) else float(value))
    return optimizer


def _is_node(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def _replaced(node: Any, name: str, value: Any) -> Any:
    if isinstance(node, dict):
        return {**node, name: value}
    fields = {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    if name not in fields:
        holder = next(k for k, v in fields.items() if name in (v if isinstance(v, dict) else settings_of(v)))
        name, value = holder, _replaced(fields[holder], name, value)
    return dataclasses.replace(node, **{name: value})
