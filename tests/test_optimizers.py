"""Each algorithm against something independent: a plain loop, a peer, or its own definition."""

from functools import partial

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
from lomt_jax.optim.population import draw_other, random_below, two_uniforms_like, uniform_like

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
        gaps = [abs(1 / (1 + values[leader]) - 1 / (1 + values[i])) for i in rest]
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
        x, values = rng.normal(size=(particles, dimensions)), 5 * rng.random(particles)
        assert (
            jax.jit(group)(optim.Population(x, values)).tolist()
            == grouping_as_in_the_paper(x, values).tolist()
        )


def sphere(x, centre):
    return jnp.sum((x - centre) ** 2)


@pytest.mark.parametrize("name", [name for name in optim.NAMES if name != "random"])
def test_every_optimizer_finds_an_optimum_in_the_middle_near_a_bound_and_on_it(name):
    # DE needs four members a dimension. PSO-TSA has no inertia weight and never rests; chance reaches 15.
    optimizer, tolerance = (
        optim.by_name(name, 40 if name.endswith("de") else None),
        np.array([3, 0.2, 0.01]) if name == "pso_tsa" else 0.01,
    )

    def run(key, centre):
        return optim.minimize(
            sphere, optimizer, optim.Box(np.zeros(10), 10), key=key, evaluations=15_000, args=centre
        )

    found = jax.vmap(run)(jax.random.split(KEY, 15), np.repeat([4.0, 9.5, 10.0], 5))
    assert (np.median(found.value.reshape(3, 5), 1) < tolerance).all()
    assert (found.x[5:10] < 10).all()


def test_clipping_is_what_stuck_a_swarm_to_the_bound():
    function = functions.Function(sphere, optim.Box(np.zeros(10), 10), 9.5)
    assert np.mean(run_seeds(function, optim.pso(boundary="clip", max_speed=None), 5000) > 0.2) > 0.5


def test_each_boundary_rule_equals_its_definition():
    space = optim.Space(*jnp.array([[0.0], [10], [0], [10]]), None)
    before, moved = jnp.array([[8.0], [1.0], [5.0]]), jnp.array([[13.0], [-2.0], [6.0]])
    rules = {"clip": [10, 0, 6], "reflect": [7, 2, 6], "midpoint": [9, 0.5, 6], "wrap": [3, 8, 6]}
    for rule, expected in rules.items():
        assert space.confine(KEY, moved, before, rule).ravel().tolist() == expected
    drawn = space.confine(KEY, jnp.tile(moved, (3000, 1)), jnp.tile(before, (3000, 1)), "random").reshape(
        -1, 3
    )
    assert (drawn[:, 2] == 6).all() and stats.kstest(drawn[:, :2].ravel() / 10, "uniform").pvalue > 0.01


def test_dghpso_equals_a_plain_loop_over_equations_12_to_15():
    def cost(x):
        return np.sum((np.asarray(x) - 0.3) ** 2, -1)

    swarm, size, wide = optim.dghpso(8, bf2=2.0), (8, 4), np.full(4, 1e3, np.float32)
    space, rng = optim.Space(-wide, wide, -wide / 1e3, wide / 1e3, None), np.random.default_rng(0)
    x, velocity, best_x = rng.uniform(-1, 1, (3, *size)).astype(np.float32)
    best_x = np.where((cost(best_x) < cost(x))[:, None], best_x, x)
    state = optim.Swarm(
        space,
        *jax.device_put((optim.Population(x, cost(x)), velocity, optim.Population(best_x, cost(best_x)))),
    )
    stepped, _ = swarm.step(KEY, state, lambda x, **_: jnp.asarray(cost(x)), 0.5)

    pull_key, search_key = jax.random.split(KEY)
    shift_key, *draw_keys = jax.random.split(search_key, 3)
    r1, r2 = map(np.array, two_uniforms_like(pull_key, x))
    shift, draws = (
        1 + int(random_below(shift_key, 1, 7)[0]),
        [np.array(uniform_like(k, x, -1, 1)) for k in draw_keys],
    )
    leaders, swarms_best = grouping_as_in_the_paper(x, cost(x)), best_x[cost(best_x).argmin()]
    limit = 2 * np.sqrt(0.7 * 0.2) / np.sqrt(4)  # halfway down, in ranges of 2
    for i in range(8):
        pull = 2 * r1[i] * (best_x[leaders[i]] - x[i]) + 2 * r2[i] * (swarms_best - x[i])
        velocity[i] = np.clip(0.4 * velocity[i] + pull, -limit, limit)  # Eq. 12
    x = x + velocity
    swarms_best, after = min([*best_x, *x], key=cost), x.copy()
    for i in range(8):
        j = (i + shift) % 8
        mutual = (x[i] + x[j]) / 2  # Eq. 15
        after[i] = min(
            after[i], x[i] + np.clip(draws[0][i] * (swarms_best - mutual), -limit, limit), key=cost
        )  # Eq. 13
        after[j] = min(
            after[j], x[j] + np.clip(draws[1][j] * (swarms_best - mutual * 2), -limit, limit), key=cost
        )  # Eq. 14
    assert 0.1 < np.mean(np.abs(velocity) > 0.999 * limit) < 0.9 and (after != x).any() and (after == x).any()
    np.testing.assert_allclose(stepped.velocity, velocity, atol=1e-5)
    np.testing.assert_allclose(stepped.now.x, after, atol=1e-5)
    np.testing.assert_allclose(
        stepped.personal.values, np.min([cost(best_x), cost(x), cost(after)], 0), atol=1e-5
    )


def test_the_limit_on_speed_is_traced_and_holds():
    def steps(limit):
        swarm, box = optim.pso(max_speed=limit), optim.Box(np.zeros(4), [1, 1, 1, 100])
        found = optim.minimize(sphere, swarm, box, key=KEY, evaluations=200, args=0.5, watch=optim.Population)
        return jnp.abs(jnp.diff(found.history.seen.x, axis=0)).max((0, 1))

    np.testing.assert_allclose(
        jax.vmap(steps)(jnp.array([0.02, 0.1])), np.outer([0.01, 0.05], [1, 1, 1, 100]), 1e-3
    )


@pytest.mark.parametrize(("topology", "knowing"), [("ring", {0, 1, 8}), ("von_neumann", {0, 1, 3, 6, 8})])
def test_only_neighbours_know_of_the_best(topology, knowing):
    members = optim.Population(jnp.arange(9.0)[:, None], jnp.arange(9.0))
    known = optim.Swarm(None, members, members.x, members).best_neighbours(topology)
    assert set(np.flatnonzero(known[:, 0] == 0)) == knowing and (known <= members.x).all()


def test_rank_de_weighs_ranks_from_n_down_to_one():
    assert optim.rank_de(4).parent_weights(jnp.array([0.3, 0.1, 0.9, 0.2])).tolist() == [2, 4, 1, 3]


def test_lshade_shrinks_linearly_and_spends_its_whole_budget():
    found = optim.minimize(
        sphere, optim.lshade(), optim.Box(np.zeros(3), 1), key=KEY, evaluations=2003, args=0.3
    )
    members, spent = found.history.info["members"], found.history.evaluations
    assert found.evaluations == 2003 and members[-1] == 4
    np.testing.assert_allclose(members, 54 - 50 * (spent - 54) / (2003 - 54), atol=2.5)


def test_cma_es_learns_a_rotated_ellipsoid_as_fast_as_the_cma_package_and_restarts():
    cma = pytest.importorskip("cma")
    with jax.enable_x64():
        cost, bounds, args = optim.bbob.make(10, 10)
        batch, theirs = jax.jit(jax.vmap(cost, (0, None))), []
        for seed in (1, 2, 3):
            peer = cma.CMAEvolutionStrategy(
                np.random.default_rng(seed).uniform(-5, 5, 10), 2.5, {"seed": seed, "verbose": -9}
            )
            while peer.best.f > 1e-8:
                peer.tell(x := peer.ask(), batch(np.array(x), args).tolist())
            theirs.append(peer.countevals)
        run = partial(
            optim.minimize, cost, optim.cma_es(), bounds, evaluations=12_000, args=args, targets=[1e-8]
        )
        found = jax.vmap(lambda key: run(key=key))(jax.random.split(KEY, 9))
        assert np.median(found.hits) < 1.2 * np.median(theirs)
        assert set(found.history.info["restarts"][:, -1].tolist()) <= {1, 2}


@pytest.mark.parametrize("lowest", [-2.0, 0.0], ids=["free", "cut off by a bound"])
def test_lbfgs_needs_about_as_many_gradients_as_scipys(lowest):
    with jax.enable_x64():
        cost, _, args = functions.make("rosenbrock", 3)  # it has one minimum, in three dimensions
        both, ratios = jax.jit(jax.value_and_grad(cost)), []
        for start in np.random.default_rng(0).uniform(0, 2, (7, 3)):
            calls = []

            def counted(x, calls=calls):
                calls.append(both(x, args))
                return calls[-1]

            least = (
                optimize.minimize(counted, start, jac=True, bounds=[(lowest, 2)] * 3, tol=1e-14).fun + 1e-6
            )
            found = optim.minimize(
                cost,
                optim.lbfgs(),
                optim.Box(lowest, 2),
                key=KEY,
                evaluations=900,
                args=args,
                start=start,
                history=300,
            )
            assert found.value <= least
            ratios.append(
                (1 + np.argmax(found.history.value <= least))
                / (1 + np.argmax([v <= least for v, _ in calls]))
            )
        assert np.median(ratios) < 1.5


@pytest.mark.parametrize("function", [1, 3])
def test_lshade_and_clpso_are_no_worse_than_their_peer(function):
    ioh, niapy = pytest.importorskip("ioh"), pytest.importorskip("niapy")
    theirs, evaluations = ioh.get_problem(function, 1, 5), 2500

    class Peer(niapy.problems.Problem):
        def _evaluate(self, x):
            return theirs(x) - theirs.optimum.y

    for ours, peer in [
        (
            optim.lshade(),
            partial(niapy.algorithms.modified.LpsrSuccessHistoryAdaptiveDifferentialEvolution, 90),
        ),
        (
            optim.clpso(),
            partial(niapy.algorithms.basic.ComprehensiveLearningParticleSwarmOptimizer, population_size=20),
        ),
    ]:
        costs = [
            peer(seed=seed).run(niapy.task.Task(Peer(5, -5, 5), max_evals=evaluations))[1]
            for seed in range(6)
        ]
        found = run_seeds(optim.bbob.make(function, 5), ours, evaluations)
        assert stats.mannwhitneyu(found, costs, alternative="greater").pvalue > 0.05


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
    like_scipys = optim.de(particles=30, boundary="random")  # it redraws a coordinate that leaves the box
    for ours, theirs in ((swarm, pyswarms), (like_scipys, scipy)):
        assert (
            stats.mannwhitneyu(
                run_seeds(function, ours, 30 * steps, 100), theirs, alternative="greater"
            ).pvalue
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


def test_a_swarms_draws_are_uniform_and_unrelated_across_particles_and_coordinates():
    draws = np.array(two_uniforms_like(keys.key_at(keys.words_of(KEY), 0), jnp.zeros((300, 400)))) - 0.5
    assert min(stats.kstest(half.ravel() + 0.5, "uniform").pvalue for half in draws) > 0.001
    beside, below = draws[:, :, 1:] * draws[:, :, :-1], draws[:, 1:] * draws[:, :-1]
    rectangles = (
        12 * beside[:, 1:] * beside[:, :-1]
    )  # which a plain table of rows and columns would tie together
    assert (
        max(abs(12 * products.mean()) for products in (draws[0] * draws[1], beside, below, rectangles)) < 0.02
    )
    assert np.mean(np.abs(np.corrcoef(draws[0]) - np.eye(300)) > 0.2) < 0.01


def test_the_generator_is_uniform_and_its_streams_unrelated():
    words = keys.words_of(KEY)
    streams = [*jax.random.split(keys.key_at(words, 0), 3), *(keys.key_at(words, n) for n in range(3))]
    draws = np.array([jax.random.uniform(key, (50_000,)) for key in streams])
    assert min(stats.kstest(row, "uniform").pvalue for row in draws) > 0.001
    correlations = np.corrcoef(np.concatenate([draws[:, 1:], draws[:, :-1]])) - np.eye(12)
    assert np.abs(correlations).max() < 0.02


def test_any_optimizer_is_told_which_coordinates_are_widths():
    def run(swarm, **problem):
        return optim.minimize(
            jnp.sum, swarm, optim.Box([0, 0], [1, 1]), key=KEY, evaluations=100, **problem
        ).state

    told, given = run(optim.pso_tsa(), widths=[False, True]), run(optim.pso_tsa(walk=np.array([False, True])))
    np.testing.assert_array_equal(told.optimizer.now.x, given.optimizer.now.x)
    assert run(optim.de(), widths=[False, True]).optimizer.space.widths.tolist() == [False, True]
