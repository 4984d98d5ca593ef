"""A word's reading from the surest of several looks: as it is, turned, or straightened along its ribbon."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from lomt_jax.data.images import Grey
from lomt_jax.detect.east.maps import MapMaker
from lomt_jax.detect.east.network import load_east
from lomt_jax.detect.east.step_back import on_canvas
from lomt_jax.detect.proposals import Components
from lomt_jax.detect.scene import Scene
from lomt_jax.detect.starts import from_pixels
from lomt_jax.geometry.outlines import around, standing
from lomt_jax.geometry.rectify import strip_of
from lomt_jax.recognize.capitals import with_measured_case
from lomt_jax.recognize.char_net import CharRecognizer
from lomt_jax.recognize.decoding import NOTHING, Frames, Reading
from lomt_jax.recognize.word_reader import WordRecognizer

Recognizer = WordRecognizer | CharRecognizer

BLANK_CONTRAST = 6  # grey levels
UNSURE = 0.6  # a score under which a crop gets another look
UPRIGHT = 1.5  # a crop this much taller than wide may hold text on its side
# Canvases on which the detector sees a crop, each with its margin.
LARGE, SMALL = ((128, 192), 16), ((64, 128), 8)
SLENDER = 2.0  # a crop this much wider than tall holds no deep curve
PIXELS_AT_ONCE = 65_536
FAINT_WORDS = Components(min_score=0.6)  # the crop is known to hold one


class Look(NamedTuple):
    frames: Frames | None  # None for a blank crop
    reading: Reading
    is_turned: bool = False  # the crop was upside down


def is_blank(crop: Grey) -> bool:
    return min(crop.shape) < 2 or np.ptp(crop) < BLANK_CONTRAST


def look_at_strips(recognizer: Recognizer, crops: Sequence[Grey], may_turn: bool = True) -> list[Look]:
    """For level text. A crop that looks upside down is read again, turned."""
    frames, inverted = recognizer.words(crops)
    doubtful, turned = np.flatnonzero(may_turn & (inverted > 0.5)).tolist(), set()
    for index, other, still in zip(doubtful, *recognizer.words([crops[i][::-1, ::-1] for i in doubtful])):
        if still < min(inverted[index], 0.5):
            frames[index] = other
            turned.add(index)

    def look(index: int) -> Look:
        if is_blank(crop := crops[index][::-1, ::-1] if index in turned else crops[index]):
            return Look(None, NOTHING)
        text, score = recognizer.reading(frames[index])
        if isinstance(recognizer, WordRecognizer):
            text = with_measured_case(text, frames[index], crop, recognizer.alphabet)
        return Look(frames[index], Reading(text, score), index in turned)

    return list(map(look, range(len(crops))))


@cache
def _map_maker() -> Callable[[list[Scene]], list[Scene]]:
    return MapMaker(load_east(), with_boxes=False, pixels_at_once=PIXELS_AT_ONCE)


def _along_ribbons(crops: list[Grey]) -> list[Grey | None]:
    """Each crop's largest piece of text, straightened."""

    def strip(crop: Grey, scene: Scene, window: tuple[slice, slice]) -> Grey | None:
        if not (proposals := FAINT_WORDS(scene)):
            return None
        start = from_pixels(max(proposals, key=lambda proposal: proposal.mask.sum()))
        outline, (rows, columns) = standing(around(start.centerline, start.half_width)), window
        zoom = np.divide(crop.shape, scene.pixels[window].shape[:2])[::-1]
        return strip_of(crop, (outline - (columns.start, rows.start)) * zoom)

    if not crops:
        return []
    canvases, windows = zip(
        *(on_canvas(crop, *(SMALL if crop.shape[1] > SLENDER * len(crop) else LARGE)) for crop in crops)
    )
    in_colour = (cv2.cvtColor(canvas, cv2.COLOR_GRAY2RGB) for canvas in canvases)
    return list(map(strip, crops, _map_maker()([Scene(pixels, pixels) for pixels in in_colour]), windows))


def look_at_crops(recognizer: Recognizer, crops: Sequence[Grey]) -> list[Look]:
    """For crops as users cut them, which may be loose, tilted or curved."""
    looks = look_at_strips(recognizer, crops)
    if not recognizer.is_calibrated:
        return looks
    unsure = [k for k, look in enumerate(looks) if look.frames is not None and look.reading.score < UNSURE]
    ribbons = zip(unsure, _along_ribbons([crops[k] for k in unsure]))
    others = [(k, strip) for k, strip in ribbons if strip is not None]
    others += [(k, np.rot90(crops[k])) for k in unsure if len(crops[k]) > UPRIGHT * crops[k].shape[1]]
    for (k, _), look in zip(others, look_at_strips(recognizer, [strip for _, strip in others])):
        first, second = looks[k].reading, look.reading
        # A ribbon that holds only part of the word reads it surely, and wrongly.
        if second.score > first.score and len(second.text) >= len(first.text) - 1:
            looks[k] = look
    return looks
