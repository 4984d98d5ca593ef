"""The methods of a comparison, and the settings that each may try."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from lomt_jax import optim
from lomt_jax.errors import InputError
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.eval.compare.trials import unoptimized
from lomt_jax.optim.registry import identity_of, settings_of
from lomt_jax.runs.folder import fingerprint
from lomt_jax.runs.user_code import is_reference, source_file

Grid = Mapping[str, Sequence[float]]
DEFAULT_OPTIMIZERS = ("pso", "pso_tsa", "dghpso", "de", "adam", "hybrid")
CONTROLS = ("random", "start")

_RATES = {"learning_rate": (0.003, 0.01, 0.03, 0.1, 0.3)}
_SCALES = {"scale": (0.3, 0.4, 0.5, 0.7, 0.9)}
_INERTIAS = {"inertia": (0.2, 0.4, 0.6, 0.7298, 0.9)}
# Every method gets five values of its most telling setting, so none is favoured by a wider search.
SWEEPS: dict[str, Grid] = {
    "pso": {"inertia": (0.2, 0.35, 0.5, 0.6, 0.7298)},
    "pso_tsa": {"c2": (0.3, 0.6, 1.2, 1.6, 2.0)},
    "dghpso": _INERTIAS,
    "dghpso_no_ls": _INERTIAS,
    "qpso": {"beta": (0.4, 0.6, 0.8, 1.0, 1.2)},
    "abc": {"limit": (0.01, 0.03, 0.1, 0.3, 1.0)},
    "mabc": {"fallback": (0.1, 0.3, 0.5, 0.7, 0.9)},
    "iabc": {"greed": (0.1, 0.25, 0.5, 0.75, 1.0)},
    "de": _SCALES,
    "rank_de": _SCALES,
    "adam": _RATES,
    "sgd": {"learning_rate": (0.0001, 0.001, 0.01, 0.1, 1.0)},
    "hybrid": _RATES,
    "cma_es": {"std_init": (0.125, 0.25, 0.5, 1.0, 2.0)},
}


@dataclass(frozen=True)
class Method:
    name: str
    given: optim.Optimizer | None  # None where the name says which
    grid: Grid | None  # None where the default sweep applies

    @property
    def is_ours(self) -> bool:
        return self.given is None and not is_reference(self.name)

    def optimizer(self, swarm_size: int | None = None) -> optim.Optimizer:
        if self.given is not None:
            return self.given
        return unoptimized() if self.name == "start" else optim.by_name(self.name, swarm_size)

    def candidates(self, problem: Problem, particles: int) -> list[tuple[dict[str, float], optim.Optimizer]]:
        grid = self.grid
        if grid is None:
            sweep = SWEEPS.get(self.name, {}) if self.is_ours else {}
            grid = {
                k: [v * problem.step_size for v in values] if k == "learning_rate" else values
                for k, values in sweep.items()
            }
        base = self.optimizer(particles)
        settings = [dict(zip(grid, values)) for values in product(*grid.values())]
        return [(setting, problem.adapt(optim.with_settings(base, **setting))) for setting in settings]

    def identity(self) -> str:
        """Changes with the method's code or settings, so that stale results are not resumed."""
        if self.given is not None:
            return identity_of(self.given)
        return self.name if self.is_ours else fingerprint(source_file(self.name).read_bytes())


def make_methods(
    optimizers: Iterable[str] | Mapping[str, optim.Optimizer], grids: Mapping[str, Grid], sweep: bool
) -> list[Method]:
    """With the controls added. Unknown names and settings are refused before anything runs."""
    given: dict[str, Any] = dict(optimizers) if isinstance(optimizers, Mapping) else dict.fromkeys(optimizers)
    given |= {name: None for name in CONTROLS if name not in given}
    if strays := [name for name in grids if name not in given]:
        raise InputError(f"settings were given for {strays[0]}, which is not among {', '.join(given)}")
    methods = [Method(name, made, grids.get(name, None if sweep else {})) for name, made in given.items()]
    for method in methods:
        if method.is_ours or method.grid:
            optimizer = method.optimizer()
            for name, values in (method.grid or {}).items():
                for value in values:
                    optim.with_settings(optimizer, **{name: value})
        elif method.given is None and not source_file(method.name).is_file():
            raise InputError(f"{source_file(method.name)}: no such file")
    return methods


def parse_grids(assignments: Iterable[str]) -> dict[str, Grid]:
    """From `pso.inertia=0.4,0.7`. Several assignments to one optimizer make a product."""
    grids: dict[str, dict[str, list[float]]] = {}
    for assignment in assignments:
        target, _, text = assignment.rpartition("=")
        method, _, setting = target.rpartition(".")
        try:
            values = [
                float({"true": 1, "false": 0}.get(value.strip().lower(), value)) for value in text.split(",")
            ]
        except ValueError:
            values = []
        if not (method and values):
            raise InputError(f"--set takes OPTIMIZER.SETTING=NUMBER[,NUMBER…], not {assignment!r}")
        grids.setdefault(method, {})[setting] = values
    return dict(grids)


def describe(optimizer: optim.Optimizer) -> dict[str, Any]:
    return {name: value for name, value in settings_of(optimizer).items() if value is not None}
