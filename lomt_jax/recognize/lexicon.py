"""Readings that must be one of the user's words."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lomt_jax.data.alphabet import as_typed, fold
from lomt_jax.errors import InputError
from lomt_jax.recognize.decoding import NOTHING, Frames, Reading, chance_of, pooled, word_probabilities
from lomt_jax.runs.files import decode

MAX_LETTERS = 256  # of a word: the widest strip has that many frames
SHORTLIST = 100
STRANGERS = 0.05  # the weight of all readings outside the lexicon, against one inside
_NUMBER_WITH_COMMAS = re.compile(r"[^\w,;\t]*(\d{1,3}(,\d{3})+(\.\d+)?|[\d.]+,\d\d?)[^\w,;\t]*")


class Lexicon:
    """Words match by their letters and digits. Punctuation decides between those that share them."""

    def __init__(self, words: Iterable[str], alphabet: str, name: str = "the lexicon") -> None:
        given = {word: fold(word) for word in map(str.strip, words) if word}
        symbols = sorted({fold(symbol)[:1] for symbol in alphabet} - {""})
        readable, self._alphabet = set(symbols), alphabet
        self._spellings: dict[str, list[str]] = defaultdict(list)
        self.unreadable: list[str] = []
        for word, folded in given.items():
            (self._spellings[folded] if folded and readable.issuperset(folded) else self.unreadable).append(
                word
            )
        if not given:
            raise InputError(f"{name}: holds no words")
        if not self._spellings:
            raise InputError(f"{name}: no word is in the reader's alphabet, {self.unreadable[0]!r} for one")
        self._folded = list(self._spellings)
        if len(longest := max(self._folded, key=len)) > MAX_LETTERS:
            raise InputError(
                f"{name}: {longest[:20]}… has over {MAX_LETTERS} letters; put each word on a line"
            )
        # Punctuation counts as blank, so that "Joe's" on a sign matches JOES.
        known = ["", *symbols]
        self._columns = np.array([0, *(known.index(fold(symbol)[:1]) for symbol in alphabet)])
        points = np.array(self._folded)[:, None].view(np.uint32)
        self._codes = np.searchsorted([0, *map(ord, symbols)], points).astype(np.int32)
        self._letters = np.zeros((len(self._folded), len(known)), np.float32)  # which ones each word has
        np.put_along_axis(self._letters, self._codes, 1, 1)

    @classmethod
    def read(cls, path: str | os.PathLike[str], alphabet: str) -> Lexicon:
        """A UTF-8 file with a word on each line, or with commas, semicolons or tabs between words."""
        lines = decode(Path(path).read_bytes(), path).splitlines()
        rows = (
            [line] if _NUMBER_WITH_COMMAS.fullmatch(line) else re.split(r"[,;\t]", line) for line in lines
        )
        return cls((word.strip().strip('"') for row in rows for word in row), alphabet, str(path))

    def best(self, frames: Frames) -> Reading:
        """The likeliest word, or nothing if every word is longer than the frames can hold."""
        folded = pooled(frames, self._columns) + 1e-7
        totals = folded.sum(1, keepdims=True)
        folded /= totals
        # Each letter of a word must turn up in some frame, and letters compete for frames, so the product
        # of those chances caps its probability. Only a word whose cap reaches a shortlist's best can win.
        caps = self._letters @ np.log(np.r_[1, folded[:, 1:].sum(0).clip(max=1)], dtype=np.float32)
        shortlist = np.argpartition(-caps, min(SHORTLIST, len(caps) - 1))[:SHORTLIST]
        to_beat = word_probabilities(folded, self._codes[shortlist]).max()
        rivals = np.flatnonzero(caps > np.log(to_beat + 1e-300) - 0.01)
        probabilities = word_probabilities(folded, self._codes[rivals]) if len(rivals) else np.zeros(1)
        if not probabilities.max() > 0:
            return NOTHING
        probabilities *= totals.clip(max=1).prod()  # less what the frames gave to no symbol at all
        score = probabilities.max() / (STRANGERS + (1 - STRANGERS) * probabilities.sum())
        spellings = self._spellings[self._folded[rivals[probabilities.argmax()]]]
        if len(spellings) == 1:
            return Reading(spellings[0], float(score))
        texts = [as_typed(spelling, self._alphabet) for spelling in spellings]
        chances = np.array([chance_of(text, frames, self._alphabet) for text in texts]) + 1e-300
        chosen = chances.argmax()
        same = [text.lower() == texts[chosen].lower() for text in texts]
        return Reading(spellings[chosen], float(score * chances[same].sum() / chances.sum()))
