"""Optimizers by name, for the command line."""

from collections.abc import Callable
from functools import partial

import optax

from lomt_jax.errors import InputError, choose
from lomt_jax.optim.bees import abc, iabc, mabc
from lomt_jax.optim.comprehensive import clpso
from lomt_jax.optim.covariance import cma_es
from lomt_jax.optim.differential import de, rank_de
from lomt_jax.optim.gradients import gradient, hybrid
from lomt_jax.optim.grouped_swarm import dghpso
from lomt_jax.optim.interface import Optimizer
from lomt_jax.optim.particle_swarm import pso, pso_tsa, qpso
from lomt_jax.optim.population import random_search
from lomt_jax.optim.quasi_newton import lbfgs
from lomt_jax.optim.settings import with_swarm_size
from lomt_jax.optim.shade import lshade
from lomt_jax.runs.user_code import is_reference, load_reference

_adam = partial(gradient, optax.adam, learning_rate=0.05, decay=0.9)

NAMES: dict[str, Callable[[], Optimizer]] = {
    "pso": pso,
    "pso_ring": partial(pso, topology="ring"),
    "pso_von_neumann": partial(pso, topology="von_neumann"),
    "clpso": clpso,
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
    "cma_es": cma_es,
    "lshade": lshade,
    "lbfgs": lbfgs,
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
    return with_swarm_size(made, swarm_size) if swarm_size else made
