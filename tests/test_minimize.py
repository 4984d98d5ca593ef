import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from lomt_jax import InputError, optim

KEY = jax.random.key(0)
BOX = optim.Box(-5 * np.ones(3), 5 * np.ones(3))


def bowl(x):
    return jnp.sum((x - 1) ** 2)


def shifted(x, centre):
    return jnp.sum((x - centre) ** 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bounds": optim.Box([0, 2], [1, 1])}, r"reversed.*coordinate 1"),
        ({"bounds": optim.Box(np.zeros(2), np.ones(3))}, "one shape"),
        ({"bounds": optim.Box(np.zeros(2), np.inf)}, "finite start_range"),
        ({"start": np.full(3, 9.0)}, "start lies outside"),
        ({"start_range": optim.Box(-9, 0)}, "leaves the bounds"),
        ({"optimizer": optim.de(particles=3)}, "at least 4"),
        ({"optimizer": optim.pso(particles=1)}, "at least 2"),
        ({"optimizer": optim.pso}, "instance"),
        ({"optimizer": optim.gradient(optax.lbfgs)}, "linesearch=None"),
        ({"evaluations": 39}, "under one generation"),
        ({"cost": lambda x: x}, "one scalar"),
        ({"cost": lambda x: (x[0], x[1])}, "one scalar"),
    ],
)
def test_mistakes_get_a_clear_error(changes, message):
    call = {"cost": bowl, "optimizer": optim.pso(), "bounds": BOX, "evaluations": 100, **changes}
    with pytest.raises(InputError, match=message):
        optim.minimize(**call, key=KEY)


def test_a_flax_modules_weights_can_be_evolved():
    graph, template = nnx.split(nnx.Linear(2, 1, rngs=nnx.Rngs(0)))
    inputs = np.random.default_rng(0).normal(size=(20, 2))

    def error(weights):
        return jnp.mean((nnx.merge(graph, weights)(inputs)[:, 0] - inputs @ [2, -1] - 0.5) ** 2)

    result = optim.minimize(error, optim.de(), optim.Box(-3, 3), key=KEY, evaluations=3000, start=template)
    np.testing.assert_allclose(nnx.merge(graph, result.x).kernel[:, 0], [2, -1], atol=0.01)


def test_the_start_is_evaluated_and_the_search_leaves_its_starting_range():
    assert optim.minimize(bowl, optim.pso(), BOX, key=KEY, evaluations=40, start=np.ones(3)).value == 0
    unbounded = optim.Box(np.full(3, -np.inf), np.inf)
    assert (
        optim.minimize(
            bowl, optim.pso(), unbounded, key=KEY, evaluations=2000, start_range=optim.Box(-3, -2)
        ).value
        < 1e-3
    )


def test_vmap_over_hyper_parameters_and_args_equals_single_runs():
    def run(inertia, centre):
        return optim.minimize(
            shifted, optim.pso(inertia=inertia), BOX, key=KEY, evaluations=200, args=centre
        ).x

    inertias, centres = jnp.array([0.3, 0.8]), jnp.array([[1.0, 2, 3], [-1, 0, 4]])
    np.testing.assert_allclose(jax.vmap(run)(inertias, centres), list(map(run, inertias, centres)), atol=1e-4)


def test_the_history_does_not_grow_with_the_budget():
    short, long = (
        optim.minimize(bowl, optim.dghpso(particles=5), BOX, key=KEY, evaluations=n) for n in (50, 30_005)
    )
    assert short.history.evaluations.tolist() == [20, 35, 50]
    assert long.history.value.shape == long.history.info["groups"].shape == (100,)
    assert (np.diff(long.history.evaluations) == 300).all()
    assert long.history.value[-1] == long.value


@optim.optimizer
class Clock:
    def init(self, key, evaluate, space):
        return space.sample(key, 2)

    def step(self, key, state, evaluate, progress):
        return state, {"progress": progress, "values": evaluate(state)}


def test_progress_spans_the_whole_budget_across_chunks():
    run = partial(optim.minimize, bowl, Clock(), BOX, key=KEY, evaluations=10)
    first = run(chunk=4)
    assert (first.evaluations, first.done) == (4, False)
    np.testing.assert_allclose(run(resume=first.state).history.info["progress"], np.linspace(0, 1, 5))


def test_one_batch_shares_the_costs_key():
    result = optim.minimize(lambda x, key: jax.random.uniform(key), Clock(), BOX, key=KEY, evaluations=10)
    values = np.array(result.history.info["values"])
    assert (values[:, 0] == values[:, 1]).all() and len(set(values[:, 0])) == 5


def test_a_long_run_resumes_from_its_checkpoint_exactly(tmp_path):
    problem = (bowl, optim.qpso(), BOX)
    run = partial(optim.minimize_in_chunks, *problem, key=KEY, evaluations=600, chunk=100, out=tmp_path)
    assert not run(minutes=0).done
    jax.tree.map(np.testing.assert_array_equal, run(), optim.minimize(*problem, key=KEY, evaluations=600))
    assert run().evaluations == 600
    with pytest.raises(InputError, match="another run"):
        run(key=jax.random.key(1))


def test_the_stall_rule_stops_after_five_flat_generations():
    result = optim.minimize(
        lambda x: 0 * x[0], optim.pso(), BOX, key=KEY, evaluations=420, stall=optim.Stall()
    )
    assert result.evaluations == 120


def test_without_any_finite_cost_the_value_is_infinite_and_x_is_in_bounds():
    result = optim.minimize(lambda x: jnp.nan * x[0], optim.dghpso(), BOX, key=KEY, evaluations=200)
    assert result.value == np.inf and (np.abs(result.x) <= 5).all()


@pytest.mark.parametrize("name", ["abc", "iabc", "dghpso", "rank_de", "hybrid"])
def test_the_dtype_follows_the_bounds(name):
    with jax.enable_x64():
        for dtype in (np.float32, np.float64):
            bounds = optim.Box(np.zeros(2, dtype), np.ones(2, dtype))
            run = partial(optim.minimize, bowl, optim.by_name(name), bounds, key=KEY, evaluations=200)
            assert jax.eval_shape(run).x.dtype == dtype


def test_importing_optim_loads_nothing_for_images():
    script = "import sys, lomt_jax.optim; print(*{'cv2', 'flax', 'matplotlib', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""
