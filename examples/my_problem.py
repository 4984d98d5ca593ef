"""A problem of your own: fit a damped wave to noisy samples.

lomt compare examples/my_problem.py:make --optimizers pso,de,adam
"""

import jax.numpy as jnp
import numpy as np

from lomt_jax import optim
from lomt_jax.eval.compare import Problem


def misfit(wave, samples):
    times, heights = samples
    predicted = jnp.exp(-wave["damping"] * times) * jnp.cos(wave["frequency"] * times)
    return jnp.mean((predicted - heights) ** 2)


def make():
    times = np.linspace(0, 10, 200)
    heights = np.exp(-0.2 * times) * np.cos(7 * times) + np.random.default_rng(0).normal(0, 0.1, 200)
    bounds = optim.Box({"damping": 0.0, "frequency": 0.0}, {"damping": 2.0, "frequency": 20.0})
    return Problem("wave", misfit, bounds, args=(times, heights), evaluations=1000)
