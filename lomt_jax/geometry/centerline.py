"""Find the curve that runs through a cloud of points, on the host."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lomt_jax.geometry.polygons import level_box, rotation
from lomt_jax.geometry.ribbon import NODES, distances_along, resample

Points = Float[np.ndarray, "points 2"]
Numbers = Float[np.ndarray, "points"]

# A curve must leave at most this share of a straight line's scatter: a sag of a fifth of the height.
BEND_EVIDENCE = 0.96
# A blob up to this much taller than wide is a letter or two, not vertical text.
SQUARISH = 1.5
_GRID = np.linspace(-1, 1, 25)


class Centerline(NamedTuple):
    nodes: Float[np.ndarray, "7 2"]  # left to right, or else downwards
    curved: bool

    @property
    def length(self) -> float:
        return float(distances_along(self.nodes)[-1])


class _Axis(NamedTuple):
    """The points' coordinates along and across a line or circle, and the way back to the image."""

    along: Numbers
    across: Numbers
    to_image: Callable[[Numbers, Numbers], Points]


def _line(points: Points) -> _Axis:
    centre, (width, height), angle = level_box(points)
    frame = rotation(angle + np.pi / 2 * (height > SQUARISH * width))
    along, across = frame @ (points - centre).T
    return _Axis(along, across, lambda along, across: centre + np.stack([along, across], -1) @ frame)


def _circle(points: Points) -> _Axis | None:
    """Unrolling a circle orders the points of an arc even past a half turn, where no line can."""
    mean = points.mean(0)
    offsets = points - mean
    # Taubin's fit: the plain least-squares circle shrinks to the middle of a thick band.
    squares = (offsets**2).sum(1)
    unit = 2 * np.sqrt(squares.mean()) + 1e-9
    design = np.column_stack([(squares - squares.mean()) / unit, offsets])
    bend, *normal = np.linalg.eigh(design.T @ design)[1][:, 0]
    if abs(bend) < 0.1:
        return None
    centre = mean - np.array(normal) * unit / (2 * bend)
    x, y = (points - centre).T
    angles, radii = np.arctan2(y, x), np.hypot(x, y)
    ordered = np.sort(angles)
    first = ordered[np.diff(ordered, prepend=ordered[-1] - 2 * np.pi).argmax()]  # after the widest gap
    radius = radii.mean()
    if radius < 4 * radii.std():  # a blob, not a band
        return None

    def to_image(along: Numbers, across: Numbers) -> Points:
        turn = first + along / radius
        return centre + (radius + across)[:, None] * np.stack([np.cos(turn), np.sin(turn)], -1)

    return _Axis((angles - first) % (2 * np.pi) * radius, radii - radius, to_image)


class _Curve(NamedTuple):
    """A polynomial along an axis, from `low` to `high`."""

    scatter: float  # of the points around it
    axis: _Axis
    weights: Float[np.ndarray, "terms"]
    low: float
    high: float

    def in_image(self) -> Points:
        along = self.low + (_GRID + 1) / 2 * (self.high - self.low)
        return self.axis.to_image(along, np.vander(_GRID, len(self.weights)) @ self.weights)


def _follow(axis: _Axis, degree: int, margin: float) -> _Curve:
    low, high = axis.along.min() - margin, axis.along.max() + margin
    basis = np.vander((2 * axis.along - low - high) / (high - low), degree + 1)
    weights = np.linalg.solve(basis.T @ basis + 1e-6 * np.eye(degree + 1), basis.T @ axis.across)
    errors = basis @ weights - axis.across
    return _Curve(errors @ errors / len(errors), axis, weights, low, high)


def fit_centerline(points: Points, margin: float, noise: float = 0.0) -> Centerline:
    """Straight unless a curve is clearly better. Both ends are extended by `margin`.

    `noise` is how far the points may stray from their line for no reason, as letters' centres do.
    """
    line = _line(points)
    elongation = (np.ptp(line.along) + 2 * margin) / (np.sqrt(12 * line.across.var()) + 2 * margin)
    straight = _follow(line, 1 if elongation > 2 else 0, margin)
    curves = []
    if len(points) >= 4:
        if elongation > 1.8:
            curves.append(_follow(line, 3 if elongation > 3.5 and len(points) > 6 else 2, margin))
        if (circle := _circle(points)) is not None and np.ptp(circle.along) > 7 * circle.across.std():
            curves.append(_follow(circle, 3 if len(points) > 8 else 0, margin))
    best = min(curves, key=lambda curve: curve.scatter, default=straight)
    curved = best.scatter + noise**2 < BEND_EVIDENCE * straight.scatter
    nodes = resample((best if curved else straight).in_image(), NODES)
    dx, dy = nodes[NODES // 2 + 1] - nodes[NODES // 2 - 1]
    return Centerline(nodes[::-1] if dx + 0.1 * dy < 0 else nodes, bool(curved))
