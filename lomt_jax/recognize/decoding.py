"""From per-frame probabilities to text, with the chance that it is right."""

from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from lomt_jax.data.alphabet import ALIKE_IN_CASE

# Column 0 is CTC's blank; the others follow an alphabet.
Frames = Float[np.ndarray, "frames 1+alphabet"]


class Reading(NamedTuple):
    text: str
    score: float  # the chance that it is right, whatever its case


NOTHING = Reading("", 0.0)
SPACE = 0.4  # the chance at which a gap holds one; any lower, and single words come apart


def pooled(frames: Frames, columns: Int[np.ndarray, "1+alphabet"]) -> Float[np.ndarray, "frames columns"]:
    """Each symbol's chance added to its column. A matrix product would leave BLAS's threads spinning."""
    width = columns.max() + 1
    places = columns + width * np.arange(len(frames))[:, None]
    return np.bincount(places.ravel(), frames.ravel()).reshape(-1, width)


@cache
def _caseless(alphabet: str) -> Int[np.ndarray, "1+alphabet"]:
    """For each column, the first that holds its symbol in any case."""
    lower = ["", *map(str.lower, alphabet)]
    return np.array(list(map(lower.index, lower)))


def _symbols(frames: Frames, alphabet: str) -> Int[np.ndarray, "frames"]:
    """Each frame's likeliest, whatever its case. A space has no one place, so its whole gap counts."""
    symbols = pooled(frames, _caseless(alphabet)).argmax(1)
    if (space := 1 + alphabet.find(" ")) and frames[:, space].sum() > SPACE:
        for before, after in pairwise(np.flatnonzero(symbols)):
            chances = frames[before + 1 : after, space]
            if 1 - np.prod(1 - chances) > SPACE and space not in symbols[[before, after]]:
                symbols[before + 1 + chances.argmax()] = space
    return symbols


def best_path(frames: Frames, alphabet: str) -> str:
    """The frames' symbols, without repeats and blanks."""
    text, start = "", 0
    for symbol, run in groupby(_symbols(frames, alphabet).tolist()):
        end = start + len(list(run))
        if symbol:
            text += alphabet[(frames[start:end].sum(0) * (_caseless(alphabet) == symbol)).argmax() - 1]
        start = end
    return _one_case(text.strip()) if text.strip() else ""


def _one_case(text: str) -> str:
    """c, o, s, v, w, x and z look alike in both cases, so inside a word they follow the other letters."""
    # A capital at the start says nothing of the rest.
    clear = "".join(c for c in text[text[:1].isupper() :] if c.isalpha() and c.lower() not in ALIKE_IN_CASE)
    if clear.isupper() and len(clear) > 1:
        return "".join(c.upper() if c in ALIKE_IN_CASE else c for c in text)
    if clear.islower():
        return text[0] + "".join(c.lower() if c.lower() in ALIKE_IN_CASE else c for c in text[1:])
    return text


def spaces_in(frames: Frames, alphabet: str) -> Float[np.ndarray, "spaces"]:
    """The middle of each space between two words, as a share of the strip's width."""
    symbols = _symbols(frames, alphabet)
    is_space = symbols == 1 + alphabet.index(" ")
    written = np.flatnonzero((symbols > 0) & ~is_space)
    gaps = [(a + b + 1) / 2 for a, b in pairwise(written) if is_space[a:b].any()]
    return np.array(gaps) / len(frames)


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


def chance_of(text: str, frames: Frames, alphabet: str) -> float:
    """Whatever its case. Symbols outside the alphabet are passed over."""
    if not (codes := [1 + alphabet.find(symbol) for symbol in text if symbol in alphabet]):
        return 0.0
    columns = _caseless(alphabet)
    chances = pooled(frames, columns) / frames.sum(1, keepdims=True).clip(1)
    return float(word_probabilities(chances, columns[None, codes])[0])


def best_reading(frames: Frames, alphabet: str) -> Reading:
    return Reading(text := best_path(frames, alphabet), min(chance_of(text, frames, alphabet), 1.0))


def best_character(frames: Frames, alphabet: str) -> Reading:
    """The likeliest single letter or digit."""
    probabilities = np.r_[0, word_probabilities(frames + 1e-7, 1 + np.arange(len(alphabet))[:, None])]
    probabilities *= [False, *map(str.isalnum, alphabet)]
    columns = _caseless(alphabet)
    cases = probabilities * (columns == pooled(probabilities[None], columns).argmax())
    return Reading(alphabet[cases.argmax() - 1], min(float(cases.sum()), 1.0))
