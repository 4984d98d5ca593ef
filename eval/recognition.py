"""Character and word accuracy on a data set's own crops, ignoring case and punctuation."""

from dataclasses import dataclass
from functools import cache

from lomt_jax.data.alphabet import fold
from lomt_jax.data.crops import labelled_crops
from lomt_jax.data.labels import Dataset
from lomt_jax.errors import InputError
from lomt_jax.recognize.decoding import Lexicon
from lomt_jax.recognize.reader import Recognizer, decode, read_characters, word_frames


@dataclass(frozen=True)
class Readings:
    """Whether each crop was read correctly. A crop outside the recognizer's alphabet is an error."""

    characters: list[bool]
    words: list[bool]
    words_with_lexicon: list[bool]
    lexicon: str  # which one was used
    skipped: int  # crops with no letter or digit

    def accuracies(self) -> dict[str, float]:
        measures = {
            "character_accuracy": self.characters,
            "word_accuracy": self.words,
            "word_accuracy_with_lexicon": self.words_with_lexicon,
        }
        return {name: sum(right) / len(right) for name, right in measures.items() if right}

    def to_dict(self) -> dict[str, float | str]:
        counts = {"characters": len(self.characters), "words": len(self.words), "crops_skipped": self.skipped}
        return {**self.accuracies(), **counts, "lexicon": self.lexicon}


def evaluate_recognizer(recognizer: Recognizer, dataset: Dataset) -> Readings:
    """The lexicon is each scene's own where it has one, and otherwise every word of the split."""
    everything = list(labelled_crops(dataset))
    crops = [crop for crop in everything if fold(crop.text)]
    characters, words = [c for c in crops if c.is_character], [c for c in crops if not c.is_character]
    all_words = tuple(dict.fromkeys(crop.text for crop in words))

    @cache
    def lexicon(own: tuple[str, ...]) -> Lexicon | None:
        try:
            return Lexicon(own or all_words, recognizer.alphabet)
        except InputError:  # the recognizer can read none of its words
            return None

    frames = word_frames(recognizer, [crop.grey for crop in words])
    letters = read_characters(recognizer, [crop.grey for crop in characters])
    return Readings(
        [fold(text) == fold(crop.text) for crop, text in zip(characters, letters)],
        [fold(decode(f, recognizer.alphabet)) == fold(crop.text) for crop, f in zip(words, frames)],
        [
            fold(decode(f, recognizer.alphabet, lexicon(crop.lexicon))) == fold(crop.text)
            for crop, f in zip(words, frames)
        ],
        "each scene's" if any(crop.lexicon for crop in words) else f"all {len(all_words)} words of the split",
        len(everything) - len(crops),
    )
