import jax
import numpy as np
import pytest

from lomt_jax import InputError, optim
from lomt_jax.optim import bbob


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


@pytest.mark.parametrize("dimensions", [2, 10, 70])
def test_every_function_equals_iohs(dimensions):
    ioh, rng = pytest.importorskip("ioh"), np.random.default_rng(0)
    ours = jax.jit(jax.vmap(bbob.any_function, (0, None)))
    for function in bbob.NAMES:
        for instance in (1, 15, 100_002):
            theirs, shape = ioh.get_problem(function, instance, dimensions), (5, dimensions)
            x = np.r_[
                rng.uniform(-5, 5, shape),
                rng.uniform(-7, 7, shape),
                theirs.optimum.x + rng.normal(0, 0.01, shape),
            ]
            found = ours(x, (function, bbob.make(function, dimensions, instance).args))
            np.testing.assert_allclose(
                found, np.array(theirs(x)) - theirs.optimum.y, 1e-9, 1e-6, err_msg=str(function)
            )


def test_optima_cost_nothing_and_gradients_equal_finite_differences():
    both = jax.jit(jax.vmap(jax.value_and_grad(bbob.any_function), (0, None)))
    x = np.random.default_rng(1).uniform(-4, 4, 3)
    for function in bbob.NAMES:
        at, step = bbob.make(function, 3, 2).args, 1e-10 if function == 16 else 1e-6
        values, slopes = both(
            np.r_[[at.optimum, x], x + step * np.eye(3), x - step * np.eye(3)], (function, at)
        )
        assert abs(values[0]) < 1e-9 < values[1] and np.isfinite(slopes).all(), function
        if function != 23:  # Katsuura's has a kink at every scale
            np.testing.assert_allclose(
                slopes[1], (values[2:5] - values[5:]) / 2 / step, 1e-3, 1e-5, err_msg=str(function)
            )


def test_make_gives_a_problem_for_minimize_and_refuses_what_the_suite_lacks():
    cost, bounds, args = bbob.make(8, 4, instance=3)
    found = optim.minimize(cost, optim.lbfgs(), bounds, key=jax.random.key(0), evaluations=1500, args=args)
    np.testing.assert_allclose(found.x, args.optimum, atol=1e-5)
    for wrong in ((0, 5), (25, 5), (1, 1), (1, 5, -1), ("1", 5)):
        with pytest.raises(InputError, match="functions 1 to 24"):
            bbob.make(*wrong)
