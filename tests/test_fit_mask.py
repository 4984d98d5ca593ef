"""Any detector's map to ribbons, and gradients through the fit."""

import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import shapely

from lomt_jax import InputError, fit_mask, optim
from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.synthetic import render_scene
from lomt_jax.detect.any_map import Windows
from lomt_jax.detect.shape_fit import fit_shapes
from lomt_jax.eval.bench.shape import mask_of
from lomt_jax.geometry.polygons import box_corners, ious, paired_ious, to_shapes

KEY = jax.random.key(0)
Y, X = np.mgrid[:90, :160] + 0.5
INSIDE = np.minimum(11 - abs(np.hypot(X - 80, Y - 130) - 95), 95 * (0.62 - abs(np.arctan2(X - 80, 130 - Y))))
ARC = 1 / (1 + np.exp(-INSIDE / 1.5))
NUDGE = ARC * (1 - ARC) * (np.sin(X / 17 + Y / 9) + 0.5)


def test_ribbons_come_in_the_maps_own_pixels_whatever_its_type():
    labels = to_shapes([word.polygon for word in render_scene(4, blocks=3)[1]])
    labels = labels[shapely.dwithin(labels[:, None], labels, 2).sum(1) == 1]  # those that touch need boxes
    mask = mask_of(labels, 480, 640)
    found = fit_mask(0.05 + 0.85 * mask)
    assert found.polygons.shape == (len(labels), 14, 2) and found.scores == pytest.approx(0.9)
    assert ious(labels, to_shapes(found.polygons)).max(1).mean() > 0.88
    for form in (
        mask > 0,
        (255 * mask).astype(np.uint8),
        mask.astype(int),
        jnp.asarray(mask)[None, ..., None],
    ):
        np.testing.assert_array_equal(fit_mask(form).polygons, fit_mask(mask).polygons)
    assert fit_mask(0 * mask).polygons.shape == (0, 14, 2) and fit_mask(mask, boxes=[]).scores.shape == (0,)


def test_boxes_part_words_that_touch_and_each_gets_its_ribbon():
    mask, boxes = np.zeros((60, 200)), [(100, 8, 182, 32), (18, 8, 100, 32), (20, 40, 60, 50)]
    mask[10:30, 20:180] = 1
    found = fit_mask(mask, boxes=[boxes[0], box_corners(*boxes[1]), boxes[2]], optimizer="de")
    wanted = shapely.box(*np.transpose([(100, 10, 180, 30), (20, 10, 100, 30), boxes[2]]))
    assert (paired_ious(to_shapes(found.polygons), wanted) > 0.9).all() and found.scores.tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"probabilities": INSIDE}, "sigmoid"),
        ({"probabilities": np.nan * ARC}, "probabilities"),
        ({"probabilities": np.full((9, 9), 3, np.uint8)}, "labels"),
        ({"probabilities": np.zeros((2, 9, 9))}, "height × width"),
        ({"probabilities": ARC, "boxes": [(50, 50, 20, 10)]}, "left, top, right, bottom"),
    ],
)
def test_what_is_no_map_or_no_box_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        fit_mask(**arguments)


def test_total_texts_labels_are_recovered_from_their_masks(real_data):
    overlaps = []
    for sample in load_dataset(real_data / "total-text").samples[::3]:
        for label in to_shapes([i.polygon for i in sample.instances if not i.ignore])[:, None]:
            found = fit_mask(mask_of(label, *np.int32(label[0].bounds[:1:-1]) + 20))
            overlaps.append(ious(label, to_shapes(found.polygons)).max(initial=0))
    assert np.mean(overlaps) >= 0.88


def outputs_of(fit):
    return jnp.stack(
        [fit.costs[0], *jnp.sum(fit.polygons[0] * np.random.default_rng(0).normal(size=(2, 14, 2)), (1, 2))]
    )


@pytest.fixture(scope="module")
def finite_differences():
    with jax.enable_x64():
        windows = Windows.around(ARC)
        fitted = jax.jit(
            lambda t: outputs_of(fit_shapes(KEY, windows.sample(ARC + t * NUDGE), optim.pso(), settle=True))
        )
        return np.array(fitted(1e-4) - fitted(-1e-4)) / 2e-4


def test_gradients_of_the_cost_and_the_polygon_equal_finite_differences(finite_differences):
    with jax.enable_x64():
        windows = Windows.around(ARC)
        slopes = jax.jacrev(lambda m: outputs_of(fit_shapes(KEY, windows.sample(m), optim.de(), settle=True)))
        np.testing.assert_allclose(np.sum(jax.jit(slopes)(ARC) * NUDGE, (1, 2)), finite_differences, 1e-3)
    assert np.abs(finite_differences).min() > 0.01


def test_fit_mask_is_differentiable_as_it_is_even_with_a_gradient_method_inside(finite_differences):
    slopes = jax.jacrev(lambda m: outputs_of(fit_mask(m, optimizer="adam")))(jnp.asarray(ARC))
    np.testing.assert_allclose(np.sum(slopes * NUDGE, (1, 2)), finite_differences, 0.1)
    with pytest.raises(InputError, match="use Windows"):
        jax.jit(fit_mask)(ARC)


def test_a_cost_without_a_slope_gives_nan_and_not_zero():
    def steps(outline, patch):
        return -jnp.round(patch.text_inside(outline))

    windows = Windows.around(ARC)
    assert np.isnan(
        jax.grad(lambda m: fit_shapes(KEY, windows.sample(m), None, steps).polygons.sum())(ARC)
    ).any()


def test_the_example_trains_a_map_through_the_fit(examples):
    errors = runpy.run_path(str(examples / "train_through_fit.py"))["errors"]
    assert errors[-1] < errors[0] / 4 and (np.diff(errors) < 0).all()
