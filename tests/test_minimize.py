import json
import shutil
import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from scipy import optimize

from lomt_jax import InputError, optim
from lomt_jax.runs.folder import locked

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
        ({"optimizer": optim.pso(boundary="bounce")}, "reflect, midpoint"),
        ({"bounds": ([-3, 3], [0, 5])}, "two ways"),
        ({"bounds": np.array([[-3.0, 3], [0, 5]])}, "two ways"),
        ({"bounds": optim.Box(np.zeros(2, int), np.full(2, 9))}, "continuous"),
        ({"bounds": optim.Box([-3e38], [3e38])}, "overflow float32"),
        ({"bounds": optim.Box([0], [1e300])}, "overflow float32"),
        ({"bounds": optim.Box([1e9], [1e9 + 1])}, "too close together for float32"),
        ({"bounds": optim.Box([0], [1e-50])}, "too close together for float32"),
        ({"cost": lambda x: np.sum(np.asarray(x))}, "optim.on_host"),
        ({"cost": lambda x: 1.0 if x[0] > 0 else 0.0}, "optim.on_host"),
        ({"cost": optim.on_host(np.sum), "optimizer": optim.lbfgs()}, "no gradient"),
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


@pytest.mark.parametrize(
    "name", ["abc", "iabc", "dghpso", "rank_de", "hybrid", "lshade", "cma_es", "clpso", "lbfgs"]
)
def test_the_dtype_follows_the_bounds(name):
    with jax.enable_x64():
        for dtype in (np.float32, np.float64):
            bounds = optim.Box(np.zeros(2, dtype), np.ones(2, dtype))
            run = partial(optim.minimize, bowl, optim.by_name(name), bounds, key=KEY, evaluations=200)
            assert jax.eval_shape(run).x.dtype == dtype


def test_importing_optim_loads_nothing_for_images():
    script = "import sys, lomt_jax.optim; print(*{'cv2', 'flax', 'matplotlib', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


@pytest.mark.parametrize(
    "bounds",
    [[(-3, 3), (2, 5)], optimize.Bounds([-3, 2], [3, 5]), (np.array([-3.0, 2]), np.array([3.0, 5]))],
    ids=["pairs", "Bounds", "corners"],
)
def test_scipys_bounds_mean_what_they_mean_there(bounds):
    np.testing.assert_allclose(
        optim.minimize(bowl, optim.pso(), bounds, key=KEY, evaluations=2000).x, [1, 2], atol=0.01
    )


def test_a_result_lies_inside_bounds_that_single_precision_cannot_hold():
    lower = np.random.default_rng(0).uniform(-1e3, 1e3, 50)
    assert (lower.astype(np.float32) < lower).any()
    for sign, start in ((1, lower), (-1, lower + 1)):
        box, flat = optim.Box(lower, lower + 1), lambda x, sign: sign * x.sum()
        x = np.array(
            optim.minimize(flat, optim.pso(), box, key=KEY, evaluations=40, args=sign, start=start).x, float
        )
        assert (lower <= x).all() and (x <= lower + 1).all() and np.abs(x - start).max() < 1e-3


def test_a_setting_takes_its_declared_type():
    assert optim.with_settings(optim.pso(c1=2), c1=1.5, boundary="clip") == optim.pso(c1=1.5, boundary="clip")
    assert optim.with_settings(optim.gradient(optax.sgd, learning_rate=1), learning_rate=0.5).numbers == {
        "learning_rate": 0.5
    }
    assert type(optim.with_settings(optim.lshade(), particles=30.0).particles) is int
    for setting, message in (({"particles": 2.5}, "whole number"), ({"c1": "two"}, "a number")):
        with pytest.raises(InputError, match=message):
            optim.with_settings(optim.pso(), **setting)


def test_a_users_file_imports_its_own_siblings_as_they_are_now(tmp_path):
    for folder, size in (("a", 5), ("b", 6), ("a", 7)):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "sizes.py").write_text(f"SIZE = {size}")
        (tmp_path / folder / "mine.py").write_text(
            "import sizes\nfrom lomt_jax import optim\nmake = lambda: optim.de(sizes.SIZE)"
        )
        assert optim.by_name(f"{tmp_path / folder}/mine.py:make").particles == size


@optim.optimizer
class Dwindling:
    def init(self, key, evaluate, space):
        return space

    def step(self, key, space, evaluate, progress):
        live = jnp.arange(6) < 5 - 4 * progress
        # The rows that are left out would win, if they counted.
        values = evaluate(jnp.where(live[:, None], space.uniform(key, 6), 1), active=live)
        return space, {"left out": jnp.isinf(values).sum()}


def test_only_active_rows_count_or_reach_a_python_cost_and_the_budget_is_spent():
    calls = []
    cost = optim.on_host(lambda x, centre: calls.append(x) or float(np.sum((x - centre) ** 2)))
    found = optim.minimize(cost, Dwindling(), BOX, key=KEY, evaluations=53, args=1.0, targets=[30, 10, -1])
    values = np.sum((np.array(calls) - 1) ** 2, 1)
    assert (
        found.evaluations == len(calls) == 53
        and found.value == pytest.approx(values.min())
        and found.value > 0
    )
    assert found.hits.tolist() == [1 + np.argmax(values <= 30), 1 + np.argmax(values <= 10), np.inf]
    assert found.history.info["left out"][0] == 1 and found.history.info["left out"][-1] >= 4


def test_a_python_cost_gets_named_doubles_and_may_call_jax_itself():
    def cost(x):
        assert isinstance(x["a"], np.float64) and x["b"].shape == (2,)
        return (x["a"] - 1 - 1e-10) ** 2 + float(jnp.sum(0 * jnp.ones(2)))

    with jax.enable_x64():
        box = optim.Box({"a": 1.0, "b": np.zeros(2)}, {"a": 1 + 1e-9, "b": np.ones(2)})
        found = optim.minimize(optim.on_host(cost), optim.pso(10), box, key=KEY, evaluations=300)
        assert float(found.x["a"]) - 1 == pytest.approx(1e-10, 0.05)


@pytest.mark.parametrize("name", ["dghpso", "hybrid"])
def test_watching_records_every_row_that_was_counted(name):
    found = optim.minimize(
        bowl, optim.by_name(name, 4), BOX, key=KEY, evaluations=64, history=999, watch=optim.Population
    )
    x, values = (
        np.concatenate([first, *later]) for first, later in zip(found.first_seen, found.history.seen)
    )
    seen = ~np.isnan(values)
    np.testing.assert_allclose(values[seen], np.sum((x[seen] - 1) ** 2, 1), 1e-5)
    assert np.isnan(x[~seen]).all() and (seen.sum() == 64 if name == "dghpso" else not seen.all())


def test_products_in_a_cost_keep_full_precision():
    lowered = jax.jit(
        lambda m: optim.minimize(lambda x: x @ m @ x, optim.de(), BOX, key=KEY, evaluations=40).value
    )
    products = [line for line in lowered.lower(np.eye(3)).as_text().splitlines() if "dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)


def test_a_long_run_refuses_another_cost_optimizer_or_data_by_name(tmp_path):
    scale = {"factor": 1.0}

    def cost(x, centre):
        return scale["factor"] * shifted(x, centre)

    def run(optimizer=None, args=1.0, bounds=BOX, cost=cost):
        optimizer = optimizer or optim.hybrid(optim.de(), optim.gradient(optax.adam, learning_rate=0.1))
        return optim.minimize_in_chunks(
            cost, optimizer, bounds, key=KEY, evaluations=200, chunk=50, out=tmp_path, args=args, minutes=0
        )

    assert run().evaluations < run().evaluations
    for change, message in [
        ({"args": 2.0}, "the data in args changed"),
        ({"bounds": optim.Box(-4 * np.ones(3), 4)}, "the bounds or the start changed"),
        (
            {"optimizer": optim.hybrid(optim.de(), optim.gradient(optax.sgd, learning_rate=0.1))},
            "optimizer's code",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            run(**change)
    with locked(tmp_path), pytest.raises(InputError, match="in use by another process"):
        run()
    scale["factor"] = 2.0
    with pytest.raises(InputError, match=r"the cost \(.*changed"):
        run()


def test_a_long_run_of_format_1_resumes_unless_its_cost_has_changed(stored, tmp_path):
    folder, scale = shutil.copytree(stored / "search-1", tmp_path / "run"), [2.0]

    def bowl(x):
        return scale[0] * jnp.sum((x - 1) ** 2)

    run = partial(optim.minimize_in_chunks, bowl, bounds=BOX, key=KEY, evaluations=400, chunk=100, out=folder)
    with pytest.raises(InputError, match="the cost changed"):
        run(optim.dghpso(5))
    scale[0] = 1.0
    with pytest.raises(InputError, match="optimizer was"):
        run(optim.dghpso(5, c1=1.0))
    (before,) = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    found = run(optim.dghpso(5))
    assert found.done and found.value < before["value"]
    assert found.history.value[found.history.evaluations == before["step"]] == before["value"]
