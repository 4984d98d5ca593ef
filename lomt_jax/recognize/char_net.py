"""The second paper's recognizer: stroke-width characters, HOG, and a 36-10-43 sigmoid network."""

import string
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from lomt_jax.data.images import Grey
from lomt_jax.detect.strokes.words import characters_of_word
from lomt_jax.nn.predictor import Predictor
from lomt_jax.recognize.decoding import Frames, Reading, best_reading
from lomt_jax.recognize.hog import HOGS, features

# The other small letters look like their capitals, and share their classes.
CLASSES = string.ascii_uppercase + "abdefghijlmnqrtuy"
# How likely segmentation is to have missed a character, or to have found one too many.
SEGMENTATION_ERROR = 0.05


def class_of(character: str) -> int | None:
    if len(character) != 1 or character not in string.ascii_letters:
        return None
    return CLASSES.index(character if character in CLASSES else character.upper())


def sigmoid(x: Array) -> Array:
    """XLA's tanh is quicker on a CPU than its exponential and a division."""
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)


def logits_of(kernels: list[Array], x: Float[Array, "inputs batch"]) -> Float[Array, "43 batch"]:
    """With the examples along the last axis, which a CPU then vectorizes."""
    for kernel in kernels[:-1]:
        x = jax.lax.optimization_barrier(sigmoid(kernel @ x))
    return kernels[-1] @ x


class CharNet(nnx.Module):
    """By default Eq. 1–5, which have no biases and so 790 weights.

    `projected` first maps the features onto that many fixed directions and a constant. `hidden=0`
    drops the hidden layer, and `softmax` makes the outputs compete.
    """

    def __init__(
        self,
        hog: str = "paper",
        hidden: int = 10,
        projected: int = 0,
        softmax: bool = False,
        *,
        rngs: nnx.Rngs,
    ) -> None:
        self.config = nnx.static(
            (("hog", hog), ("hidden", hidden), ("projected", projected), ("softmax", softmax))
        )
        self.hog, self.softmax, inputs = hog, softmax, HOGS[hog].size
        self.projection = nnx.Linear(inputs, projected + 1, rngs=rngs) if projected else None
        inputs = projected + 1 if projected else inputs
        self.hidden = nnx.Linear(inputs, hidden, use_bias=False, rngs=rngs) if hidden else None
        self.output = nnx.Linear(hidden or inputs, len(CLASSES), use_bias=False, rngs=rngs)

    def inputs(self, features: Float[Array, "batch features"]) -> Float[Array, "batch inputs"]:
        """The part that training leaves fixed."""
        return features if self.projection is None else self.projection(features)

    def columns(
        self, inputs: Float[Array, "batch inputs"]
    ) -> tuple[list[Array], Float[Array, "inputs batch"]]:
        """The kernels and inputs for `logits_of`."""
        return [layer.kernel[...].T for layer in (self.hidden, self.output) if layer is not None], inputs.T

    def logits(self, inputs: Float[Array, "batch inputs"]) -> Float[Array, "43 batch"]:
        return logits_of(*self.columns(inputs))

    def __call__(self, features: Float[Array, "batch features"]) -> Float[Array, "batch 43"]:
        return (nnx.softmax if self.softmax else nnx.sigmoid)(self.logits(self.inputs(features)).T)


def _shares(outputs: Float[Array, "batch 43"]) -> Float[Array, "batch 43"]:
    return (outputs + 1e-30) / jnp.sum(outputs + 1e-30, 1, keepdims=True)


class CharRecognizer:
    alphabet = CLASSES
    is_calibrated = False

    def __init__(self, network: CharNet) -> None:
        size = HOGS[network.hog].size
        self._predict, self._hog = Predictor(network, _shares, 64 * size, 4096 * size), network.hog

    def _probabilities(self, crops: Sequence[Grey]) -> Float[np.ndarray, "crops 43"]:
        rows: Any = self._predict(list(features(crops, self._hog))) if crops else []
        return np.reshape(rows, (-1, len(CLASSES))).astype(float)

    def characters(self, crops: Sequence[Grey]) -> list[Frames]:
        return [np.r_[0, row][None] for row in self._probabilities(crops)]

    def reading(self, frames: Frames) -> Reading:
        return best_reading(frames, self.alphabet)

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
