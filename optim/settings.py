"""An optimizer's settings by name, those of its parts included."""

import dataclasses
from typing import Any

from lomt_jax.errors import InputError, choose
from lomt_jax.optim.interface import Optimizer


def _is_node(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def _parts(node: Any) -> dict[str, Any]:
    if _is_node(node):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    return node if isinstance(node, dict) else {}


def settings_of(optimizer: Any) -> dict[str, Any]:
    """Every number, switch and word. Of two with one name, the outer or earlier counts."""
    found: dict[str, Any] = {}
    for name, value in _parts(optimizer).items():
        if _parts(value):
            found = settings_of(value) | found
        elif value is None or isinstance(value, int | float | str) or getattr(value, "shape", None) == ():
            found[name] = value
    return found


def with_settings(optimizer: Optimizer, **settings: Any) -> Optimizer:
    """A copy with other settings. In a hybrid, each goes to the first part that has it."""
    for name, value in settings.items():
        choose(f"setting of {type(optimizer).__name__}", name, settings_of(optimizer))
        optimizer = _replaced(optimizer, name, value)
    return optimizer


def with_swarm_size(optimizer: Optimizer, particles: int, even_if_automatic: bool = False) -> Optimizer:
    """Unchanged if it has one candidate, or works out its own size from the problem's."""
    size = settings_of(optimizer).get("particles", 1)
    resized = even_if_automatic if size is None else size > 1
    return with_settings(optimizer, particles=particles) if resized else optimizer


def _replaced(node: Any, name: str, value: Any) -> Any:
    parts = _parts(node)
    if name in parts:
        value = _converted(node, name, value)
    else:
        holder = next(part for part in parts if name in settings_of(parts[part]))
        name, value = holder, _replaced(parts[holder], name, value)
    return {**node, name: value} if isinstance(node, dict) else dataclasses.replace(node, **{name: value})


def _converted(node: Any, name: str, value: Any) -> Any:
    """The declared type decides, not the last value: `pso(c1=2)` still takes a fraction."""
    old = _parts(node)[name]
    declared = node.__dataclass_fields__[name].type if _is_node(node) else float
    kind = declared.__name__ if isinstance(declared, type) else str(declared)
    if value is None or not isinstance(value, int | float | str):
        return value
    if isinstance(value, str) != isinstance(old, str):
        raise InputError(f"{name} takes {'a word' if isinstance(old, str) else 'a number'}, not {value!r}")
    if isinstance(value, str):
        return value
    if kind.split(" | ")[0] not in ("int", "bool"):
        return float(value)
    if not float(value).is_integer():
        raise InputError(f"{name} takes a whole number, not {value}")
    return bool(value) if kind.startswith("bool") else int(value)
