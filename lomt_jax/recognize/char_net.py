"""The second paper's recognizer: stroke-width characters, HOG, and a 36-10-43 sigmoid network."""

import string
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from lomt_jax import devices
from lomt_jax.data.images import Grey
from lomt_jax.detect.strokes.words import characters_of_word
from lomt_jax.recognize.decoding import Frames
from lomt_jax.recognize.hog import hog, prepare

# The other small letters look like their capitals, and share their classes.
CLASSES = string.ascii_uppercase + "abdefghijlmnqrtuy"
HOGS: dict[str, dict[str, Any]] = {
    "paper": {"cells": (2, 1), "bins": 18, "signed": True},
    "fine": {"cells": (4, 4), "bins": 9, "signed": False},
}
# How likely segmentation is to have missed a character, or to have found one too many.
SEGMENTATION_ERROR = 0.05


def class_of(character: str) -> int | None:
    if len(character) != 1 or character not in string.ascii_letters:
        return None
    return CLASSES.index(character if character in CLASSES else character.upper())


@cache
def _hog_map(kind: str) -> devices.RowMap:
    return devices.RowMap(lambda _, images: hog(images, **HOGS[kind]), per_device=16)


def features(crops: Sequence[Grey], kind: str = "paper") -> Float[np.ndarray, "crops features"]:
    return _hog_map(kind)(None, prepare(crops))


class CharNet(nnx.Module):
    """Eq. 1–5. There are no biases, so the paper's network has 790 weights."""

    def __init__(self, hog: str = "paper", hidden: int = 10, *, rngs: nnx.Rngs) -> None:
        self.config = nnx.static((("hog", hog), ("hidden", hidden)))
        inputs = int(np.prod(HOGS[hog]["cells"])) * HOGS[hog]["bins"]
        self.hidden = nnx.Linear(inputs, hidden, use_bias=False, rngs=rngs)
        self.output = nnx.Linear(hidden, len(CLASSES), use_bias=False, rngs=rngs)

    def __call__(self, features: Float[Array, "batch features"]) -> Float[Array, "batch 43"]:
        return nnx.sigmoid(self.output(nnx.sigmoid(self.hidden(features))))


def squared_error(outputs: Float[Array, "batch 43"], labels: Int[Array, "batch"]) -> Float[Array, ""]:
    """Eq. 19's MSE, summed over the outputs: as a mean, answering all zeros would beat every table."""
    return jnp.sum((outputs - (labels[:, None] == jnp.arange(len(CLASSES)))) ** 2) / len(labels)


def fitness(error: Any) -> Any:
    return 1 / (1 + error)


def _predict(model: tuple[nnx.GraphDef, Any], features: Array) -> Array:
    return nnx.merge(*model)(features)


class CharRecognizer:
    alphabet = CLASSES

    def __init__(self, network: CharNet) -> None:
        self._model, self._hog = devices.replicate(nnx.split(network)), str(dict(network.config)["hog"])

    def _probabilities(self, crops: Sequence[Grey]) -> Float[np.ndarray, "crops 43"]:
        if not crops:
            return np.zeros((0, len(CLASSES)))
        outputs = devices.row_map(_predict, 64)(self._model, features(crops, self._hog)).astype(float) + 1e-30
        return outputs / outputs.sum(1, keepdims=True)

    def characters(self, crops: Sequence[Grey]) -> list[Frames]:
        return [np.r_[0, row][None] for row in self._probabilities(crops)]

    def words(self, crops: Sequence[Grey]) -> tuple[list[Frames], Float[np.ndarray, "crops"]]:
        """A frame for each character, between frames that are nearly blank.

        CTC's sum over those frames is then an edit distance weighted by the classifier's doubt.
        """
        pieces = [characters_of_word(crop) for crop in crops]
        probabilities = self._probabilities([piece for word in pieces for piece in word])
        all_frames = []
        for word in np.split(probabilities, np.cumsum([len(word) for word in pieces]))[:-1]:
            frames = np.full((3 * len(word) + 2, 1 + len(CLASSES)), SEGMENTATION_ERROR / len(CLASSES))
            frames[2::3, 1:] += word
            frames[:, 0], frames[2::3, 0] = 1, SEGMENTATION_ERROR / 5
            all_frames.append(frames)
        return all_frames, np.zeros(len(crops))
