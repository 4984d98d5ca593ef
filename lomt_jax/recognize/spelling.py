"""A sense of spelling: an unsure reading gives way to a known word that fits the frames nearly as well."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from lomt_jax.data.alphabet import fold
from lomt_jax.recognize.decoding import Frames, Reading, chance_of, pooled

SURE = 0.9  # such a reading stands, whatever it spells
# How many times as likely a known word is as the frames alone make it. Fitted on validation crops.
ODDS, PER_LETTER, MAX_LETTERS, COUNT_POWER = 0.3, 2.0, 8, 0.6
ZERO_ODDS = 20  # a ring by itself is seldom the letter
BEAM = 8
HOPELESS = 1e-4  # a prefix with this share of the reading's chance, which no odds would make up
FAINT = 1e-3  # a letter's chance in a frame, under which it is not tried
# Letters alone, with at most punctuation around them. So no number, code or address is ever rewritten.
_PLAIN_WORD = re.compile(r"(\W*)([^\W\d_]{2,})(\W*)")


def extended(vocabulary: str, texts: Iterable[str]) -> str:
    """A vocabulary as it is stored: a sorted line for each plain word, with how often it was met."""
    counts = Counter(match[2].lower() for text in texts if (match := _PLAIN_WORD.fullmatch(text)))
    counts |= Counter({word: int(count) for word, count in map(str.split, vocabulary.splitlines())})
    return "\n".join(sorted(f"{word} {count}" for word, count in counts.items()))


def _in_case_of(seen: str, word: str) -> str:
    if 2 * sum(map(str.isupper, seen[1:])) > len(seen) - 1:
        return word.upper()
    return word.capitalize() if seen[0].isupper() else word


class Speller:
    def __init__(self, vocabulary: str, alphabet: str) -> None:
        self._vocabulary, self._alphabet = vocabulary, alphabet
        self._letters = ["", *sorted({symbol.lower() for symbol in alphabet if symbol.isalnum()})]
        # Punctuation counts as blank.
        columns = [self._letters.index(symbol.lower()) if symbol.isalnum() else 0 for symbol in alphabet]
        self._columns = np.array([0, *columns])

    @cached_property
    def _lines(self) -> list[str]:
        return [*self._vocabulary.splitlines(), "\U0010ffff"]

    def count(self, word: str) -> int:
        """How often training met the word, in any case."""
        word = word.lower()
        known, _, count = self._lines[bisect_left(self._lines, word)].partition(" ")
        return int(count) if known == word else 0

    def _odds(self, word: str) -> float:
        count = self.count(word)
        return ODDS * PER_LETTER ** min(len(word), MAX_LETTERS) * count**COUNT_POWER if count else 1

    def _likeliest(self, frames: Frames, least: float = 0) -> dict[str, float]:
        """Beginnings of known words with chances over `least`, by CTC's beam search over prefixes."""
        folded, lines = pooled(frames, self._columns), self._lines
        tried = defaultdict(list)
        for row, column in np.argwhere(folded[:, 1:] > FAINT).tolist():
            tried[row].append((self._letters[column + 1], float(folded[row, column + 1])))
        beam = {"": [1.0, 0.0]}  # the chances that a prefix ends in a blank, and in its last letter
        for row, blank in enumerate(folded[:, 0].tolist()):
            grown = {prefix: [(ended + going) * blank, 0.0] for prefix, (ended, going) in beam.items()}
            for letter, chance in tried[row]:
                for prefix, (ended, going) in beam.items():
                    if (ended + going) * chance <= least:
                        break  # the likeliest come first
                    repeats, longer = prefix.endswith(letter), prefix + letter
                    grown[prefix][1] += repeats * going * chance
                    if longer in grown or lines[bisect_left(lines, longer)].startswith(longer):
                        grown.setdefault(longer, [0.0, 0.0])[1] += (ended + going * (not repeats)) * chance
            alive = (entry for entry in grown.items() if sum(entry[1]) > least)
            beam = dict(sorted(alive, key=lambda entry: -sum(entry[1]))[:BEAM])
        return {prefix: sum(chances) for prefix, chances in beam.items()}

    def __call__(self, reading: Reading, frames: Frames) -> Reading:
        """`reading` is the frames' own. The score that comes back allows for what is known of spelling."""
        if reading.text in ("O", "o") and self._vocabulary:
            zero = chance_of("0", frames, self._alphabet)
            if ZERO_ODDS * zero > reading.score:
                return Reading("0", ZERO_ODDS * zero / (1 + (ZERO_ODDS - 1) * zero))
        if reading.score > SURE or not self._vocabulary or not (match := _PLAIN_WORD.fullmatch(reading.text)):
            return reading
        before, seen, after = match.groups()
        chances = self._likeliest(frames, HOPELESS * reading.score) | {seen.lower(): reading.score}
        weights = {word: chance * self._odds(word) for word, chance in chances.items()}
        best = max(weights, key=weights.__getitem__)
        if fold(best) == fold(seen):  # accents stay as they were seen, since a list may lack them
            best = seen.lower()
        total = sum(weights.values()) + max(1 - sum(chances.values()), 0)
        text = reading.text if best == seen.lower() else before + _in_case_of(seen, best) + after
        return Reading(text, weights[best] / total)
