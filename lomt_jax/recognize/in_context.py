"""Read the words of an image together: each faces as its neighbours do, and tokens come whole."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from lomt_jax.data.alphabet import SYMMETRIC, fold
from lomt_jax.data.images import Grey, to_grey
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
from lomt_jax.recognize.tokens import Mending, Word, healed, joined, parted, with_signs
from lomt_jax.recognize.word_reader import WordRecognizer

SURE, TELLING_LETTERS = 0.8, 3  # a word that is read this surely, and is this long, shows which way it faces
NEIGHBOURS = 3
MAX_TURNED_LENGTH = 3  # in heights; a longer ribbon does run along its text
TRUST = 3  # in the neighbours: their direction wins, unless a word's own reads this many times as surely

Requests = dict[int, list[Outline]]  # by the number of the image
Answers = dict[int, list[Look]]


def _shows_direction(look: Look) -> bool:
    text, score = look.reading
    return score > SURE and len(fold(text)) >= TELLING_LETTERS and not SYMMETRIC.issuperset(text)


def _as_neighbours_face(outlines: list[Outline], looks: list[Look]) -> dict[int, Outline]:
    """The words that may face the wrong way, each turned as the nearest sure words agree."""
    sure = [k for k, look in enumerate(looks) if _shows_direction(look)]
    centres, directions = np.array(outlines).mean(1), np.array([direction_of(outlines[k]) for k in sure])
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


def _mended(
    recognizer: Recognizer, found: Detections, grey: Grey, looks: list[Look], as_words: bool
) -> Mending:
    if not len(found):
        return []
    outlines = [reverse(one) if look.is_turned else one for one, look in zip(found.polygons, looks)]
    turned = _as_neighbours_face(outlines, looks)
    for (k, outline), look in zip(turned.items(), (yield list(turned.values()))):
        if TRUST * look.reading.score >= looks[k].reading.score:
            outlines[k], looks[k] = outline, look
    words = list(map(Word, outlines, found.scores, looks))
    if not as_words:
        return (yield from with_signs(_in_order(words), grey))
    words = yield from parted(words, recognizer.alphabet)
    words = yield from joined(_in_order(words), grey)
    words = yield from with_signs(words, grey)
    if not isinstance(recognizer, WordRecognizer):
        return words
    words = yield from healed(words, recognizer.speller.count)
    return (yield from reconsidered(words))


def _in_step(mendings: list[Mending], read: Callable[[Requests], Answers]) -> list[list[Word]]:
    """Runs all to their ends, reading together whatever they ask for next."""
    answers: dict[int, Any] = dict.fromkeys(range(len(mendings)))
    results = {}
    while answers:
        requests = {}
        for k, answer in answers.items():
            try:
                requests[k] = mendings[k].send(answer)
            except StopIteration as end:
                results[k] = end.value
        answers = read(requests)
    return [results[k] for k in range(len(mendings))]


def read_in_context(
    recognizer: Recognizer, batch: list[Detections], as_words: bool = True
) -> list[tuple[Detections, list[Look]]]:
    """Each image's outlines, now in the direction and order of their text, with a look at each."""
    greys = [to_grey(found.image) for found in batch]

    def read(requests: Requests, may_turn: bool = False) -> Answers:
        strips = [strip_of(greys[k], outline) for k, outlines in requests.items() for outline in outlines]
        looks = iter(look_at_strips(recognizer, strips, may_turn))
        return {k: list(islice(looks, len(outlines))) for k, outlines in requests.items()}

    def as_found(found: Detections, words: list[Word]) -> tuple[Detections, list[Look]]:
        if not words:
            return found, []
        polygons, scores, looks = zip(*words)
        return replace(found, polygons=np.array(polygons), scores=np.array(scores)), list(looks)

    first = read({k: list(found.polygons) for k, found in enumerate(batch)}, may_turn=True)
    mendings = [_mended(recognizer, *image, as_words) for image in zip(batch, greys, first.values())]
    return list(map(as_found, batch, _in_step(mendings, read)))
