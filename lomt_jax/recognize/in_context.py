"""Read the words of an image together: each faces as its neighbours do, and tokens come whole."""

from dataclasses import replace
from itertools import islice

import numpy as np

from lomt_jax.data.alphabet import SYMMETRIC, fold
from lomt_jax.data.images import to_grey
from lomt_jax.detect.results import Detections
from lomt_jax.geometry.outlines import (
    direction_of,
    facing,
    length_and_height,
    reverse,
    to_rungs,
)
from lomt_jax.geometry.reading_order import reading_order
from lomt_jax.geometry.rectify import strip_of
from lomt_jax.geometry.types import Outline
from lomt_jax.recognize.doubts import reconsidered
from lomt_jax.recognize.looks import Look, Recognizer, look_at_strips
from lomt_jax.recognize.tokens import Word, joined, parted, with_signs

SURE, TELLING_LETTERS = 0.8, 3  # a word that is read this surely, and is this long, shows which way it faces
NEIGHBOURS = 3
MAX_TURNED_LENGTH = 3  # in heights; a longer ribbon does run along its text
TRUST = 3  # in the neighbours: their direction wins, unless a word's own reads this many times as surely


def _shows_direction(look: Look) -> bool:
    text, score = look.reading
    return score > SURE and len(fold(text)) >= TELLING_LETTERS and not SYMMETRIC.issuperset(text)


def _as_neighbours_face(outlines: list[Outline], looks: list[Look]) -> dict[int, Outline]:
    """The words that may face the wrong way, each turned as the nearest sure words agree."""
    sure = [k for k, look in enumerate(looks) if _shows_direction(look)]
    centres, directions = np.mean(outlines, 1), np.array([direction_of(outlines[k]) for k in sure])
    turned = {}
    for k in sorted(set(range(len(looks))) - set(sure)) if sure else ():
        nearest = np.hypot(*(centres[sure] - centres[k]).T).argsort()[:NEIGHBOURS]
        wanted = directions[nearest].mean(0)
        length, height = length_and_height(to_rungs(outlines[k]))
        alignment = direction_of(outlines[k]) @ wanted
        may_turn = length < MAX_TURNED_LENGTH * height or alignment < -0.7
        if np.hypot(*wanted) > 0.8 and alignment < 0.7 and may_turn:
            turned[k] = facing(outlines[k], wanted)
    return turned


def _in_order(words: list[Word]) -> list[Word]:
    return [words[k] for k in reading_order(np.array([word.outline for word in words]))]


def _in_context(
    recognizer: Recognizer, found: Detections, looks: list[Look], as_words: bool
) -> tuple[Detections, list[Look]]:
    if not len(found):
        return found, looks
    grey = to_grey(found.image)

    def read(outlines: list[Outline]) -> list[Look]:
        return look_at_strips(recognizer, [strip_of(grey, outline) for outline in outlines], may_turn=False)

    outlines = [reverse(one) if look.is_turned else one for one, look in zip(found.polygons, looks)]
    turned = _as_neighbours_face(outlines, looks)
    for (k, outline), look in zip(turned.items(), read(list(turned.values()))):
        if TRUST * look.reading.score >= looks[k].reading.score:
            outlines[k], looks[k] = outline, look
    words = list(map(Word, outlines, found.scores, looks))
    words = _in_order(parted(words, read, recognizer.alphabet) if as_words else words)
    words = with_signs(joined(words, read, grey) if as_words else words, read, grey)
    if as_words and recognizer.is_calibrated:
        words = reconsidered(words, read)
    polygons, scores, ordered = zip(*words)
    return replace(found, polygons=np.array(polygons), scores=np.array(scores)), list(ordered)


def read_in_context(
    recognizer: Recognizer, batch: list[Detections], as_words: bool = True
) -> list[tuple[Detections, list[Look]]]:
    """Each image's outlines, now in the direction and order of their text, with a look at each."""
    greys = (to_grey(found.image) for found in batch)
    strips = [strip_of(grey, outline) for grey, found in zip(greys, batch) for outline in found.polygons]
    looks = iter(look_at_strips(recognizer, strips))
    return [_in_context(recognizer, found, list(islice(looks, len(found))), as_words) for found in batch]
