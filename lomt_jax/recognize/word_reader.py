"""The default recognizer: the word network, with the spelling that it was trained with."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from lomt_jax.data.images import Grey
from lomt_jax.nn.word_net import WIDTHS, WordNet, fit_strip, strip_predictor, width_for
from lomt_jax.recognize.decoding import Frames, Reading, best_reading
from lomt_jax.recognize.spelling import Speller


class WordRecognizer:
    is_calibrated = True  # so a low score earns a second look, and may mean that there is no text

    def __init__(self, network: WordNet) -> None:
        self._predict = strip_predictor(network)
        self.alphabet, self.speller = network.alphabet, Speller(network.vocabulary, network.alphabet)

    def words(self, crops: Sequence[Grey]) -> tuple[list[Frames], Float[np.ndarray, "crops"]]:
        """Frames for each crop, and how likely it is to be upside down or in another script."""
        frames = self._run(crops, [width_for(crop.shape[1] / crop.shape[0]) for crop in crops])
        return [f[:, :-1] for f in frames], np.array([1 - np.prod(1 - f[:, -1]) for f in frames])

    def characters(self, crops: Sequence[Grey]) -> list[Frames]:
        return [frames[:, :-1] for frames in self._run(crops, [WIDTHS[0]] * len(crops))]

    def reading(self, frames: Frames) -> Reading:
        return self.speller(best_reading(frames, self.alphabet), frames)

    def _run(self, crops: Sequence[Grey], widths: list[int]) -> list[np.ndarray]:
        return self._predict(list(map(fit_strip, crops, widths)))
