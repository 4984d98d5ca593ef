"""Merge the parts of one instance, from any detector, with ICMN."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import shapely
from flax import nnx
from jaxtyping import Array, Float

from lomt_jax import devices, weights
from lomt_jax.detect.icmn import Icmn, Pair
from lomt_jax.geometry.outlines import to_outline
from lomt_jax.geometry.polygons import Shapes, paired_ious, to_shapes
from lomt_jax.geometry.ribbon import VERTICES
from lomt_jax.geometry.types import Outline, Polygon
from lomt_jax.nn.predictor import Predictor

PAIRS_AT_ONCE = 64
FEATURES = 4 * VERTICES
Judge = Callable[[Sequence[Pair]], tuple[Float[np.ndarray, "pairs"], Float[np.ndarray, "pairs 14 2"]]]


@dataclass(frozen=True)
class MergeRule:
    weights: str | os.PathLike[str]  # "icmn-words", "icmn-lines", or a file
    min_iou: float = 0.3  # the paper's gate
    max_gap: float | None = None  # also try parts this near, in heights of the smaller
    threshold: float = 0.5

    def judge(self) -> Judge:
        named = self.weights in ("icmn-words", "icmn-lines")
        path = weights.shipped(str(self.weights)) if named else weights.locate(self.weights)
        return _load_judge(path, path.is_file() and path.read_bytes())


@lru_cache(8)
def _load_judge(path: Path, _content: bytes | bool) -> Judge:
    return judge_with(weights.load(Icmn, path))


def _chance_to_merge(output: tuple[Array, Array]) -> tuple[Array, Array]:
    logits, offsets = output
    return nnx.softmax(logits)[:, 1], offsets


def judge_with(network: Icmn) -> Judge:
    """A function from pairs to the probability that each is one instance, and its encoded outline."""
    predict = Predictor(network, _chance_to_merge, PAIRS_AT_ONCE * FEATURES, 16 * PAIRS_AT_ONCE * FEATURES)
    return lambda pairs: devices.stack(predict([pair.features() for pair in pairs]))


def neighbours(shapes: Shapes, rule: MergeRule) -> list[tuple[int, int]]:
    """The pairs that pass the rule's gate."""
    if len(shapes) < 2:
        return []
    # Thickness, as for a box of aspect 4.
    reach = (rule.max_gap or 0) * 2.5 * shapely.area(shapes) / np.maximum(shapely.length(shapes), 1e-9)
    i, j = shapely.STRtree(shapes).query(shapes, "dwithin", distance=reach)
    i, j = i[i < j], j[i < j]
    if rule.max_gap is None:
        passes = paired_ious(shapes[i], shapes[j]) >= rule.min_iou
    else:
        passes = shapely.dwithin(shapes[i], shapes[j], reach[j])
    return sorted(zip(i[passes].tolist(), j[passes].tolist()))


def widen_to_hold(outline: Outline, region: shapely.Geometry) -> Outline | None:
    """Push edges outwards until nothing of the region is left out; None if the outline breaks first."""
    nudge = 1e-3 * np.sqrt(region.area)
    for _ in range(12):
        shape = shapely.Polygon(outline)
        if not shape.is_valid:
            return None
        left_out = region.difference(shape)
        if left_out.area <= 1e-6 * region.area:
            return outline
        edges = np.roll(outline, -1, 0) - outline
        lengths = np.hypot(*edges.T) + 1e-9
        outwards = edges[:, ::-1] * (1, -1) / lengths[:, None]
        offsets = shapely.get_coordinates(left_out)[:, None] - outline  # point × edge
        along = ((offsets * edges).sum(-1) / lengths**2).clip(0, 1)
        distances = np.linalg.norm(offsets - along[..., None] * edges, axis=-1)
        nearest = distances <= distances.min(1, keepdims=True) + nudge  # both edges, at a corner
        push = (nearest * ((offsets * outwards).sum(-1) + nudge)).max(0).clip(0)
        # A vertex makes the larger of its two edges' moves, and both where they differ in direction.
        moves = push[:, None] * outwards
        before = np.roll(moves, 1, 0)
        larger = np.where((push >= np.roll(push, 1))[:, None], moves, before)
        is_corner = (outwards * np.roll(outwards, 1, 0)).sum(1) < 0.5
        outline = outline + np.where(is_corner[:, None], moves + before, larger)
    return None


def merge(
    polygons: Sequence[Polygon] | np.ndarray,
    scores: Sequence[float] | np.ndarray,
    rule: MergeRule,
    judge: Judge | None = None,
    doubtful: Iterable[int] = (),
) -> tuple[Float[np.ndarray, "instances 14 2"], Float[np.ndarray, "instances"]]:
    """Merge until nothing merges, the surest pairs first. A merged outline holds both its parts whole.

    Polygons may have any vertices. All come back with 14, and a merged score is the mean by area.
    An instance is left out if the places of all its parts are among the `doubtful`.
    """
    judge = judge or rule.judge()
    shapes, scores = list(to_shapes(polygons)), list(scores)
    outlines: dict[int, Outline] = {}  # made only for those that have a neighbour, and replaced as they merge
    changed, merged, dropped = set(range(len(shapes))), set(), set(doubtful)
    while gated := [p for p in neighbours(np.array(shapes, object), rule) if changed.intersection(p)]:
        outlines |= {k: to_outline(polygons[k]) for k in set(chain(*gated)) - outlines.keys()}
        pairs = [Pair.of(outlines[i], outlines[j]) for i, j in gated]
        probabilities, offsets = judge(pairs)
        changed = set()
        surest_first = np.argsort(-probabilities, kind="stable")
        for index in surest_first[probabilities[surest_first] >= rule.threshold]:
            i, j = gated[index]
            if i in changed or j in changed:
                continue
            both = shapes[i].union(shapes[j])
            if (whole := widen_to_hold(pairs[index].decode(offsets[index]), both)) is not None:
                scores[i] = np.average([scores[i], scores[j]], weights=[shapes[i].area, shapes[j].area])
                # The next merge holds the original parts, so that slack does not pile up.
                outlines[i], shapes[i], shapes[j] = whole, both, None
                merged.add(i)
                if j not in dropped:
                    dropped.discard(i)
                changed |= {i, j}
    kept = [index for index, shape in enumerate(shapes) if shape is not None and index not in dropped]
    results = [outlines[k] if k in merged else _as_outline(polygons[k], shapes[k]) for k in kept]
    return np.reshape(results, (-1, VERTICES, 2)), np.array(scores, float)[kept]


def _as_outline(polygon: Polygon, shape: shapely.Geometry) -> Outline:
    if len(polygon) == VERTICES:
        return polygon
    outline = to_outline(polygon)
    widened = None if shape.is_empty else widen_to_hold(outline, shape)
    return outline if widened is None else widened
