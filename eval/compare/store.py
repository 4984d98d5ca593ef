"""Runs on disk, each under the digest of what was computed. So none goes stale, and none is overwritten."""

import io
import zlib
from collections.abc import Callable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import jax
import numpy as np

from lomt_jax import devices, optim
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.eval.compare.trials import Runner, Trials, cost_of, data_of
from lomt_jax.runs.console import messages
from lomt_jax.runs.files import write_whole
from lomt_jax.runs.identity import fingerprint

DAMAGED_ARCHIVE = (BadZipFile, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError, zlib.error)
CURVE = "curve "


class Identity(NamedTuple):
    code: str  # the lowered program of one run: the optimizer, the cost, the judge, the bounds and the budget
    settings: str
    data: str


class Stored(NamedTuple):
    trials: Trials  # over the instances, or with a leading axis of seeds too
    seconds: float  # of one run in its batch
    compile_seconds: float


class Fetched(NamedTuple):
    identity: Identity
    runs: Stored
    new: int  # how many of its seeds had to be run


def _read(file: Path) -> dict[str, Stored]:
    """By seed, with the digest of that seed's data."""
    try:
        with np.load(file) as saved:
            curves = {name.removeprefix(CURVE): saved[name] for name in saved if name.startswith(CURVE)}
            trials = Trials(*(saved[name] for name in Trials._fields[:-1]), curves)  # type: ignore[call-arg]
            rows = zip(saved["seeds"].tolist(), saved["timings"].tolist())
            return {
                seed: Stored(jax.tree.map(itemgetter(k), trials), *timing)
                for k, (seed, timing) in enumerate(rows)
            }
    except FileNotFoundError:
        return {}
    except DAMAGED_ARCHIVE:
        messages.print(f"{file} is damaged, so its runs are made again")
        return {}


def _write(file: Path, runs: dict[str, Stored]) -> None:
    trials, *timings = devices.stack(list(runs.values()))
    arrays = trials._asdict()
    arrays |= {CURVE + name: curve for name, curve in arrays.pop("curves").items()}
    np.savez(content := io.BytesIO(), seeds=list(runs), timings=np.transpose(timings), **arrays)
    write_whole(file, content.getvalue())


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._digests: dict[int, tuple[object, str]] = {}
        if jax.process_index() == 0:  # another could get there before the run's record
            folder.mkdir(exist_ok=True)

    def _data(self, problem: Problem) -> str:
        if id(problem.args) not in self._digests:  # the args are kept with it, so their id is not reused
            self._digests[id(problem.args)] = problem.args, fingerprint(problem.args)
        return self._digests[id(problem.args)][1]

    def _identity(self, runner: Runner, problem: Problem, optimizer: optim.Optimizer) -> Identity:
        code = fingerprint((runner.program(problem, optimizer).digest, jax.default_backend()))
        return Identity(code, fingerprint(optimizer), self._data(problem))

    def _file(self, identity: Identity) -> Path:
        return self.folder / f"{fingerprint(identity)}.npz"

    def has(self, runner: Runner, problem: Problem, optimizer: optim.Optimizer) -> bool:
        return self._file(self._identity(runner, problem, optimizer)).exists()

    def fetch(
        self,
        runner: Runner,
        problem: Problem,
        optimizers: Sequence[optim.Optimizer],
        seeds: Sequence[int],
        before_running: Callable[[], None],
    ) -> list[Fetched]:
        """Each optimizer's runs with these seeds. Those that are missing are made together, and stored."""
        identities = [self._identity(runner, problem, optimizer) for optimizer in optimizers]
        names = {seed: f"{seed} {fingerprint(data_of(problem, seed)[2])}" for seed in seeds}
        stored = [_read(self._file(identity)) for identity in identities]
        absent = np.array([[name not in runs for name in names.values()] for runs in stored])
        for place, optimizer in enumerate(optimizers):
            if runner.program(problem, optimizer).calls_python and not self._still_holds(
                problem, stored[place], names
            ):
                messages.print(
                    f"{problem.name}: the cost has changed, or is noisy, so its stored runs are replaced"
                )
                absent[place], stored[place] = True, {}
        absent = devices.on_any_process(absent)
        if missing := [(place, seeds[column]) for place, column in np.argwhere(absent).tolist()]:
            before_running()
            for (place, seed), found in zip(
                missing, runner(problem, [(optimizers[p], seed) for p, seed in missing])
            ):
                stored[place][names[seed]] = Stored(*found, runner.compile_seconds)
        fetched = []
        for identity, runs, new in zip(identities, stored, absent.sum(1).tolist()):
            if new and jax.process_index() == 0:
                _write(self._file(identity), runs)
            trials, seconds, compiling = devices.stack([runs[name] for name in names.values()])
            fetched.append(
                Fetched(identity, Stored(trials, float(seconds.mean()), float(compiling.max())), new)
            )
        return fetched

    def _still_holds(self, problem: Problem, runs: dict[str, Stored], names: dict[int, str]) -> bool:
        """No digest covers a cost that Python computes, so it is asked again for each stored best."""
        found = [(seed, runs[name].trials) for seed, name in names.items() if name in runs]
        return all(
            not np.isfinite(value) or np.isclose(cost_of(problem, seed, instance)(x), value, 1e-5, 0)
            for seed, trials in found
            for instance, (x, value) in enumerate(zip(trials.x, trials.value))
        )
