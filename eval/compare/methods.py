"""The methods of a comparison, and the settings that each may try."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from lomt_jax import optim
from lomt_jax.errors import InputError
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.eval.compare.trials import unoptimized
from lomt_jax.optim.interface import Sweep
from lomt_jax.optim.settings import settings_of, with_swarm_size
from lomt_jax.runs.user_code import is_reference, source_file

DEFAULT_OPTIMIZERS = ("pso", "pso_tsa", "dghpso", "de", "adam", "hybrid")
CONTROLS = ("random", "start")

Setting = dict[str, Any]


@dataclass(frozen=True)
class Method:
    name: str
    given: optim.Optimizer | None  # None where the name says which
    grid: Sweep | None  # None where its own sweep applies

    @property
    def is_ours(self) -> bool:
        return self.given is None and not is_reference(self.name)

    @cached_property
    def optimizer(self) -> optim.Optimizer:
        if self.given is not None:
            return self.given
        return unoptimized() if self.name == "start" else optim.by_name(self.name)

    def sweep(self, problem: Problem) -> Sweep:
        """A user's choices stand: only their own class's sweep applies, to settings at their defaults."""
        sweep = dict(getattr(self.optimizer, "sweep", {}))
        if not self.is_ours:
            owner = next((kind for kind in type(self.optimizer).__mro__ if "sweep" in vars(kind)), Method)
            fields: tuple = (
                dataclasses.fields(self.optimizer) if dataclasses.is_dataclass(self.optimizer) else ()
            )
            chosen = {
                f.name for f in fields if f.name in sweep and getattr(self.optimizer, f.name) != f.default
            }
            return (
                {}
                if owner.__module__.startswith("lomt_jax.")
                else {k: sweep[k] for k in sweep if k not in chosen}
            )
        if "learning_rate" in sweep:
            sweep["learning_rate"] = [float(rate * problem.step_size) for rate in sweep["learning_rate"]]
        return sweep

    def candidates(self, problem: Problem, particles: int | None) -> list[tuple[Setting, optim.Optimizer]]:
        """`particles`, if given, is the size of every swarm. The problem's size is for named ones only."""
        base = self.optimizer
        if particles or self.given is None:
            base = with_swarm_size(base, particles or problem.particles, even_if_automatic=bool(particles))
        grid = self.sweep(problem) if self.grid is None else self.grid
        settings = [dict(zip(grid, values)) for values in product(*grid.values())]
        return [(setting, optim.with_settings(base, **setting)) for setting in settings]


def make_methods(
    optimizers: Iterable[str] | Mapping[str, optim.Optimizer], grids: Mapping[str, Sweep], sweep: bool
) -> list[Method]:
    """With the controls added. Unknown names and settings are refused before anything runs."""
    given: dict[str, Any] = dict(optimizers) if isinstance(optimizers, Mapping) else dict.fromkeys(optimizers)
    given |= {name: None for name in CONTROLS if name not in given}
    if strays := [name for name in grids if name not in given]:
        raise InputError(f"settings were given for {strays[0]}, which is not among {', '.join(given)}")
    methods = [Method(name, made, grids.get(name, None if sweep else {})) for name, made in given.items()]
    for method in methods:
        if method.is_ours or method.grid:
            optimizer = method.optimizer
            for name, values in (method.grid or {}).items():
                for value in values:
                    optim.with_settings(optimizer, **{name: value})
        elif method.given is None and not source_file(method.name).is_file():
            raise InputError(f"{source_file(method.name)}: no such file")
    return methods


def _value(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return {"true": 1.0, "false": 0.0, "none": None}.get(text.lower(), text)


def parse_grids(assignments: Iterable[str]) -> dict[str, Sweep]:
    """From `pso.inertia=0.4,0.7`. Several assignments to one optimizer make a product."""
    grids: dict[str, dict[str, list[Any]]] = {}
    for assignment in assignments:
        target, _, text = assignment.rpartition("=")
        method, _, setting = target.rpartition(".")
        values = [value.strip() for value in text.split(",")]
        if not (method and all(values)):
            raise InputError(f"--set takes OPTIMIZER.SETTING=VALUE[,VALUE…], not {assignment!r}")
        grids.setdefault(method, {})[setting] = list(map(_value, values))
    return dict(grids)


def describe(settings: optim.Optimizer | Setting) -> Setting:
    return {name: np.asarray(value).tolist() for name, value in settings_of(settings).items()}
