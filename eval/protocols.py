"""Scoring protocols. Each turns one image into a tally, and tallies add up over a data set."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial

import numpy as np
import shapely
from jaxtyping import Bool, Float

from lomt_jax.data.alphabet import fold
from lomt_jax.data.labels import Instance
from lomt_jax.geometry.polygons import Shapes, intersections, ious, level_box, to_shapes
from lomt_jax.geometry.types import Polygon

Found = Sequence[Polygon] | np.ndarray


@dataclass(frozen=True)
class Scores:
    recall_credit: float = 0
    precision_credit: float = 0
    truths: int = 0  # or images, for a protocol that averages over them
    detections: int = 0
    matched: int = 0

    @property
    def recall(self) -> float:
        return self.recall_credit / self.truths if self.truths else 0.0

    @property
    def precision(self) -> float:
        return self.precision_credit / self.detections if self.detections else 0.0

    @property
    def hmean(self) -> float:
        return 2 * self.precision * self.recall / ((self.precision + self.recall) or 1)

    @property
    def errors(self) -> float:
        return self.truths - self.recall_credit + self.detections - self.precision_credit

    def to_dict(self) -> dict[str, float]:
        names = ("precision", "recall", "hmean", "matched", "truths", "detections")
        return {name: getattr(self, name) for name in names}


def total(tallies: Iterable[Scores]) -> Scores:
    return Scores(*map(sum, zip(*map(astuple, tallies))))


def _outside(shapes: Shapes, ignored: Shapes, share: float = 0.5) -> Bool[np.ndarray, "shapes"]:
    return intersections(shapes, ignored).max(1, initial=0) <= share * shapely.area(shapes)


def counted(truth: Sequence[Instance], found: Found, share: float = 0.5) -> tuple[Shapes, Shapes, Shapes]:
    """Cared-for truths, don't-care ones, and the detections that lie at most `share` inside each of those."""
    cared, ignored = (to_shapes([i.polygon for i in truth if i.ignore == flag]) for flag in (False, True))
    shapes = to_shapes(found)
    return cared, ignored, shapes[_outside(shapes, ignored, share)]


def match_in_order(allowed: np.ndarray) -> list[tuple[int, int]]:
    """Each truth (row) takes the first free detection (column) that it is allowed."""
    matches: dict[int, int] = {}
    rows = set()
    for row, column in np.argwhere(allowed).tolist():
        if row not in rows and column not in matches:
            matches[column] = row
            rows.add(row)
    return [(row, column) for column, row in matches.items()]


def tally_of(overlaps: Float[np.ndarray, "truths detections"], threshold: float) -> Scores:
    matched = len(match_in_order(overlaps > threshold))
    return Scores(matched, matched, overlaps.shape[0], overlaps.shape[1], matched)


def iou(truth: Sequence[Instance], found: Found, threshold: float = 0.5) -> Scores:
    """ICDAR 2015 and PASCAL."""
    cared, _, shapes = counted(truth, found)
    return tally_of(ious(cared, shapes), threshold)


def spotting(truth: Sequence[Instance], found: Found, texts: Sequence[str]) -> Scores:
    """End to end: IoU over 0.5 and the same letters and digits. A label with none is don't-care."""
    truth = [replace(instance, ignore=instance.ignore or not fold(instance.text)) for instance in truth]
    (cared, ignored, _), shapes = counted(truth, []), to_shapes(found)
    wanted, read = (
        np.array(list(map(fold, some)), str) for some in ([i.text for i in truth if not i.ignore], texts)
    )
    return tally_of((ious(cared, shapes) * (wanted[:, None] == read))[:, _outside(shapes, ignored)], 0.5)


def same_words(truth: Sequence[Instance], texts: Sequence[str]) -> Scores:
    """Words with their case and punctuation, wherever they lie: a measure that lines can be held to too."""
    wanted, read = (
        Counter(" ".join(some).split()) for some in ([i.text for i in truth if not i.ignore], texts)
    )
    matched = (wanted & read).total()
    return Scores(matched, matched, wanted.total(), read.total(), matched)


def tiou(truth: Sequence[Instance], found: Found) -> Scores:
    """Tightness-aware IoU (Liu et al. 2019): the same matches, discounted for cutting and for intruding."""

    def discount(share: float) -> float:
        return 1 if share <= 0.01 else 1 - share

    cared, ignored, shapes = counted(truth, found)
    overlaps, everything = ious(cared, shapes), np.concatenate([cared, ignored])
    matches, touches = match_in_order(overlaps > 0.5), intersections(shapes, everything) > 0
    recall = precision = 0.0
    for row, column in matches:
        word, shape = cared[row], shapes[column]
        intruding = shape.intersection(shapely.union_all(everything[touches[column]])).difference(word)
        recall += overlaps[row, column] * discount(word.difference(shape).area / word.area)
        precision += overlaps[row, column] * discount(intruding.area / shape.area)
    return Scores(float(recall), float(precision), len(cared), len(shapes), len(matches))


def _area_shares(
    truth: Sequence[Instance], found: Found, ignored_share: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each truth and detection, the share of the one and of the other that they have in common."""
    cared, _, shapes = counted(truth, found, ignored_share)
    shared = intersections(cared, shapes)
    return shared / shapely.area(cared).clip(1e-12)[:, None], shared / shapely.area(shapes).clip(1e-12)


def _alone(passes: Bool[np.ndarray, "truths detections"]) -> Bool[np.ndarray, "truths detections"]:
    return passes & (passes.sum(1, keepdims=True) == 1) & (passes.sum(0) == 1)


def _credited(recall: np.ndarray, precision: np.ndarray) -> Scores:
    return Scores(
        float(recall.sum()), float(precision.sum()), len(recall), len(precision), int((recall > 0).sum())
    )


def deteval(truth: Sequence[Instance], found: Found) -> Scores:
    """As Total-Text's Python script has it: one-to-one matches, then splits and merges, which earn 0.8."""
    least_recall, least_precision, scattered = 0.7, 0.6, 0.8
    area_recall, area_precision = (shares.round(2) for shares in _area_shares(truth, found, 0.5))
    single = _alone(area_recall > least_recall) & _alone(area_precision > least_precision)
    recall, precision = single.any(1).astype(float), single.any(0).astype(float)
    for row in np.flatnonzero((recall == 0) & ((area_recall > 0).sum(1) > 1)):
        pieces = (area_precision[row] >= least_precision) & (precision == 0)
        if area_recall[row, pieces].sum() >= least_recall:
            recall[row] = precision[pieces] = 1 if pieces.sum() == 1 else scattered
    for column in np.flatnonzero((precision == 0) & ((area_precision > 0).sum(0) > 1)):
        words = (area_recall[:, column] >= least_precision) & (recall == 0)  # so it is in the script
        is_enough = words.sum() > 1 or (area_recall[words, column] >= least_recall).all()
        if is_enough and area_precision[words, column].sum() >= least_precision:
            recall[words] = precision[column] = 1 if words.sum() == 1 else scattered
    return _credited(recall, precision)


def icdar2013(truth: Sequence[Instance], found: Found) -> Scores:
    """Area recall 0.8 and area precision 0.4. A split earns 0.8, and a merge 1."""
    least_recall, least_precision, scattered = 0.8, 0.4, 0.8
    area_recall, area_precision = _area_shares(truth, found, least_precision)
    single = _alone((area_recall >= least_recall) & (area_precision >= least_precision))
    recall, precision = single.any(1).astype(float), single.any(0).astype(float)
    for row in np.flatnonzero(recall == 0):
        pieces = (area_precision[row] >= least_precision) & (precision == 0)
        if area_recall[row, pieces].sum().round(4) >= least_recall:
            recall[row] = precision[pieces] = 1 if pieces.sum() == 1 else scattered
    for column in np.flatnonzero(precision == 0):
        words = (area_recall[:, column] >= least_recall) & (recall == 0)
        if area_precision[words, column].sum().round(4) >= least_precision:
            recall[words] = precision[column] = 1
    return _credited(recall, precision)


def _level_overlap(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For (left, top, right, bottom) boxes: the area shared, of the union, and of the box that holds both."""
    a, b = first.reshape(-1, 1, 2, 2), second.reshape(1, -1, 2, 2)
    low, high = np.minimum(a, b), np.maximum(a, b)
    shared = (low[..., 1, :] - high[..., 0, :]).clip(0).prod(-1)
    areas = sum((box[..., 1, :] - box[..., 0, :]).prod(-1) for box in (a, b))
    return (
        shared,
        np.maximum(areas - shared, 1e-12),
        np.maximum((high[..., 1, :] - low[..., 0, :]).prod(-1), 1e-12),
    )


def td500(truth: Sequence[Instance], found: Found) -> Scores:
    """Yao et al. 2012: boxes turned level about their centres. A missed difficult line costs nothing."""

    def levelled(polygons: Found, quarter_turns: int = 0) -> tuple[np.ndarray, np.ndarray]:
        boxes = [(c, np.roll(size, quarter_turns), angle) for c, size, angle in map(level_box, polygons)]
        corners = np.array([[centre - size / 2, centre + size / 2] for centre, size, _ in boxes])
        return corners, np.array([angle for *_, angle in boxes]) + quarter_turns * np.pi / 2

    truth = sorted(truth, key=lambda instance: instance.ignore)
    boxes, angles = levelled([instance.polygon for instance in truth])
    allowed = np.zeros((len(truth), len(found)), bool)
    for quarter_turns in (0, 1):  # near 45°, the same box can be levelled either way
        others, other_angles = levelled(found, quarter_turns)
        shared, union, _ = _level_overlap(boxes, others)
        apart = np.abs((angles[:, None] - other_angles + np.pi / 2) % np.pi - np.pi / 2)
        allowed |= (shared / union > 0.5) & (apart < np.pi / 8)
    matches = match_in_order(allowed)
    truths = sum(not instance.ignore for instance in truth) + sum(truth[row].ignore for row, _ in matches)
    return Scores(len(matches), len(matches), truths, len(found), len(matches))


def icdar2003(truth: Sequence[Instance], found: Found) -> Scores:
    """DGHPSO's Eq. 16–18, averaged over images. An image with text and no detection has precision 0."""
    cared, _, shapes = counted(truth, found)
    shared, _, enclosing = _level_overlap(*(np.nan_to_num(shapely.bounds(s)) for s in (cared, shapes)))
    match = shared / enclosing
    recall, precision = (float(match.max(axis).mean()) if match.size else 0.0 for axis in (1, 0))
    return Scores(recall, precision, int(len(cared) > 0), int(len(cared) + len(shapes) > 0), int(recall > 0))


Protocol = Callable[[Sequence[Instance], Found], Scores]
PROTOCOLS: dict[str, Protocol] = {
    "iou": iou,
    "iou70": partial(iou, threshold=0.7),
    "tiou": tiou,
    "deteval": deteval,
    "td500": td500,
    "icdar2003": icdar2003,
    "icdar2013": icdar2013,
}
