"""The default recognizer: the word network, with the spelling that it was trained with."""

from collections.abc import Sequence

import numpy as np
from flax import nnx
from jaxtyping import Float

from lomt_jax.data.images import Grey
from lomt_jax.nn.predictor import Predictor
from lomt_jax.nn.word_net import HEIGHT, WIDTHS, WordNet, fit_strip, width_for
from lomt_jax.recognize.decoding import Frames, Reading, best_reading
from lomt_jax.recognize.spelling import Speller

COLUMNS_AT_ONCE, COLUMNS_ON_ACCELERATOR = 768, 16_384  # of all the strips in a batch


class WordRecognizer:
    def __init__(self, network: WordNet) -> None:
        self._predict = Predictor(
            network, nnx.softmax, HEIGHT * COLUMNS_AT_ONCE, HEIGHT * COLUMNS_ON_ACCELERATOR
        )
        self.alphabet, self._speller = network.alphabet, Speller(network.vocabulary, network.alphabet)

    def words(self, crops: Sequence[Grey]) -> tuple[list[Frames], Float[np.ndarray, "crops"]]:
        """Frames for each crop, and how likely it is to be upside down or in another script."""
        frames = self._run(crops, [width_for(crop.shape[1] / crop.shape[0]) for crop in crops])
        return [f[:, :-1] for f in frames], np.array([f[:, -1].max() for f in frames])

    def characters(self, crops: Sequence[Grey]) -> list[Frames]:
        return [frames[:, :-1] for frames in self._run(crops, [WIDTHS[0]] * len(crops))]

    def reading(self, frames: Frames) -> Reading:
        return self._speller(best_reading(frames, self.alphabet), frames)

    def _run(self, crops: Sequence[Grey], widths: list[int]) -> list[np.ndarray]:
        return self._predict(list(map(fit_strip, crops, widths)))
