"""Rank optimizers on a problem: `compare`, and the `Problem` that users can write themselves."""

from lomt_jax.eval.compare.comparison import compare
from lomt_jax.eval.compare.problem import Measures, Problem

__all__ = ["Measures", "Problem", "compare"]
