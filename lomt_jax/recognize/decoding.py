"""From per-frame probabilities to text, freely or within a lexicon."""

import os
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from lomt_jax.errors import InputError
from lomt_jax.files import decode

# Column 0 is CTC's blank; the others follow an alphabet.
Frames = Float[np.ndarray, "frames 1+alphabet"]
FOLDED = "abcdefghijklmnopqrstuvwxyz0123456789"


def fold(text: str) -> str:
    """Lower case without accents or punctuation: the form in which readings are compared."""
    return "".join(c for c in unicodedata.normalize("NFKD", text).casefold() if c.isalnum())


@cache
def _same_but_for_case(alphabet: str) -> Float[np.ndarray, "1+alphabet 1+alphabet"]:
    lower = np.array(["", *alphabet.lower()])
    return (lower[:, None] == lower).astype(np.float32)


def best_path(frames: Frames, alphabet: str) -> str:
    """Each frame's likeliest symbol, whatever its case, without repeats and blanks."""
    same = _same_but_for_case(alphabet)
    symbols = (frames @ same).argmax(1)
    text, start = "", 0
    for symbol, run in groupby(same[symbols].argmax(1)):
        end = start + len(list(run))
        if symbol:
            text += alphabet[(frames[start:end].sum(0) * same[symbol]).argmax() - 1]
        start = end
    return _one_case(text)


def _one_case(text: str) -> str:
    """c, o, s, v, w, x and z look alike in both cases, so inside a word they follow the other letters."""
    alike = "cosvwxz"
    clear = [c for c in text[1:] if c.isalpha() and c.lower() not in alike]
    if len(clear) < 2 or len({c.isupper() for c in clear}) > 1:
        return text
    if clear[0].isupper():
        return "".join(c.upper() if c in alike else c for c in text)
    return text[0] + "".join(c.lower() if c.lower() in alike else c for c in text[1:])


def word_probabilities(frames: Frames, words: Int[np.ndarray, "words letters"]) -> Float[np.ndarray, "words"]:
    """CTC's forward sum over all alignments, for many words of one length at once."""
    symbols = np.zeros((2 * words.shape[1] + 1, len(words)), int)
    symbols[1::2] = words.T
    may_skip = symbols[2:] != symbols[:-2]
    reached = np.zeros(symbols.shape)
    reached[0] = 1
    for frame in frames:
        before, reached = reached, reached.copy()
        reached[1:] += before[:-1]
        reached[2:] += before[:-2] * may_skip
        reached *= frame[symbols]
    return reached[-2:].sum(0)


class Lexicon:
    """The words that a reading may be. Case, accents and punctuation are ignored in matching."""

    def __init__(self, words: Iterable[str], alphabet: str, name: str = "the lexicon") -> None:
        given = list(dict.fromkeys(word.strip() for word in words if word.strip()))
        readable = set(FOLDED) & set(alphabet.lower())
        self.unreadable = [word for word in given if not (fold(word) and readable.issuperset(fold(word)))]
        if len(self.unreadable) == len(given):
            cause = (
                f"no word is in the reader's alphabet, {given[0]!r} for one" if given else "holds no words"
            )
            raise InputError(f"{name}: {cause}")
        # Punctuation counts as blank, so that "Joe's" on a sign matches JOES.
        self._folding = np.eye(1 + len(FOLDED))[[0, *(1 + FOLDED.find(c) for c in alphabet.lower())]]
        unreadable = set(self.unreadable)
        ordered = sorted((word for word in given if word not in unreadable), key=lambda word: len(fold(word)))
        groups = [list(group) for _, group in groupby(ordered, key=lambda word: len(fold(word)))]
        self._groups = [
            (g, np.array([[1 + FOLDED.index(c) for c in fold(word)] for word in g])) for g in groups
        ]

    @classmethod
    def read(cls, path: str | os.PathLike[str], alphabet: str) -> "Lexicon":
        """A UTF-8 file with a word on each line, or with commas, semicolons or tabs between words."""
        text = decode(Path(path).read_bytes(), path)
        words = text.translate(str.maketrans(",;\t", "\n\n\n")).splitlines()
        return cls((word.strip().strip('"') for word in words), alphabet, str(path))

    def best(self, frames: Frames) -> str:
        """The likeliest word, or nothing if every word is longer than the frames can hold."""
        folded = frames.astype(float) @ self._folding + 1e-7
        best, word = 0.0, ""
        for words, codes in self._groups:
            probabilities = word_probabilities(folded, codes)
            if probabilities.max() > best:
                best, word = probabilities.max(), words[probabilities.argmax()]
        return word


def best_character(frames: Frames, alphabet: str) -> str:
    """The likeliest single letter or digit."""
    probabilities = np.r_[0, word_probabilities(frames + 1e-7, 1 + np.arange(len(alphabet))[:, None])]
    probabilities *= [False, *map(str.isalnum, alphabet)]
    same = _same_but_for_case(alphabet)
    return alphabet[(probabilities * same[(probabilities @ same).argmax()]).argmax() - 1]
