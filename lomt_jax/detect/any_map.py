"""Ribbons for any detector's map of whole text regions."""

from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Bool, Float

from lomt_jax import devices, optim
from lomt_jax.detect.patches import COLUMNS, MIDDLE, ROWS, Patch, make_patch, resampled
from lomt_jax.detect.regions import Proposal, Window, distances_to, window_between
from lomt_jax.detect.shape_fit import SWARM, Settings, fit_shapes, fit_stream
from lomt_jax.detect.starts import from_pixels
from lomt_jax.errors import InputError
from lomt_jax.geometry.coverage import column_sums
from lomt_jax.geometry.polygons import box_corners, fill, rectangle
from lomt_jax.geometry.rectify import MAX_WINDOW
from lomt_jax.geometry.types import Polygon

THRESHOLD = 0.5
MIN_AREA = 6  # in pixels; a smaller piece is a speck
RIM = 0.25  # how far a piece's soft edge reaches beyond it, in its thickness
PATCHES_AT_ONCE = 1  # a map has few instances, and a larger batch would be mostly padding


class Ribbons(NamedTuple):
    polygons: Float[Any, "instances 14 2"]  # in the map's pixels
    scores: Float[Any, "instances"]  # each piece's mean probability
    costs: Float[Any, "instances"]  # 1 − IoU with the map


class _Piece(NamedTuple):
    window: Window
    text: Bool[np.ndarray, "rows columns"]
    own: Bool[np.ndarray, "rows columns"]  # that, with its soft rim
    proposal: Proposal


def _as_map(probabilities: Any) -> np.ndarray:
    try:
        values = np.asarray(
            jax.lax.stop_gradient(probabilities) if _is_traced(probabilities) else probabilities
        )
    except jax.errors.TracerArrayConversionError as error:
        raise InputError(
            "finding instances needs the map's values; under jit or vmap, use Windows"
        ) from error
    if values.ndim > 2 and values.size == np.prod(sorted(values.shape)[-2:]):
        values = values.squeeze()
    if values.ndim != 2 or not 0 < min(values.shape) <= max(values.shape) <= MAX_WINDOW:
        raise InputError(f"the map must be height × width, each 1 to {MAX_WINDOW:,}, not {values.shape}")
    if values.dtype == bool:
        return values
    low, high = values.min(), values.max()
    if values.dtype == np.uint8 and high > 1:
        if high < 255 * THRESHOLD:
            raise InputError(
                f"a uint8 map runs from 0 to 1 or to 255, not to {high}; for labels, pass map > 0"
            )
        return values / np.float32(255)
    if not 0 <= low <= high <= 1:
        raise InputError(f"the map must hold probabilities, not {low:g} to {high:g}; logits need a sigmoid")
    return values


def _is_traced(probabilities: Any) -> bool:
    return isinstance(probabilities, jax.core.Tracer)


def _as_polygon(box: Any) -> Polygon:
    points = np.asarray(box, float)
    if points.shape == (4,) and (points[2:] > points[:2]).all():
        points = box_corners(*points)
    if points.ndim != 2 or len(points) < 3 or points.shape[1] != 2 or not np.isfinite(points).all():
        raise InputError(f"a box is left, top, right, bottom, or three points or more, not {points.tolist()}")
    return points


def _labelled(text: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Connected pieces numbered from 1, and for each its left, top, width, height and area."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(text.view(np.uint8), connectivity=8)
    return labels, stats[1:]


def _piece(values: np.ndarray, window: Window, piece: np.ndarray) -> _Piece:
    """With its soft rim, up to where other text begins."""
    part = values[window].astype(np.float32)
    thickness = np.count_nonzero(piece) / max(piece.shape)
    own = piece | ((distances_to(piece) <= 1 + RIM * thickness) & (part <= THRESHOLD))
    return _Piece(window, piece, own, Proposal.in_window(1, part * own, window, stride=1))


def _connected_pieces(values: np.ndarray) -> list[_Piece]:
    text = values > THRESHOLD
    left, top, width, height = cv2.boundingRect(text.view(np.uint8))
    if not width:
        return []
    labels, stats = _labelled(np.ascontiguousarray(text[top : top + height, left : left + width]))
    pieces = []
    for label, (x, y, across, down, area) in enumerate(stats, 1):
        if area >= MIN_AREA:
            corner, rim = np.array([left + x, top + y]), int(2 + RIM * area / max(across, down))
            window = window_between(corner - rim, corner + (across, down) + rim, values.shape)
            piece, row, column = (
                np.zeros_like(text[window]),
                top + y - window[0].start,
                left + x - window[1].start,
            )
            piece[row : row + down, column : column + across] = labels[y : y + down, x : x + across] == label
            pieces.append(_piece(values, window, piece))
    return pieces


def _piece_in(values: np.ndarray, box: Polygon) -> _Piece:
    """The piece that spans most of the box, as far as it lies inside. A box without text stays as it is."""
    rim = 2 + RIM * np.ptp(box, axis=0).min()
    window = window_between(box.min(0) - rim, box.max(0) + rim, values.shape)
    inside = np.zeros(values[window].shape, np.uint8)
    fill(inside, box - (window[1].start, window[0].start), 1)
    labels, stats = _labelled((values[window] > THRESHOLD) & inside.view(bool))
    if len(stats):
        return _piece(values, window, labels == 1 + stats[:, 2:4].prod(1).argmax())
    nothing = np.zeros(inside.shape, bool)
    return _Piece(window, nothing, nothing, Proposal.in_window(0, nothing, window, 1, rectangle(box)))


def _pieces(values: np.ndarray, boxes: Any) -> list[_Piece]:
    return (
        _connected_pieces(values) if boxes is None else [_piece_in(values, _as_polygon(box)) for box in boxes]
    )


def _patch(piece: _Piece) -> Patch:
    return make_patch(piece.proposal, from_pixels(piece.proposal))


class Windows(NamedTuple):
    """Where each instance lies, fixed on the host, so that JAX can then sample any map there."""

    patches: Patch
    own: Float[Array, "instances 48 96"]  # 1 where the text is this instance's

    @classmethod
    def around(cls, probabilities: Any, boxes: Any = None) -> Windows:
        return cls.of(_pieces(_as_map(probabilities), boxes))

    @classmethod
    def of(cls, pieces: list[_Piece]) -> Windows:
        rows = []
        for piece in pieces:
            patch, whole = _patch(piece), replace(piece.proposal, mask=piece.own.astype(np.float32))
            rows.append((patch, resampled(whole, patch.origin, patch.axes, patch.cell)))
        if not rows:
            raise InputError("the map holds no text, so a fit has nothing to follow")
        return cls(*devices.stack(rows))

    def sample(self, probabilities: Float[Array, "height width"]) -> Patch:
        """Patches of this map, for `fit_shapes`. Differentiable, and fit for `jit`."""
        centres: Any = np.stack(np.meshgrid(np.arange(COLUMNS), np.arange(ROWS)), -1) + 0.5 - MIDDLE

        def table(patch: Patch, own: Array) -> Array:
            x, y = jnp.moveaxis(patch.to_scene(centres * patch.cell) - 0.5, -1, 0)
            return column_sums(own * map_coordinates(probabilities, [y, x], order=1))

        return self.patches._replace(table=jax.vmap(table)(self.patches, self.own))


def fit_mask(
    probabilities: Any,
    *,
    boxes: Any = None,
    optimizer: optim.Optimizer | str | None = None,
    settle: bool = False,
    seed: int = 0,
) -> Ribbons:
    """A ribbon for each connected piece of a height × width map, or else for each of `boxes`, in their order.

    A box is (left, top, right, bottom) or a polygon. `jax.grad` of the polygons and costs works; see
    `fit_shapes` for `settle`.
    """
    swarm = optim.by_name(optimizer) if isinstance(optimizer, str) else optimizer or SWARM
    pieces = _pieces(values := _as_map(probabilities), boxes)
    if _is_traced(probabilities):
        values = probabilities.reshape(values.shape)
    scores = [values[piece.window][piece.text].mean() if piece.text.any() else 0.0 for piece in pieces]
    if pieces and (settle or _is_traced(values)):
        patches = Windows.of(pieces).sample(jnp.asarray(1.0 * values))
        fit = fit_shapes(jax.random.key(seed), patches, swarm, settle=settle)
        return Ribbons(fit.polygons, jnp.array(scores), fit.costs)
    fit = fit_stream(map(_patch, pieces), swarm, Settings(), seed, PATCHES_AT_ONCE)
    return Ribbons(fit.polygons, np.array(scores, float), fit.costs)
