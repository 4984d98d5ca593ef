"""Swarms and gradient methods behind one interface. Pure JAX; nothing here knows of images."""

from lomt_jax.optim import bbob, functions
from lomt_jax.optim.bees import abc, iabc, mabc
from lomt_jax.optim.bounds import Box
from lomt_jax.optim.comprehensive import clpso
from lomt_jax.optim.contract import ContractError, check_contract
from lomt_jax.optim.costs import on_host
from lomt_jax.optim.covariance import cma_es
from lomt_jax.optim.differential import de, rank_de
from lomt_jax.optim.evaluator import GRADIENT_COST, Evaluator
from lomt_jax.optim.evosax_adapter import from_evosax
from lomt_jax.optim.gradients import gradient, hybrid
from lomt_jax.optim.grouped_swarm import dghpso
from lomt_jax.optim.interface import Optimizer, optimizer, static
from lomt_jax.optim.long_run import minimize_in_chunks
from lomt_jax.optim.particle_swarm import Swarm, pso, pso_tsa, qpso
from lomt_jax.optim.population import Population, random_search
from lomt_jax.optim.quasi_newton import lbfgs
from lomt_jax.optim.registry import NAMES, by_name
from lomt_jax.optim.search import History, Result, Stall, minimize
from lomt_jax.optim.settings import with_settings
from lomt_jax.optim.shade import lshade
from lomt_jax.optim.space import Space

__all__ = [
    "GRADIENT_COST",
    "NAMES",
    "Box",
    "ContractError",
    "Evaluator",
    "History",
    "Optimizer",
    "Population",
    "Result",
    "Space",
    "Stall",
    "Swarm",
    "abc",
    "bbob",
    "by_name",
    "check_contract",
    "clpso",
    "cma_es",
    "de",
    "dghpso",
    "from_evosax",
    "functions",
    "gradient",
    "hybrid",
    "iabc",
    "lbfgs",
    "lshade",
    "mabc",
    "minimize",
    "minimize_in_chunks",
    "on_host",
    "optimizer",
    "pso",
    "pso_tsa",
    "qpso",
    "random_search",
    "rank_de",
    "static",
    "with_settings",
]
