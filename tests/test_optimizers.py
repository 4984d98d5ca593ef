"""Each algorithm against something independent: a plain loop, a peer, or its own definition."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import optimize, stats

from lomt_jax import optim
from lomt_jax.eval.bench.optimizers import pyswarms_best
from lomt_jax.optim import functions, keys
from lomt_jax.optim.grouped_swarm import group
from lomt_jax.optim.population import draw_other

KEY = jax.random.key(0)


def run_seeds(function, optimizer, evaluations, seeds=20):
    def run(key):
        return optim.minimize(
            function.cost, optimizer, function.bounds, key=key, evaluations=evaluations, args=function.args
        ).value

    return np.array(jax.vmap(run)(jax.random.split(KEY, seeds)))


def grouping_as_in_the_paper(x, values):
    leaders, ungrouped = np.zeros(len(x), int), list(np.argsort(values))
    while ungrouped:
        leader, *rest = ungrouped
        leaders[leader], ungrouped = leader, []
        gaps = [abs(values[leader] - values[i]) for i in rest]
        distances = [np.linalg.norm(x[leader] - x[i]) for i in rest]
        scaled = [(d - min(distances)) / (max(distances) - min(distances) or 1) for d in distances]
        for i, gap, distance in zip(rest, gaps, scaled):
            if gap < np.mean(gaps) and distance < -sum(d * np.log2(d) for d in scaled if d) / len(rest):
                leaders[i] = leader
            else:
                ungrouped.append(i)
    return leaders


@pytest.mark.parametrize(("particles", "dimensions"), [(2, 1), (20, 10), (100, 790)])
def test_grouping_equals_a_plain_loop(particles, dimensions):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x, values = rng.normal(size=(particles, dimensions)), rng.random(particles)
        assert (
            jax.jit(group)(optim.Population(x, values)).tolist()
            == grouping_as_in_the_paper(x, values).tolist()
        )


@pytest.mark.parametrize("name", [name for name in optim.NAMES if name not in ("random", "pso_tsa")])
def test_every_optimizer_closes_in_on_a_shifted_sphere(name):
    if name == "cma_es":
        pytest.importorskip("evosax")
    assert np.median(run_seeds(functions.make("sphere", 5), optim.by_name(name), 4000, seeds=3)) < 0.01


@pytest.mark.parametrize("name", functions.FUNCTIONS)
def test_pso_and_de_are_no_worse_than_their_peers(name):
    pytest.importorskip("pyswarms")
    function, steps = functions.make(name, 10), 100
    batch = jax.jit(jax.vmap(lambda x: function.cost(x, function.args)))
    swarm = optim.pso(particles=30)
    pyswarms = [
        pyswarms_best(lambda x: np.array(batch(x)), swarm, function.bounds, steps, seed) for seed in range(20)
    ]
    settings = {
        "mutation": 0.5,
        "recombination": 0.9,
        "maxiter": steps - 1,
        "popsize": 3,
        "tol": 0,
        "polish": False,
    }
    settings |= {"strategy": "rand1bin", "init": "random", "updating": "deferred", "vectorized": True}
    scipy = [
        optimize.differential_evolution(
            lambda x: np.array(batch(x.T)), optimize.Bounds(*function.bounds), seed=seed, **settings
        ).fun
        for seed in range(20)
    ]
    for ours, theirs in ((swarm, pyswarms), (optim.de(particles=30), scipy)):
        assert (
            stats.mannwhitneyu(run_seeds(function, ours, 30 * steps), theirs, alternative="greater").pvalue
            > 0.05
        )


def test_functions_match_their_textbook_forms():
    textbook = {
        "sphere": lambda z: z @ z,
        "rosenbrock": lambda z: optimize.rosen(z + 1),
        "rastrigin": lambda z: np.sum(z**2 - 10 * np.cos(2 * np.pi * z) + 10),
        "ackley": lambda z: (
            20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(z**2))) - np.exp(np.cos(2 * np.pi * z).mean())
        ),
        "griewank": lambda z: 1 + z @ z / 4000 - np.prod(np.cos(z / np.sqrt(np.arange(1, 7)))),
    }
    for name, formula in textbook.items():
        cost, _, placement = functions.make(name, 6)
        z = np.random.default_rng(0).normal(size=6)
        assert cost(placement.optimum + placement.rotation @ z, placement) == pytest.approx(formula(z), 1e-3)
        assert cost(placement.optimum, placement) == 0


def test_gradient_equals_a_plain_optax_loop_and_pays_three_evaluations_a_step():
    def cost(x):
        return jnp.sum((x - 3) ** 2)

    x, adam = jnp.zeros(2), optax.adam(0.1)
    state = adam.init(x)
    for _ in range(9):
        update, state = adam.update(jax.grad(cost)(x), state)
        x += update
    optimizer = optim.gradient(optax.adam, learning_rate=0.1)
    result = optim.minimize(cost, optimizer, optim.Box(-5, 5), key=KEY, evaluations=31, start=np.zeros(2))
    np.testing.assert_allclose(result.x, x, 1e-5)
    assert result.evaluations == 30


def test_the_hybrid_polishes_the_swarms_best():
    function = functions.make("sphere", 30)
    swarm, polished = (run_seeds(function, optim.by_name(name), 1500, 3) for name in ("pso", "hybrid"))
    assert (polished < swarm / 10).all()


def test_walking_coordinates_ignore_the_swarms_pull():
    def run(walk):
        swarm = optim.pso_tsa(noise=0.0, walk=np.array(walk))
        result = optim.minimize(jnp.sum, swarm, optim.Box([0, 0], [1, 1]), key=KEY, evaluations=400)
        return np.array(result.state.optimizer.now.x)

    still, one_flies = run([True, True]), run([False, True])
    assert (still[:, 1] == one_flies[:, 1]).all() and (still[:, 0] != one_flies[:, 0]).any()


def test_weighted_draws_skip_the_taken_and_keep_their_odds():
    taken = [jnp.full(20_000, 3), jnp.full(20_000, 1)]
    drawn = draw_other(KEY, taken, 6, jnp.array([5, 4, 0, 2, 1, 4]))
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), [0.5, 0, 0, 0, 0.1, 0.4], atol=0.015)
    assert set(draw_other(KEY, taken, 5).tolist()) == {0, 2, 4}


def test_the_generator_is_uniform_and_its_streams_unrelated():
    words = keys.words_of(KEY)
    streams = [*jax.random.split(keys.key_at(words, 0), 3), *(keys.key_at(words, n) for n in range(3))]
    draws = np.array([jax.random.uniform(key, (50_000,)) for key in streams])
    assert min(stats.kstest(row, "uniform").pvalue for row in draws) > 0.001
    correlations = np.corrcoef(np.concatenate([draws[:, 1:], draws[:, :-1]])) - np.eye(12)
    assert np.abs(correlations).max() < 0.02
