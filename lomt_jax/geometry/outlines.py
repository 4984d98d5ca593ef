"""Polygons of 14 vertices on the host: making them from any polygon, cutting and reversing them."""

import numpy as np
import shapely
from jaxtyping import Float

from lomt_jax.geometry.centerline import Centerline, fit_centerline
from lomt_jax.geometry.polygons import fill, paired_ious, rectangle, to_shapes
from lomt_jax.geometry.ribbon import NODES, VERTICES, distances_along
from lomt_jax.geometry.types import Outline, Outlines, Polygon

LETTER_ASPECT = 2.5  # the most by which a letter is taller than wide

# Pairs of a top and a bottom point, from one end of the text to the other.
Rungs = Float[np.ndarray, "rungs 2 2"]


def to_rungs(polygon: Polygon) -> Rungs:
    half = len(polygon) // 2
    return np.stack([polygon[:half], polygon[: half - 1 : -1]], 1)


def from_rungs(rungs: Rungs) -> Polygon:
    return np.concatenate([rungs[:, 0], rungs[::-1, 1]])


def length_and_height(rungs: Rungs) -> tuple[float, float]:
    return distances_along(rungs.mean(1))[-1], np.hypot(*(rungs[:, 0] - rungs[:, 1]).T).mean()


def stretch(rungs: Rungs, start: float = 0, end: float = 1, count: int = NODES) -> Rungs:
    """Evenly spaced rungs, between two shares of the centerline's length."""
    travelled = distances_along(rungs.mean(1))
    wanted = np.linspace(start, end, count) * travelled[-1]
    return np.stack([np.interp(wanted, travelled, axis) for axis in rungs.reshape(-1, 4).T], -1).reshape(
        -1, 2, 2
    )


def reverse(outline: Outline) -> Outline:
    """The same region, read from its other end: upside down."""
    return np.roll(outline, NODES, 0)


def quarter_turn(outline: Outline) -> Outline:
    """The four corners, read across instead of along."""
    return from_quadrilateral(outline[[NODES - 1, NODES, VERTICES - 1, 0]])


def direction_of(outline: Outline) -> Float[np.ndarray, "2"]:
    """From its start to its end, at unit length."""
    chord = outline[NODES - 1] + outline[NODES] - outline[0] - outline[-1]
    return chord / (np.hypot(*chord) + 1e-9)


def facing(outline: Outline, direction: Float[np.ndarray, "2"]) -> Outline:
    """Whichever of its four turns runs most nearly that way."""
    turns = (outline, reverse(outline), across := quarter_turn(outline), reverse(across))
    return max(turns, key=lambda turn: direction_of(turn) @ direction)


def standing(outline: Outline) -> Outline:
    """A short upright ribbon is a narrow letter or two, not text on its side, and so is read across."""
    (length, height), (dx, dy) = length_and_height(to_rungs(outline)), direction_of(outline)
    is_letter = length < LETTER_ASPECT * height and abs(dy) > 3 * abs(dx)
    return facing(outline, np.array([1, 0])) if is_letter else outline


def all_standing(outlines: Outlines) -> Outlines:
    """`standing` for each, unless the long ones show that the page lies on its side."""
    sizes = (length_and_height(to_rungs(outline)) for outline in outlines)
    upright = [
        abs(direction_of(o)[1]) > 0.9
        for o, (length, height) in zip(outlines, sizes)
        if length >= LETTER_ASPECT * height
    ]
    if sum(upright) > max(len(upright) / 2, 1):
        return outlines
    return np.reshape(list(map(standing, outlines)), outlines.shape)


def from_quadrilateral(corners: Float[np.ndarray, "4 2"]) -> Outline:
    return from_rungs(stretch(to_rungs(corners)))


def around(centerline: Centerline, half_width: float) -> Outline:
    dx, dy = np.gradient(centerline.nodes, axis=0, edge_order=2).T
    up = half_width * np.stack([dy, -dx], -1) / np.hypot(dx, dy)[:, None]
    return from_rungs(centerline.nodes[:, None] + np.stack([up, -up], 1))


def _paired(clockwise: Polygon) -> Rungs:
    """The two opposite edges that end the text: those between right angles, and of these the shorter."""
    half, edges = len(clockwise) // 2, clockwise - np.roll(clockwise, 1, 0)  # edge k ends at vertex k
    lengths = np.hypot(*edges.T) + 1e-9
    (x0, y0), (x1, y1) = edges.T / lengths, np.roll(edges.T / lengths, -1, 1)
    squareness = x0 * y1 - y0 * x1  # the sine of the turn at each vertex
    merit = squareness + np.roll(squareness, 1) - lengths / lengths.sum()
    return to_rungs(np.roll(clockwise, -(merit[:half] + merit[half:]).argmax(), 0))


def to_outline(polygon: Polygon) -> Outline:
    """Any polygon, in either vertex order and from any first vertex, as a top edge and a bottom edge."""
    polygon = np.asarray(polygon, float)
    shape = to_shapes([polygon])
    if shapely.area(shape[0]) == 0:
        return from_quadrilateral(rectangle(polygon))
    if len(polygon) % 2 == 0 and len(polygon) <= 64:  # labels usually pair their vertices
        clockwise = polygon if shapely.LinearRing(polygon).is_ccw else polygon[::-1]  # y points down
        rungs = _paired(clockwise)
        outline = from_rungs(stretch(rungs))
        if paired_ious(to_shapes([outline]), shape)[0] > 0.85:
            dx, dy = rungs[-1].mean(0) - rungs[0].mean(0)
            return reverse(outline) if dx + 0.1 * dy < 0 else outline
    corner, cell = polygon.min(0), max(np.sqrt(shape[0].area / 1000), np.ptp(polygon, axis=0).max() / 500)
    canvas = np.zeros(np.ceil(np.ptp(polygon, axis=0) / cell + 1).astype(int)[::-1], np.uint8)
    fill(canvas, (polygon - corner) / cell, 1)
    centerline = fit_centerline(corner + (np.argwhere(canvas)[:, ::-1] + 0.5) * cell, cell / 4)
    return around(centerline, shape[0].area / centerline.length / 2)


def in_reading_order(label: Polygon) -> Outline:
    """Like `to_outline`, but trusts a label that starts at its text's top left and runs clockwise."""
    if len(label) % 2 == 0 and shapely.LinearRing(label).is_ccw:
        outline = from_rungs(stretch(to_rungs(label)))
        if paired_ious(to_shapes([outline]), to_shapes([label]))[0] > 0.85:
            return outline
    return to_outline(label)


def enlarge(outline: Outline, along: float, across: float) -> Outline:
    """With margins at the ends and at the top and bottom, in heights."""
    rungs = to_rungs(outline)
    length, height = length_and_height(rungs)
    onwards = np.gradient(rungs.mean(1), axis=0) * (NODES - 1) / max(length, 1e-6)
    slide = (along * height * np.linspace(-1, 1, NODES)[:, None] * onwards)[:, None]
    return from_rungs(rungs + slide + across * (rungs - rungs[:, ::-1]))
