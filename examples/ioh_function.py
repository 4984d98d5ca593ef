"""A cost that JAX cannot trace: a function of the ioh package. One of a CEC suite is wrapped the same way.

lomt compare examples/ioh_function.py:make --optimizers pso,lshade,cma_es
"""

import ioh

from lomt_jax import optim
from lomt_jax.eval.compare import Problem


def make():
    function = ioh.get_problem("Rosenbrock", instance=1, dimension=5)
    cost = optim.on_host(lambda x: function(x) - function.optimum.y)
    bounds = optim.Box(function.bounds.lb, function.bounds.ub)
    return Problem("ioh's Rosenbrock", cost, bounds, evaluations=5000, double_precision=True)
