"""A long search in chunks, with a progress bar and checkpoints."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from lomt_jax.optim.interface import Optimizer
from lomt_jax.optim.registry import identity_of
from lomt_jax.optim.search import Result, minimize
from lomt_jax.optim.space import Box
from lomt_jax.runs.console import progress_bar
from lomt_jax.runs.folder import fingerprint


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

    def advance(state: Any, chunk: int) -> Result:
        return minimize(
            cost, optimizer, bounds, key=key, evaluations=evaluations, chunk=chunk, resume=state, **problem
        )

    result, saved, checkpoints = advance(None, 1), 0, None
    if out is not None:
        from lomt_jax.runs.checkpoints import Checkpoints  # Orbax is slow to import

        settings = {
            "task": getattr(cost, "__name__", type(cost).__name__),
            "optimizer": identity_of(optimizer),
            "evaluations": evaluations,
            "key": jax.random.key_data(key).tolist(),
            "problem": fingerprint((bounds, problem)),
        }
        checkpoints = Checkpoints(Path(out), settings)
        saved, state = checkpoints.restore(result.state)
        result = result._replace(state=state)
    with progress_bar() as bar:
        row = bar.add_task("", total=evaluations)
        while True:
            result = advance(result.state, chunk)
            spent, metrics = int(result.evaluations), {"value": float(result.value), **report(result)}
            bar.update(row, completed=spent, description=f"best {result.value:.6g}")
            if checkpoints is not None and spent > saved:
                checkpoints.save(spent, result.state)
                checkpoints.log(spent, metrics)
            if result.done or time.monotonic() > deadline:
                return result
