"""What was read mends the detector's words: a space parts two, and a mark or the spelling joins two."""

import re
from collections.abc import Callable, Generator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lomt_jax.data.alphabet import CURRENCIES, fold
from lomt_jax.data.images import Grey
from lomt_jax.geometry.outlines import (
    direction_of,
    from_quadrilateral,
    from_rungs,
    length_and_height,
    stretch,
    to_rungs,
)
from lomt_jax.geometry.polygons import box_corners, rotation
from lomt_jax.geometry.rectify import STRIP_MARGINS, straighten
from lomt_jax.geometry.types import Outline
from lomt_jax.recognize.decoding import spaces_in
from lomt_jax.recognize.looks import Look

FAIRLY_SURE = 0.35
MAX_GAP = 0.9  # between two parts of a token, in heights
MAX_CUT = 0.4  # between two parts of a word, in heights
PLAIN, SURE_OF_WHOLE = 0.9, 0.8  # the scores of a part that needs no other, and of a healed word
MAX_LETTERS = 60  # of a token; a strip of more is no longer read well
BELOW = 0.18  # in heights
SIGNS = frozenset("-+" + CURRENCIES)
SIGN_ROOM, SURE_OF_SIGN = (0.2, 0.85), 0.8  # from where to where before a number, in heights
_ADDRESS = re.compile(r"\w@\w+\.\w|://|^www\.|_\w+\.\w")  # or a file's name
INK = 0.5  # the contrast of a mark in a gap, as a share of the letters'


class Word(NamedTuple):
    outline: Outline
    score: float  # the detector's
    look: Look


class Span(NamedTuple):
    """Of two words as one."""

    outline: Outline
    to_read: Outline


# A step yields the outlines that it needs read, and is sent their looks, so that images can share batches.
Mending = Generator[list[Outline], list[Look], list[Word]]


def _parts(word: Word, alphabet: str) -> list[Outline]:
    frames, (text, score), _ = word.look
    if frames is None or score < FAIRLY_SURE or " " not in text:
        return []
    rungs = to_rungs(word.outline)
    length, height = length_and_height(rungs)
    margin = STRIP_MARGINS[0] * height / length
    cuts = (spaces_in(frames, alphabet) * (1 + 2 * margin) - margin).clip(0, 1)
    return [from_rungs(stretch(rungs, *ends)) for ends in pairwise([0, *cuts, 1])]


def parted(words: list[Word], alphabet: str) -> Mending:
    parts = [_parts(word, alphabet) for word in words]
    looks, result = iter((yield [part for some in parts for part in some])), []
    for word, some in zip(words, parts):
        own = [Word(part, word.score, look) for part, look in zip(some, islice(looks, len(some)))]
        result += own if own and all(part.look.reading.text for part in own) else [word]
    return result


def _lowered(corners: Float[np.ndarray, "4 2"]) -> Outline:
    """With room for an underscore."""
    top, bottom = corners[:2], corners[2:]
    return from_quadrilateral(np.r_[top, bottom + BELOW * (bottom - top[::-1])])


def _has_ink(grey: Grey, region: Outline, beside: Word) -> bool:
    return bool(np.ptp(straighten(grey, region)) > INK * np.ptp(straighten(grey, beside.outline)))


def _gap(first: Word, second: Word) -> float:
    """From one's end to the other's start, in heights."""
    end, start = to_rungs(first.outline)[-1], to_rungs(second.outline)[0]
    return np.hypot(*(start - end).mean(0)) / max(np.hypot(*(end[0] - end[1])), 1e-6)


def _may_be_one(first: Word, second: Word, grey: Grey) -> bool:
    """Whether they nearly touch, and something other than letters lies where they meet."""
    (before, _), (after, _) = first.look.reading, second.look.reading
    if not (before and after) or _gap(first, second) > MAX_GAP or len(before + after) > MAX_LETTERS:
        return False
    if not (before[-1] + after[0]).isalpha():
        return True
    end, start = to_rungs(first.outline)[-1], to_rungs(second.outline)[0]
    middle = (end + start) / 2
    reach = max(np.hypot(*(start - end).mean(0)) / 3, 1) * direction_of(first.outline)
    return _has_ink(grey, _lowered(from_rungs(np.array([middle - reach, middle + reach]))), first)


def _around_both(first: Outline, second: Outline) -> Float[np.ndarray, "4 2"]:
    """As high as the higher part reaches, and as low as the lower. Tokens are straight."""
    dx, dy = direction_of(max(first, second, key=lambda outline: length_and_height(to_rungs(outline))[0]))
    frame = rotation(np.arctan2(dy, dx))
    local = np.concatenate([first, second]) @ frame.T
    return box_corners(*local.min(0), *local.max(0)) @ frame


def _is_one(whole: Look, first: Look, second: Look) -> bool:
    """Outside an address, letters that meet letters stay apart: signs often set two words that close."""
    (text, score), (before, one), (after, other) = whole.reading, first.reading, second.reading
    junction = text[len(before) - 1 : max(len(text) - len(after), len(before)) + 1]
    is_address = bool(_ADDRESS.search(text))
    # A slash at a part's edge often reads as a letter.
    is_complete = len(fold(text)) + is_address >= len(fold(before + after))
    is_sure = score > max(FAIRLY_SURE, one * other / 2)
    return is_sure and is_complete and " " not in text and (is_address or not junction.isalpha())


def _merged(
    words: list[Word],
    span_of: Callable[[Word, Word], Span | None],
    is_one: Callable[[Look, Look, Look], bool],
) -> Mending:
    """`words` are in reading order. Each round reads neighbours as one, until no more join."""
    fresh = set(range(len(words)))
    while spans := {
        k: span for k, pair in enumerate(pairwise(words)) if {k, k + 1} & fresh and (span := span_of(*pair))
    }:
        wholes: dict[int, Word] = {}
        for (k, span), look in zip(spans.items(), (yield [span.to_read for span in spans.values()])):
            if k - 1 not in wholes and is_one(look, words[k].look, words[k + 1].look):
                wholes[k] = Word(span.outline, min(words[k].score, words[k + 1].score), look)
        kept = [k for k in range(len(words)) if k - 1 not in wholes]
        words, fresh = [wholes.get(k, words[k]) for k in kept], {n for n, k in enumerate(kept) if k in wholes}
    return words


def joined(words: list[Word], grey: Grey) -> Mending:
    """Numbers and addresses that were cut at a mark."""

    def span_of(first: Word, second: Word) -> Span | None:
        if not _may_be_one(first, second, grey):
            return None
        box = _around_both(first.outline, second.outline)
        return Span(from_quadrilateral(box), _lowered(box))

    return _merged(words, span_of, _is_one)


def healed(words: list[Word], count: Callable[[str], int]) -> Mending:
    """Known words that were cut between two letters. `count` says how common a word is."""

    def span_of(first: Word, second: Word) -> Span | None:
        (before, one), (after, other) = first.look.reading, second.look.reading
        is_split = count(before + after) > min(count(before), count(after))
        if not (is_split or min(one, other) < PLAIN) or _gap(first, second) > MAX_CUT:
            return None
        both = from_rungs(stretch(np.concatenate([to_rungs(first.outline), to_rungs(second.outline)])))
        return Span(both, both)

    def is_one(whole: Look, first: Look, second: Look) -> bool:
        (text, score), parts = whole.reading, (first.reading.text, second.reading.text)
        is_complete = len(text) > max(map(len, parts)) and len(text) >= len(fold("".join(parts))) - 1
        return score > SURE_OF_WHOLE and is_complete and count(text) > 0

    return _merged(words, span_of, is_one)


def with_signs(words: list[Word], grey: Grey) -> Mending:
    """A number with a mark before it is read again from further left, in case that is its sign."""
    longer = {}
    for k, word in enumerate(words):
        if word.look.reading.text[:1].isdigit():
            rungs = to_rungs(word.outline)
            back = length_and_height(rungs)[1] * direction_of(word.outline)
            near, far = (rungs[0] - room * back for room in SIGN_ROOM)
            if _has_ink(grey, from_quadrilateral(from_rungs(np.array([(near + far) / 2, near]))), word):
                longer[k] = from_rungs(stretch(np.concatenate([far[None], rungs])))
    words = list(words)
    for (k, outline), look in zip(longer.items(), (yield list(longer.values()))):
        text, score = look.reading
        # The mark may be the end of the word before.
        is_taken = k > 0 and words[k - 1].look.reading.text.endswith(text[:1])
        if (
            text[:1] in SIGNS
            and text[1:] == words[k].look.reading.text
            and score > SURE_OF_SIGN
            and not is_taken
        ):
            words[k] = Word(outline, words[k].score, look)
    return words
