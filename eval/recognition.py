"""Character and word accuracy on a data set's own crops, ignoring case and punctuation."""

from dataclasses import dataclass

from lomt_jax.data.alphabet import fold
from lomt_jax.data.crops import labelled_crops
from lomt_jax.data.labels import Dataset, Sample
from lomt_jax.detect.results import Detections
from lomt_jax.errors import InputError
from lomt_jax.eval.protocols import Scores, same_words, spotting
from lomt_jax.recognize.in_context import read_in_context
from lomt_jax.recognize.lexicon import Lexicon
from lomt_jax.recognize.looks import Recognizer, look_at_crops, look_at_strips
from lomt_jax.recognize.reader import read_characters, transcribed, within

END_TO_END = ("without_lexicon", "with_lexicon", "exact_words")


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


class Lexicons:
    """Each scene's own where it has one, and otherwise every word of the split."""

    def __init__(self, dataset: Dataset, alphabet: str) -> None:
        texts = (
            text for s in dataset.samples for text in (s.text, *(i.text for i in s.instances if not i.ignore))
        )
        self.all_words, self.alphabet = tuple(dict.fromkeys(filter(fold, texts))), alphabet
        self._made: dict[tuple[str, ...], Lexicon | None] = {}

    def __getitem__(self, own: tuple[str, ...]) -> Lexicon | None:
        if own not in self._made:
            try:
                self._made[own] = Lexicon(own or self.all_words, self.alphabet)
            except InputError:  # the recognizer can read none of its words
                self._made[own] = None
        return self._made[own]


def end_to_end(recognizer: Recognizer, lexicons: Lexicons, sample: Sample, found: Detections) -> list[Scores]:
    """In the order of END_TO_END."""
    ((found, looks),) = read_in_context(recognizer, [found])
    keep_all = not recognizer.is_calibrated
    free, listed = (transcribed(found, looks, words, keep_all) for words in (None, lexicons[sample.lexicon]))
    spotted = (spotting(sample.instances, read.polygons, read.texts or []) for read in (free, listed))
    return [*spotted, same_words(sample.instances, free.texts or [])]


def evaluate_recognizer(recognizer: Recognizer, dataset: Dataset) -> Readings:
    everything, lexicons = list(labelled_crops(dataset)), Lexicons(dataset, recognizer.alphabet)
    crops = [crop for crop in everything if fold(crop.text)]
    characters, words = [c for c in crops if c.is_character], [c for c in crops if not c.is_character]
    looks = (look_at_crops if dataset.cropped else look_at_strips)(recognizer, [crop.grey for crop in words])
    letters = read_characters(recognizer, [crop.grey for crop in characters])
    readings = [
        (look.reading.text, within(lexicons[crop.lexicon], look).text) for crop, look in zip(words, looks)
    ]
    return Readings(
        [fold(reading.text) == fold(crop.text) for crop, reading in zip(characters, letters)],
        [fold(free) == fold(crop.text) for crop, (free, _) in zip(words, readings)],
        [fold(listed) == fold(crop.text) for crop, (_, listed) in zip(words, readings)],
        "each scene's"
        if any(crop.lexicon for crop in words)
        else f"all {len(lexicons.all_words)} words of the split",
        len(everything) - len(crops),
    )
