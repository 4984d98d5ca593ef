"""From per-frame probabilities to text, freely or within a lexicon."""

import os
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from lomt_jax.data.alphabet import fold
from lomt_jax.errors import InputError
from lomt_jax.runs.files import decode

# Column 0 is CTC's blank; the others follow an alphabet.
Frames = Float[np.ndarray, "frames 1+alphabet"]
FOLDED = "abcdefghijklmnopqrstuvwxyz0123456789"
MAX_LETTERS = 256  # of a word in a lexicon: the widest strip has that many frames
SHORTLIST = 100


@cache
def _same_but_for_case(alphabet: str) -> Float[np.ndarray, "1+alphabet 1+alphabet"]:
    lower = np.array(["", *map(str.lower, alphabet)])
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
    # A capital at the start says nothing of the rest.
    clear = "".join(c for c in text[text[:1].isupper() :] if c.isalpha() and c.lower() not in alike)
    if clear.isupper() and len(clear) > 1:
        return "".join(c.upper() if c in alike else c for c in text)
    if clear.islower():
        return text[0] + "".join(c.lower() if c.lower() in alike else c for c in text[1:])
    return text


def word_probabilities(frames: Frames, words: Int[np.ndarray, "words letters"]) -> Float[np.ndarray, "words"]:
    """CTC's forward sum over all alignments, for many words at once. Zeros pad the shorter ones."""
    lengths, columns = np.count_nonzero(words, 1), np.arange(len(words))
    words = words[:, : lengths.max()]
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
    return reached[2 * lengths - 1, columns] + reached[2 * lengths, columns]


class Lexicon:
    """The words that a reading may be. Case, accents and punctuation are ignored in matching."""

    def __init__(self, words: Iterable[str], alphabet: str, name: str = "the lexicon") -> None:
        given = {word: fold(word) for word in map(str.strip, words) if word}
        readable = set(FOLDED) & set(alphabet.lower())
        kept = {word: folded for word, folded in given.items() if folded and readable.issuperset(folded)}
        self.unreadable = [word for word in given if word not in kept]
        if not given:
            raise InputError(f"{name}: holds no words")
        if not kept:
            raise InputError(f"{name}: no word is in the reader's alphabet, {self.unreadable[0]!r} for one")
        if len(longest := max(kept.values(), key=len)) > MAX_LETTERS:
            raise InputError(
                f"{name}: {longest[:20]}… has over {MAX_LETTERS} letters; put each word on a line"
            )
        # Punctuation counts as blank, so that "Joe's" on a sign matches JOES.
        self._folding = np.eye(1 + len(FOLDED))[[0, *(1 + FOLDED.find(fold(c)[:1] or "?") for c in alphabet)]]
        self._words = list(kept)
        code_of = np.array([1 + FOLDED.find(chr(byte)) for byte in range(128)], np.uint8)
        self._codes = code_of[np.array(list(kept.values()), bytes)[:, None].view(np.uint8)]
        self._letters = np.zeros((len(kept), 1 + len(FOLDED)), np.float32)  # which ones each word has
        np.put_along_axis(self._letters, self._codes, 1, 1)

    @classmethod
    def read(cls, path: str | os.PathLike[str], alphabet: str) -> "Lexicon":
        """A UTF-8 file with a word on each line, or with commas, semicolons or tabs between words."""
        text = decode(Path(path).read_bytes(), path)
        words = text.translate(str.maketrans(",;\t", "\n\n\n")).splitlines()
        return cls((word.strip().strip('"') for word in words), alphabet, str(path))

    def best(self, frames: Frames) -> str:
        """The likeliest word, or nothing if every word is longer than the frames can hold."""
        folded = frames.astype(float) @ self._folding + 1e-7
        folded /= folded.sum(1, keepdims=True)
        # Each letter of a word must turn up in some frame, and letters compete for frames, so the product
        # of those chances caps its probability. Only a word whose cap reaches a shortlist's best can win.
        caps = self._letters @ np.log(np.r_[1, folded[:, 1:].sum(0).clip(max=1)], dtype=np.float32)
        shortlist = np.argpartition(-caps, min(SHORTLIST, len(caps) - 1))[:SHORTLIST]
        to_beat = word_probabilities(folded, self._codes[shortlist]).max()
        rivals = np.flatnonzero(caps > np.log(to_beat + 1e-300) - 0.01)
        probabilities = word_probabilities(folded, self._codes[rivals]) if len(rivals) else np.zeros(1)
        return self._words[rivals[probabilities.argmax()]] if probabilities.max() > 0 else ""


def best_character(frames: Frames, alphabet: str) -> str:
    """The likeliest single letter or digit."""
    probabilities = np.r_[0, word_probabilities(frames + 1e-7, 1 + np.arange(len(alphabet))[:, None])]
    probabilities *= [False, *map(str.isalnum, alphabet)]
    same = _same_but_for_case(alphabet)
    return alphabet[(probabilities * same[(probabilities @ same).argmax()]).argmax() - 1]
