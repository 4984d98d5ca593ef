"""Cut labelled instances into parts, and measure how well a merger puts them together again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lomt_jax.data.labels import Dataset, Instance, Unit
from lomt_jax.detect.icmn import Pair
from lomt_jax.detect.merge import Judge, MergeRule, merge, neighbours
from lomt_jax.eval.protocols import Scores
from lomt_jax.geometry.outlines import Rungs, from_rungs, length_and_height, stretch, to_outline, to_rungs
from lomt_jax.geometry.polygons import ious, to_shapes
from lomt_jax.geometry.ribbon import VERTICES
from lomt_jax.geometry.types import Outline

# The gap at a cut, in heights; a negative one is an overlap. Lines break at spaces, words between letters.
GAPS = {"line": (-0.5, 1.0), "word": (-0.8, 0.15)}


class Part(NamedTuple):
    outline: Outline
    instance: int  # −1 for a false detection
    whole: Rungs | None = None  # its instance
    span: tuple[float, float] = (0, 1)  # shares of that instance's length


def cut(rng: np.random.Generator, instances: Sequence[Instance], unit: Unit) -> list[Part]:
    """One to four parts of each instance, with the small errors of a detector."""
    parts = []
    for index, instance in enumerate(instances):
        whole = to_rungs(to_outline(instance.polygon))
        length, height = length_and_height(whole)
        if instance.ignore or min(length, height) < 1:
            continue
        count = rng.integers(1, int(np.clip(length / height / 1.5, 1, 4)) + 1)
        spare = max(1 - count * 1.5 * height / length, 0)  # each part is at least 1.5 heights long
        cuts = np.r_[0, np.cumsum((1 - spare) / count + spare * rng.dirichlet(np.ones(count)))]
        gaps = np.r_[0, rng.uniform(*GAPS[unit], count - 1), 0] * height / length / 2
        for (start, end), (before, after) in zip(pairwise(cuts), pairwise(gaps)):
            rungs = stretch(whole, start + before, end - after)
            errors = rng.normal(0, 0.04, (2, 1)) * (rungs - rungs[:, ::-1]) + rng.normal(0, 0.03 * height, 2)
            parts.append(Part(from_rungs(rungs + errors), index, whole, (start + before, end - after)))
    return parts


def labelled_pairs(parts: Sequence[Part], rule: MergeRule) -> Iterator[tuple[Pair, Outline | None]]:
    """The pairs that pass the gate, each with its merged outline, or None if it should stay apart."""
    for i, j in neighbours(to_shapes([part.outline for part in parts]), rule):
        first, second = sorted((parts[i], parts[j]), key=lambda part: part.span)
        pair = Pair.of(first.outline, second.outline)
        if first.instance != second.instance:
            yield pair, None
        elif first.whole is not None:
            between = (p.instance == first.instance and first.span < p.span < second.span for p in parts)
            if not any(between):  # a part in between makes either answer right
                yield (
                    pair,
                    from_rungs(stretch(first.whole, first.span[0], max(first.span[1], second.span[1]))),
                )


def geometric_judge(pairs: Sequence[Pair]) -> tuple[np.ndarray, np.ndarray]:
    """The baseline: merge parts of like height whose ends meet in line, and join them as they are."""

    def belongs(pair: Pair) -> bool:
        before, after = to_rungs(pair.first), to_rungs(pair.second)
        along, across = pair.axes @ (after[0].mean(0) - before[-1].mean(0)) / pair.height
        heights = [length_and_height(rungs)[1] for rungs in (before, after)]
        out, on = (np.diff(ends.mean(1), axis=0)[0] for ends in (before[-2:], after[:2]))
        straight = out @ on > np.cos(np.pi / 4) * np.hypot(*out) * np.hypot(*on)
        return -1 < along < 1.1 and abs(across) < 0.4 and max(heights) < 1.4 * min(heights) and straight

    return np.array([belongs(pair) for pair in pairs], float), np.zeros((len(pairs), VERTICES, 2))


@dataclass(frozen=True)
class MergeScores:
    pairs: Scores  # of the decision to merge
    mean_iou: float  # of each instance that was cut with its best outline, after merging to the end

    def to_dict(self) -> dict[str, float]:
        return {
            "precision": self.pairs.precision,
            "recall": self.pairs.recall,
            "f1": self.pairs.hmean,
            "mean_iou": self.mean_iou,
        }


def evaluate_merging(
    dataset: Dataset, rule: MergeRule, judge: Judge | None = None, seed: int = 0
) -> MergeScores:
    """Needs only labels."""
    rng, judge = np.random.default_rng(seed), judge or rule.judge()
    examples: list[tuple[Pair, Outline | None]] = []
    overlaps: list[float] = []
    for sample in dataset.samples:
        parts = cut(rng, sample.instances, dataset.unit)
        examples += labelled_pairs(parts, rule)
        was_cut = np.flatnonzero(np.bincount([part.instance for part in parts], minlength=1) > 1)
        merged, _ = merge([part.outline for part in parts], np.ones(len(parts)), rule, judge)
        wholes = to_shapes([sample.instances[index].polygon for index in was_cut])
        overlaps += ious(wholes, to_shapes(merged)).max(1, initial=0).tolist()
    if not examples:
        return MergeScores(Scores(), 0.0)
    said = judge([pair for pair, _ in examples])[0] >= rule.threshold
    true = np.array([whole is not None for _, whole in examples])
    right = int(np.sum(said & true))
    return MergeScores(
        Scores(right, right, int(true.sum()), int(said.sum()), right), float(np.mean(overlaps or [0]))
    )
