from dataclasses import replace
from operator import itemgetter

import jax
import numpy as np
import pytest
import shapely

from lomt_jax import InputError, devices, optim
from lomt_jax.data.lettering import bundled_fonts, typeset
from lomt_jax.data.synthetic import Arc, label_words
from lomt_jax.detect import starts
from lomt_jax.detect.east.nms import locality_aware_nms
from lomt_jax.detect.patches import make_patch
from lomt_jax.detect.regions import Proposal
from lomt_jax.detect.shape_costs import aggregation, exact_overlap
from lomt_jax.detect.shape_fit import ShapeProblem, fit_shapes
from lomt_jax.detect.shape_models import Points, Unfold
from lomt_jax.eval.bench.shape import plain_fit, plain_outline
from lomt_jax.geometry.polygons import box_corners, paired_ious, to_shapes

KEY = jax.random.key(0)
SWARM = optim.pso(inertia=0.5)
ARCS = {
    "level": Arc((200, 200), 30),
    "vertical": Arc((200, 200), 30, np.pi / 2),
    "tilted": Arc((200, 200), 24, -0.6),
    "gentle": Arc((200, 200), 30, 0.3, 1 / 200),
    "smile": Arc((200, 250), 30, 0, -1 / 90),
    "past a half circle": Arc((200, 150), 32, 2.0, 1 / 55),
}


@pytest.fixture(scope="module")
def labels():
    line = typeset("HORSESHOE", bundled_fonts()[0])
    return [label_words("HORSESHOE", line, arc)[0].polygon for arc in ARCS.values()]


@pytest.fixture(scope="module")
def proposals(labels):
    x, y = np.meshgrid(*[np.arange(800) / 2 + 0.25] * 2)
    masks = [
        shapely.contains_xy(shape, x, y).reshape(200, 4, 200, 4).mean((1, 3)) for shape in to_shapes(labels)
    ]
    return [Proposal(1.0, mask.astype(np.float32), np.zeros(2), stride=2) for mask in masks]


@pytest.fixture(scope="module")
def patches(proposals):
    return devices.stack([make_patch(proposal, starts.from_pixels(proposal)) for proposal in proposals])


def test_fitted_ribbons_are_tight_and_their_cost_is_shapelys(labels, patches):
    fit, start = fit_shapes(KEY, patches, SWARM), fit_shapes(KEY, patches, None)
    overlaps = paired_ious(to_shapes(np.array(fit.polygons)), to_shapes(labels))
    assert (overlaps[:-1] > 0.9).all() and overlaps[-1] > 0.8
    # The mask's soft edge costs a little; a swarm that exploited the integral would come out above.
    assert (1 - fit.costs < overlaps + 0.005).all() and (1 - fit.costs > overlaps - 0.06).all()
    assert (fit.costs <= start.costs + 1e-6).all() and fit.costs[-1] < start.costs[-1] - 0.02
    assert (fit.evaluations == 420).all()


def test_straight_text_gets_a_straight_ribbon(patches):
    for polygon in np.array(fit_shapes(KEY, patches, SWARM).polygons)[:3]:
        for edge in (polygon[:7], polygon[7:]):
            assert shapely.LineString(edge[[0, -1]]).distance(shapely.points(edge)).max() < 0.01


def test_a_fit_does_not_depend_on_its_batch_mates(patches):
    order = np.array([5, 5, 0, 3, 3, 1])
    shuffled = fit_shapes(KEY, jax.tree.map(itemgetter(order), patches), SWARM).polygons
    np.testing.assert_array_equal(shuffled, fit_shapes(KEY, patches, SWARM).polygons[order])


def test_the_plain_numpy_fit_agrees(patches):
    rng, outline = np.random.default_rng(0), jax.jit(ShapeProblem().outline)
    plain_costs = []
    for index in range(len(ARCS)):
        patch, x = jax.tree.map(itemgetter(index), patches), rng.uniform(-1, 1, 10)
        np.testing.assert_allclose(plain_outline(x, patch), np.array(outline(x, patch)), atol=0.01)
        plain_costs.append(jax.jit(exact_overlap)(plain_fit(patch, rng), patch))
    # The two swarms draw different numbers, so only their means are comparable.
    assert abs(np.mean(plain_costs) - fit_shapes(KEY, patches, SWARM).costs.mean()) < 0.025


def test_the_costs_gradient_equals_finite_differences(patches):
    with jax.enable_x64():
        patch = jax.tree.map(lambda leaf: leaf[4].astype(float), patches)
        cost, x = jax.jit(ShapeProblem()), np.random.default_rng(0).uniform(-0.7, 0.7, 10)
        differences = [(cost(x + step, patch) - cost(x - step, patch)) / 2e-6 for step in 1e-6 * np.eye(10)]
        np.testing.assert_allclose(jax.jit(jax.grad(cost))(x, patch), differences, atol=1e-5)
        assert np.abs(differences).min() > 1e-5


def test_equation_3_weighs_density_and_the_characters_extents_equally(labels, proposals):
    box, text = box_corners(80, 170, 320, 230), shapely.Polygon(labels[0])
    proposal, candidate = replace(proposals[0], quadrilateral=box), shapely.box(150, 180, 230, 220)
    boxes = np.array(
        [box_corners(left, 185, left + width, 215) for left, width in ((120, 10), (160, 40), (220, 40))]
    )
    patch = make_patch(proposal, starts.from_box(proposal)._replace(characters=boxes))
    density = (candidate & text).area / candidate.area / (text.area / shapely.Polygon(box).area)
    local = (box_corners(*candidate.bounds) - patch.origin) @ patch.axes.T
    assert patch.characters_inside(local) == pytest.approx((0 + 1 + 0.25) / 3, abs=0.02)
    assert -aggregation(local, patch) == pytest.approx(0.5 * density + 0.5 * 1.25 / 3, 0.03)


def test_equation_3_refuses_patches_without_characters(patches):
    with pytest.raises(InputError, match="the start gives none"):
        fit_shapes(KEY, patches, SWARM, aggregation)


def test_every_start_has_a_neighbourhood_and_pso_tsa_converges_in_it(patches):
    start, swarm, chance = (
        fit_shapes(KEY, patches, optimizer, model=Points(), evaluations=evaluations)
        for optimizer, evaluations in ((None, 1), (optim.pso_tsa(), 2000), (optim.random_search(), 2000))
    )
    curved = slice(3, None)  # a straight word's start is its optimum
    assert (swarm.costs <= start.costs + 1e-6).all()
    assert swarm.costs[curved].mean() < min(start.costs[curved].mean(), chance.costs[curved].mean()) - 0.005


def test_a_rectangle_unfolds_into_a_horseshoe(labels, proposals):
    patches = devices.stack([make_patch(proposal, starts.from_box(proposal)) for proposal in proposals])
    found = fit_shapes(KEY, patches, optim.pso(40, inertia=0.6), model=Unfold(), evaluations=3000)
    assert (paired_ious(to_shapes(np.array(found.polygons)), to_shapes(labels)) > 0.75).all()


def test_nms_averages_a_run_by_score_and_keeps_other_words():
    first, second = box_corners(0, 0, 40, 10), box_corners(100, 0, 140, 10)
    boxes, scores = locality_aware_nms(
        np.stack([first, first + 3, second, first + 1]), np.array([1, 0.5, 0.9, 0.8])
    )
    np.testing.assert_allclose(boxes, [first + 1, second], atol=1e-5)
    np.testing.assert_allclose(scores, [0.75, 0.9])
