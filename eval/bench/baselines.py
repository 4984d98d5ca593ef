"""The share of BBOB's targets that our baselines reach, beside a peer's of each, at one budget."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import jax
import numpy as np

from lomt_jax import devices, optim
from lomt_jax.eval.bench.timing import Row, installed, once
from lomt_jax.eval.compare.statistics import wilcoxon
from lomt_jax.optim import bbob

DIMENSIONS, EVALUATIONS = 10, 5000
REACH = 5.0


def _ioh(function: int, instance: int) -> Callable[[Any], Any]:
    import ioh

    problem = ioh.get_problem(function, instance, DIMENSIONS)
    lowest = problem.optimum.y
    return lambda x: np.subtract(problem(x), lowest)


def _cma(function: int, instance: int) -> float:
    """Restarted at the same population size, from the same σ."""
    import cma

    cost, rng, spent, best = _ioh(function, instance), np.random.default_rng(instance), 0, np.inf
    while spent < EVALUATIONS and best > bbob.TARGETS[-1]:
        options = {"bounds": [-REACH, REACH], "seed": int(rng.integers(1, 2**31)), "verbose": -9}
        search = cma.CMAEvolutionStrategy(rng.uniform(-REACH, REACH, DIMENSIONS), REACH / 2, options)
        while spent < EVALUATIONS and best > bbob.TARGETS[-1] and not search.stop():
            search.tell(x := search.ask(), (values := cost(np.array(x))).tolist())
            spent, best = spent + len(x), min(best, values.min())
    return best


def _niapy(name: str, function: int, instance: int) -> float:
    from niapy.algorithms import basic, modified
    from niapy.problems import Problem
    from niapy.task import Task

    cost = _ioh(function, instance)

    class Wrapped(Problem):
        def _evaluate(self, x: np.ndarray) -> float:
            return float(cost(x))

    algorithm = (
        modified.LpsrSuccessHistoryAdaptiveDifferentialEvolution(18 * DIMENSIONS, seed=instance)
        if name == "lshade"
        else basic.ComprehensiveLearningParticleSwarmOptimizer(population_size=20, seed=instance)
    )
    return algorithm.run(Task(Wrapped(DIMENSIONS, -REACH, REACH), max_evals=EVALUATIONS))[1]


_with_gradient = jax.jit(jax.value_and_grad(bbob.any_function))


def _scipy(function: int, instance: int) -> float:
    """L-BFGS-B on our gradients, restarted at random, and paying as ours does."""
    from scipy.optimize import minimize

    args = jax.device_put((np.int32(function), bbob.make(function, DIMENSIONS, instance).args))
    rng, values, most = np.random.default_rng(instance), [np.inf], EVALUATIONS // optim.GRADIENT_COST

    def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = map(np.asarray, _with_gradient(x, args))
        values.append(float(value))
        return values[-1], slope

    while len(values) <= most and min(values) > bbob.TARGETS[-1]:
        start, options = rng.uniform(-REACH, REACH, DIMENSIONS), {"maxfun": most + 1 - len(values)}
        minimize(
            cost,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=[(-REACH, REACH)] * DIMENSIONS,
            tol=0,
            options=options,
        )
    return min(values[: most + 1])


def _ours(name: str, instances: int) -> np.ndarray:
    bounds = bbob.make(1, DIMENSIONS).bounds

    def run(function: Any, key: Any, instance: Any) -> Any:
        options = {"key": key, "evaluations": EVALUATIONS, "args": (function, instance), "history": 1}
        return optim.minimize(bbob.any_function, optim.by_name(name), bounds, **options).value

    batch, keys = jax.jit(jax.vmap(run, (None, 0, 0))), jax.random.split(jax.random.key(0), instances)
    data = ([bbob.make(f, DIMENSIONS, 1 + k).args for k in range(instances)] for f in bbob.NAMES)
    return np.ravel([batch(f, keys, devices.stack(some)) for f, some in zip(bbob.NAMES, data)])


# Each with its peer's package, its run, and the instances of each function.
PEERS: dict[str, tuple[str, Callable[[int, int], float], int]] = {
    "cma_es": ("cma", _cma, 15),
    "lshade": ("niapy", partial(_niapy, "lshade"), 2),
    "clpso": ("niapy", partial(_niapy, "clpso"), 2),
    "lbfgs": ("scipy", _scipy, 5),
}


def baselines() -> Iterator[Row]:
    for name, (package, peer, instances) in PEERS.items():
        if installed(package) and installed("ioh"):
            runs = list(product(bbob.NAMES, range(1, instances + 1)))
            with jax.enable_x64():
                seconds, ours = once(partial(_ours, name, instances))
                peer_seconds, theirs = once(lambda peer=peer, runs=runs: [peer(*run) for run in runs])  # type: ignore[misc]
            shares = [np.mean(np.array(costs)[:, None] <= bbob.TARGETS, 1) for costs in (ours, theirs)]
            reached = "targets {:.1%}; the peer's {:.1%}".format(*np.mean(shares, 1))
            case = f"{name} on BBOB, {DIMENSIONS}-D, {len(runs)} runs of {EVALUATIONS:,} evaluations"
            yield Row(case, seconds, package, peer_seconds, f"{reached}; p {wilcoxon(*shares):.2g}")
