"""A long search in chunks, with a progress bar and checkpoints."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from lomt_jax.errors import InputError
from lomt_jax.optim.bounds import Box, region_of
from lomt_jax.optim.costs import flat_cost
from lomt_jax.optim.interface import Optimizer
from lomt_jax.optim.search import Result, SearchState, minimize
from lomt_jax.optim.settings import settings_of
from lomt_jax.runs import folder
from lomt_jax.runs.console import progress_bar
from lomt_jax.runs.identity import fingerprint, program_of

if TYPE_CHECKING:
    from lomt_jax.runs.checkpoints import Checkpoints

SAME_COST = 1e-4  # another processor or release rounds a cost differently, by less than this share


def minimize_in_chunks(
    cost: Callable,
    optimizer: Optimizer,
    bounds: Box,
    *,
    key: PRNGKeyArray,
    evaluations: int,
    chunk: int,
    out: str | os.PathLike[str] | None = None,
    minutes: float | None = None,
    report: Callable[[Result], dict[str, float]] = lambda result: {},
    **problem: Any,
) -> Result:
    """`minimize`, with the same result. `problem` takes its other keywords, such as `args` and `start`.

    After each chunk, the state is saved in `out` and what `report` returns is logged there. A
    second call resumes from `out`. Once `minutes` have passed, it returns with `done` false.
    """
    deadline = time.monotonic() + 60 * (np.inf if minutes is None else minutes)
    # A new function is traced anew, so an edit to anything that the cost calls takes effect.
    advance = partial(minimize, partial(cost), optimizer, bounds, key=key, evaluations=evaluations, **problem)
    run: Any = nullcontext((None, 0, None)) if out is None else _resumed(Path(out), advance)
    with run as (checkpoints, saved, state), progress_bar() as bar:
        row = bar.add_task("", total=evaluations)
        while True:
            result = advance(chunk=chunk, resume=state)
            spent, metrics = int(result.evaluations), {"value": float(result.value), **report(result)}
            bar.update(row, completed=spent, description=f"best {result.value:.6g}")
            if checkpoints is not None and spent > saved:
                checkpoints.save(spent, result.state)
                checkpoints.log(spent, metrics)
            if result.done or time.monotonic() > deadline:
                return result
            state = result.state


@contextmanager
def _resumed(out: Path, advance: partial) -> Iterator[tuple[Checkpoints, int, SearchState | None]]:
    """The locked folder's checkpoints, with the last one's count and state if the run is this one."""
    from lomt_jax.runs.checkpoints import Checkpoints  # Orbax is slow to import

    (cost, optimizer, bounds), given = advance.args, advance.keywords
    region = region_of(bounds, *map(given.get, ("start_range", "start", "widths")))
    space, unflatten = region.flatten()
    flat = partial(flat_cost(cost, unflatten, given.get("args")), key=given["key"], counted=True)  # type: ignore[call-arg]
    template = jax.eval_shape(lambda: advance(chunk=1).state)
    # Programs are spelled differently by each release, so they are compared within one only.
    releases = f"lomt_jax {version('lomt_jax')}, JAX {jax.__version__}, {jax.default_backend()}"
    program = program_of(flat, space.lower)
    programs = {
        f"the cost ({releases})": program.digest,
        f"the optimizer's code ({releases})": program_of(
            lambda args: advance(chunk=1, args=args), given.get("args")
        ).digest,
    }
    settings = {
        "task": getattr(cost.func, "__name__", type(cost.func).__name__),
        "evaluations": given["evaluations"],
        "key": jax.random.key_data(given["key"]).tolist(),
        "method": type(optimizer).__name__,
        **{f"setting {name}": np.asarray(value).tolist() for name, value in settings_of(optimizer).items()},
        "the bounds or the start": fingerprint(region),
        "the data in args": fingerprint(given.get("args")),
        **programs,
    }
    with folder.locked(out):
        if (before := folder.record_of(out)) is None:
            folder.claim(out, settings)
        else:
            earlier = _as_format_1(optimizer, bounds, given) if before.version == 1 else {}
            folder.require_same(out, before.settings, earlier | settings)
        checkpoints = Checkpoints(out)
        saved, state = checkpoints.restore(
            jax.tree.map(lambda leaf: jax.numpy.zeros(leaf.shape, leaf.dtype), template)
        )
        if saved and (program.calls_python or not (before and programs.keys() <= before.settings.keys())):
            _require_same_value(out, flat, state)
        folder.claim(out, settings)
        yield checkpoints, saved, state if saved else None


def _require_same_value(out: Path, flat: partial, state: SearchState) -> None:
    """Where programs cannot be compared, the stored best must still cost what it did, noise apart."""
    noise = [flat(state.ledger.x, key=jax.random.key(seed)) for seed in range(2)]
    stored, now = float(state.ledger.value), float(noise[0])
    if noise[0] == noise[1] and np.isfinite(stored) and not np.isclose(now, stored, SAME_COST, 1e-6):
        raise InputError(
            f"{out}: holds another run (the cost changed: {stored:.6g} at its best is now {now:.6g}); "
            "use a new folder"
        )


def _as_format_1(optimizer: Optimizer, bounds: Box, given: dict[str, Any]) -> dict[str, str]:
    """Run folders of format 1 hold these two digests, of settings that had no limit on speed."""

    def digest(tree: Any) -> str:
        leaves = (leaf for path, leaf in jax.tree.leaves_with_path(tree) if "max_speed" not in str(path))
        return hashlib.sha256(b"".join(np.asarray(leaf).tobytes() for leaf in leaves)).hexdigest()[:16]

    sizes = {name: value for name, value in settings_of(optimizer).items() if isinstance(value, int)}
    name = getattr(getattr(optimizer, "factory", None), "__name__", type(optimizer).__name__)
    problem = {name: value for name, value in given.items() if name not in ("key", "evaluations")}
    return {"optimizer": f"{name} {sizes} {digest(optimizer)}", "problem": digest((bounds, problem))}
