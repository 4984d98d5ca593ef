"""The word network checks doubtful proposals: text reads as something, and a fence does not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np
from jaxtyping import Float

from lomt_jax import weights
from lomt_jax.data.images import to_grey
from lomt_jax.detect.proposals import Components
from lomt_jax.detect.regions import Proposal
from lomt_jax.detect.scene import Scene
from lomt_jax.detect.starts import from_pixels
from lomt_jax.geometry.outlines import around, standing
from lomt_jax.geometry.rectify import strip_of
from lomt_jax.nn.predictor import Predictor
from lomt_jax.nn.word_net import WordNet, fit_strip, strip_predictor

WIDTH = 96  # of every strip, so that the network compiles once
# A logistic model of being a word, from examples/fit_check.py.
WEIGHTS = {
    "constant": -7.76,
    "score": 6.33,
    "height": 0.1,
    "aspect": 0.02,
    "sureness": 1.56,
    "letters": 0.65,
    "other script": 0.78,
    "empty": 0.05,
}
MAX_LETTERS = 5  # more say no more
CANDIDATES = Components(min_score=0.65)


def _summary(frames: Float[np.ndarray, "strips frames symbols"]) -> Float[np.ndarray, "strips 4"]:
    """How surely a strip reads, its different letters, and the chances of another script and of no text."""
    symbols = frames[..., :-1].argmax(2)
    letters = (np.diff(np.sort(symbols), prepend=0) != 0).sum(1)  # a pattern repeats one
    sureness = frames.max(2).prod(1) ** (1 / np.maximum(letters, 1)) * (letters > 0)
    other, empty = 1 - (1 - frames[..., -1]).prod(1), frames[..., 0].prod(1)
    return np.c_[sureness, np.minimum(letters, MAX_LETTERS) * sureness, other, empty]


@cache
def _reader() -> Predictor:
    return strip_predictor(weights.load(WordNet, weights.shipped("words")))


def evidence(scene: Scene, proposals: Sequence[Proposal]) -> Float[np.ndarray, "proposals 8"]:
    """In the order of WEIGHTS."""
    grey, shapes, strips = to_grey(scene.pixels), [], []
    for proposal in proposals:
        centerline, half_width, _ = from_pixels(proposal)
        shapes.append(
            [1, proposal.score, np.log(2 * half_width), np.log(centerline.length / (2 * half_width))]
        )
        strips.append(fit_strip(strip_of(grey, standing(around(centerline, half_width))), WIDTH))
    return np.c_[shapes, _summary(np.array(_reader()(strips)))] if strips else np.zeros((0, len(WEIGHTS)))


def legible(scene: Scene, proposals: Sequence[Proposal]) -> np.ndarray:
    """Whether each reads surely as a few letters, or as another script."""
    read = dict(zip(WEIGHTS, evidence(scene, proposals).T))
    return (read["letters"] > 1.5) & (read["sureness"] > 0.7) | (read["other script"] > 0.7)


@dataclass(frozen=True)
class Checked:
    """Proposals down to a low score, of which the doubtful ones must pass the check."""

    propose: Components = CANDIDATES
    sure: float = 0.86  # a score that needs no check
    threshold: float = 0.4
    uses_boxes: ClassVar[bool] = False

    def __call__(self, scene: Scene) -> list[Proposal]:
        return [proposal for proposal in self.with_doubtful(scene) if not proposal.is_doubtful]

    def with_doubtful(self, scene: Scene) -> list[Proposal]:
        """Those that fail too, since a line that lacks one part is broken in two."""
        proposals = self.propose(scene)
        unsure = [proposal for proposal in proposals if proposal.score < self.sure]
        chances = 1 / (1 + np.exp(-evidence(scene, unsure) @ list(WEIGHTS.values())))
        failed = {proposal for proposal, chance in zip(unsure, chances) if chance < self.threshold}
        return [replace(proposal, is_doubtful=proposal in failed) for proposal in proposals]
