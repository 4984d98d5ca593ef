"""A whole BBOB campaign, beside pymoo on the ioh package's functions."""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from lomt_jax.eval.bench.commands import run_lomt
from lomt_jax.eval.bench.timing import Row, installed, once
from lomt_jax.eval.compare.problems import PARTICLES

FUNCTIONS, INSTANCES, DIMENSIONS, EVALUATIONS = 24, 15, 10, 100_000
PEERS_FUNCTIONS = (1, 15, 21)  # cheap, middling and dear; one instance of each stands for the peer's campaign


def _pymoo_run(method: str, function: int) -> Any:
    import ioh
    from pymoo.algorithms.soo.nonconvex.de import DE
    from pymoo.algorithms.soo.nonconvex.pso import PSO
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    cost = ioh.get_problem(function, 1, DIMENSIONS)

    class Batched(Problem):
        def _evaluate(self, x: np.ndarray, out: dict[str, Any], *_: Any, **__: Any) -> None:
            out["F"] = np.array(cost(x))

    # Its PSO would otherwise adapt its coefficients, which is slower and another method.
    algorithm = (
        PSO(PARTICLES, adaptive=False, pertube_best=False)
        if method == "pso"
        else DE(PARTICLES, variant="DE/rand/1/bin")
    )
    return minimize(Batched(DIMENSIONS, 1, xl=-5.0, xu=5.0), algorithm, ("n_eval", EVALUATIONS), seed=0)


def campaign() -> Iterator[Row]:
    """Ours is the whole command from an empty cache, with its random-search control and its report."""
    command = f"compare bbob --optimizers pso,de --no-sweep --seeds {INSTANCES} --out out"
    sizes = f"--dimensions {DIMENSIONS} --evaluations {EVALUATIONS}"
    with tempfile.TemporaryDirectory() as folder:
        ours = run_lomt(f"{command} {sizes}".split(), Path(folder), XDG_CACHE_HOME=folder)
    case = f"BBOB, {FUNCTIONS} functions × {INSTANCES} instances × {EVALUATIONS:,} evaluations, PSO and DE"
    if not (installed("pymoo") and installed("ioh")):
        yield Row(case, ours.seconds, notes=ours.memory)
        return
    runs = list(product(("pso", "de"), PEERS_FUNCTIONS))
    part, whole = once(lambda: [_pymoo_run(*run) for run in runs])[0], 2 * FUNCTIONS * INSTANCES
    notes = f"{ours.memory}; the peer's is scaled from {len(runs)} of the {whole} runs"
    yield Row(case, ours.seconds, "pymoo on ioh", part * whole / len(runs), notes)
