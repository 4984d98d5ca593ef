import jax
import numpy as np
import pytest
import shapely

from lomt_jax.geometry.centerline import fit_centerline
from lomt_jax.geometry.coverage import column_sums, counted_coverage, coverage, signed_area
from lomt_jax.geometry.outlines import around, from_quadrilateral, reverse, to_outline
from lomt_jax.geometry.polygons import box_corners, fill, paired_ious, rotation, to_shapes
from lomt_jax.geometry.rectify import straighten
from lomt_jax.geometry.ribbon import Ribbon


def random_ribbons(count, wildness, seed=0):
    rng = np.random.default_rng(seed)
    turns = rng.normal(0, wildness, (count, 7)) + rng.normal(0, 2 * wildness, (count, 1))
    widths = rng.uniform(3, 12, (count, 1)) * rng.uniform(1 - wildness, 1 + wildness, (count, 7))
    ribbons = Ribbon(
        rng.uniform(40, 56, (count, 2)),
        rng.uniform(5, 80, count),
        turns.cumsum(1) + rng.uniform(0, 7, (count, 1)),
        widths,
    )
    return np.array(jax.jit(jax.vmap(Ribbon.outline))(ribbons), float)


def arc(sweep, radius=60, half_width=8):
    angles = np.linspace(0, sweep, 60)
    return shapely.LineString(radius * np.c_[np.cos(angles), np.sin(angles)]).buffer(
        half_width, cap_style="flat"
    )


def iou(first, second):
    return paired_ious(to_shapes([first]), to_shapes([second]))[0]


@pytest.mark.parametrize("wildness", [0.1, 0.4, 0.9])
def test_no_setting_makes_a_ribbon_cross_itself(wildness):
    shapes = shapely.polygons(random_ribbons(20_000, wildness))
    assert shapely.is_valid(shapes).all()
    assert shapely.is_ccw(shapely.get_exterior_ring(shapes)).all()


def mask_of(outline, height, width, points):
    """The share of each pixel's points × points that shapely finds inside."""
    x, y = (np.mgrid[: points * height, : points * width][::-1] + 0.5) / points
    inside = shapely.contains_xy(shapely.Polygon(outline), x, y)
    return inside.reshape(height, points, width, points).mean((1, 3))


def test_counted_points_and_areas_equal_shapelys():
    image, count = np.random.default_rng(0).random((60, 70), np.float32), jax.jit(counted_coverage)
    for outline in random_ribbons(50, 0.3):
        expected = np.vdot(mask_of(outline, 60, 70, 2), image)
        assert count(outline, column_sums(image)) == pytest.approx(expected, abs=0.25)
        assert signed_area(outline) == pytest.approx(shapely.Polygon(outline).area, 1e-4)


def test_coverage_equals_shapelys_intersection_even_off_the_map():
    outlines, targets = random_ribbons(300, 0.15), random_ribbons(300, 0.15, seed=1)
    outlines[::3] += (35, -30)
    masks = np.array([mask_of(target, 96, 96, 2) for target in targets])
    fast = jax.jit(jax.vmap(lambda outline, mask: coverage(outline, column_sums(mask))))(outlines, masks)
    shared = shapely.intersection(shapely.polygons(outlines), shapely.polygons(targets))
    errors = np.abs(fast - shapely.area(shared & shapely.box(0, 0, 96, 96))) / shapely.area(
        shapely.polygons(outlines)
    )
    assert errors.mean() < 0.005 and errors.max() < 0.05


@pytest.mark.parametrize("degrees", [60, 120, 200, 300])
@pytest.mark.parametrize("turn", [0, 1.6, 4])
def test_a_centerline_follows_an_arc_at_any_angle(degrees, turn):
    band = shapely.transform(arc(np.radians(degrees)), lambda points: points @ rotation(turn))
    points = np.mgrid[-70:70, -70:70].reshape(2, -1).T.astype(float)
    centerline = fit_centerline(points[shapely.contains_xy(band, *points.T)], 0.5)
    assert centerline.curved
    np.testing.assert_allclose(np.hypot(*centerline.nodes.T), 60, atol=1.5)
    assert iou(around(centerline, 8), shapely.get_coordinates(band)) > (0.9 if degrees < 150 else 0.55)


@pytest.mark.parametrize("angle", [0, 0.5, np.pi / 2, 2.5])
def test_a_box_gets_a_straight_centerline(angle):
    centerline = fit_centerline(np.mgrid[0:50, 0:10].reshape(2, -1).T @ rotation(angle), 0.5)
    assert not centerline.curved and centerline.length == pytest.approx(50, abs=0.1)


def test_any_polygon_becomes_an_outline_whatever_its_vertex_order():
    box = box_corners(10, 10, 90, 30)
    for shift in range(4):
        for order in (1, -1):
            np.testing.assert_allclose(to_outline(np.roll(box, shift, 0)[::order]), from_quadrilateral(box))
    contour = shapely.get_coordinates(arc(2))
    assert iou(to_outline(contour), contour) > 0.85


def test_straightening_a_box_is_cropping_it():
    pixels = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    outline = from_quadrilateral(box_corners(6, 10, 54, 22))
    np.testing.assert_array_equal(straighten(pixels, outline), pixels[10:22, 6:54])
    np.testing.assert_array_equal(straighten(pixels, reverse(outline)), pixels[10:22, 6:54][::-1, ::-1])


def test_straightening_an_arc_makes_its_circles_level():
    radii = np.hypot(*(np.mgrid[:200, :200] - 99.5)).astype(np.uint8)
    outline = Ribbon(
        np.zeros(2), 6 * 120 * np.sin(0.25), np.linspace(-1.5, 1.5, 7), np.full(7, 10.0)
    ).outline()
    nodes = (outline[:7] + outline[:6:-1]) / 2
    strip = straighten(radii, np.array(outline - nodes[3]) + (100, 40))
    assert np.ptp(strip, axis=1).max() <= 2 and strip[0].min() - strip[-1].max() > 15


def test_fill_adds_half_a_pixel_all_round():
    for outline in random_ribbons(20, 0.1):
        canvas = np.zeros((600, 600), np.uint8)
        fill(canvas, 4 * outline + 100, 1)
        assert canvas.sum() == pytest.approx(shapely.Polygon(4 * outline).buffer(0.5).area, 0.03)
