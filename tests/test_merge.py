import numpy as np
import pytest
import shapely

from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.synthetic import render_scene
from lomt_jax.detect.icmn import Pair
from lomt_jax.detect.merge import MergeRule, merge, neighbours
from lomt_jax.detect.presets import LINES
from lomt_jax.eval.merging import cut, evaluate_merging
from lomt_jax.geometry.outlines import reverse, to_outline
from lomt_jax.geometry.polygons import box_corners, rotation, to_shapes

FIRST, SECOND, BELOW = box_corners(0, 0, 80, 20), box_corners(88, 0, 150, 20), box_corners(0, 26, 90, 46)


def test_a_pairs_features_ignore_order_direction_place_and_scale():
    first, second = to_outline(FIRST), to_outline(SECOND + (0, 3))
    expected = Pair.of(first, second).features()
    moved = [3 * part @ rotation(0.4) + 50 for part in (first, second)]
    for pair in (Pair.of(second, first), Pair.of(reverse(first), second), Pair.of(*moved)):
        np.testing.assert_allclose(pair.features(), expected, atol=1e-5)


@pytest.mark.parametrize("angle", [0, 0.7, np.pi / 2])
def test_any_detectors_polygons_merge_along_a_line_but_not_across(angle):
    contour = shapely.get_coordinates(shapely.Polygon(SECOND + (70, 0)).segmentize(7))
    polygons = [p @ rotation(angle) for p in (FIRST[::-1], BELOW, contour, np.roll(SECOND, 1, 0))]
    outlines, scores = merge(polygons, [1, 0.3, 0.5, 0.5], LINES)
    assert outlines.shape == (2, 14, 2) and scores[1] == 0.3 and 0.6 < scores[0] < 0.8
    assert shapely.Polygon(outlines[0]).area == pytest.approx(220 * 20, 0.2)


@pytest.mark.parametrize(
    ("doubtful", "widths"),
    [([], [150, 90]), ([0], [150, 90]), ([1, 2], [150]), ([0, 1], [90]), ([0, 1, 2], [])],
)
def test_a_doubtful_part_stays_only_in_a_line_with_a_surer_one(doubtful, widths):
    outlines, scores = merge([FIRST, SECOND, BELOW], np.ones(3), LINES, doubtful=doubtful)
    assert np.ptp(outlines[..., 0], axis=1).tolist() == pytest.approx(widths, abs=8)
    assert len(scores) == len(widths)


def test_merging_never_loses_area_even_with_a_reckless_judge():
    rng, merges = np.random.default_rng(0), 0

    def reckless(pairs):
        return np.ones(len(pairs)), rng.normal(0, 0.2, (len(pairs), 14, 2))

    for seed in range(10):
        parts = [part.outline for part in cut(rng, render_scene(seed)[1], "line")]
        merged = to_shapes(merge(parts, np.ones(len(parts)), LINES, reckless)[0])
        merges += len(parts) - len(merged)
        for part in to_shapes(parts):
            assert shapely.area(part - merged).min() < 1e-3 * part.area
    assert merges > 20


def test_the_papers_gate_needs_overlap():
    shapes = to_shapes([FIRST, SECOND, FIRST + (20, 0)])
    assert neighbours(shapes, MergeRule("icmn-words")) == [(0, 2)]
    assert len(neighbours(shapes, LINES)) == 3


def test_parts_cut_from_ctw1500_are_merged_again(real_data):
    scores = evaluate_merging(load_dataset(real_data / "ctw1500", need_images=False), LINES)
    assert scores.pairs.hmean >= 0.9 and scores.mean_iou >= 0.8
