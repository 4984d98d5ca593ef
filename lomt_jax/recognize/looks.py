"""A word's frames from the surest of several looks: as it is, turned, or straightened along its ribbon."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import shapely

from lomt_jax.data.images import Grey, resize
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.proposals import Components
from lomt_jax.detect.scene import Scene
from lomt_jax.geometry.outlines import enlarge, length_and_height, quarter_turn, reverse, to_rungs
from lomt_jax.geometry.rectify import straighten
from lomt_jax.geometry.types import Outline
from lomt_jax.recognize.char_net import CharRecognizer
from lomt_jax.recognize.decoding import Frames, best_reading
from lomt_jax.recognize.word_net import WordRecognizer

Recognizer = WordRecognizer | CharRecognizer

BLANK_CONTRAST = 6  # grey levels
UNSURE = 0.6  # a score under which a crop gets another look
UPRIGHT = 1.5  # a crop this much taller than wide may hold text on its side
CANVAS, CANVAS_MARGIN = (128, 192), 16  # on which the detector sees a crop, so that it compiles once


def is_blank(crop: Grey) -> bool:
    return min(crop.shape) < 2 or np.ptp(crop) < BLANK_CONTRAST


def word_frames(recognizer: Recognizer, crops: Sequence[Grey]) -> list[Frames | None]:
    """None for a blank crop. A crop that looks upside down is read again, turned."""
    frames, inverted = recognizer.words(crops)
    doubtful = np.flatnonzero(inverted > 0.5).tolist()
    for index, turned, still in zip(doubtful, *recognizer.words([crops[i][::-1, ::-1] for i in doubtful])):
        if still < min(inverted[index], 0.5):
            frames[index] = turned
    return [None if is_blank(crop) else found for crop, found in zip(crops, frames)]


def strip_of(grey: Grey, outline: Outline) -> Grey:
    """With a little room. A short upright ribbon is a narrow letter or two, not text on its side."""
    rungs = to_rungs(outline)
    (length, height), (dx, dy) = length_and_height(rungs), rungs[-1].mean(0) - rungs[0].mean(0)
    if length < 2.5 * height and abs(dy) > 3 * abs(dx):
        outline = reverse(quarter_turn(outline)) if dy > 0 else quarter_turn(outline)
    return straighten(grey, enlarge(outline, 0.08, 0.05))


@cache
def _ribbon_finder() -> Detector:
    """The crop is known to hold a word, so a faint one will do."""
    return Detector.load().with_preset(propose=Components(min_score=0.6), zooms=False)


def _on_canvas(crop: Grey) -> tuple[Scene, Grey]:
    scale = min(np.subtract(CANVAS, 2 * CANVAS_MARGIN) / crop.shape)
    small = resize(crop, *np.maximum(np.multiply(crop.shape[::-1], scale), 1).astype(int))
    (top, left), spare = np.subtract(CANVAS, small.shape) // 2, np.subtract(CANVAS, small.shape)
    tone = float(np.median(np.r_[small[[0, -1]].ravel(), small[:, [0, -1]].ravel()]))
    canvas = cv2.copyMakeBorder(
        small, top, spare[0] - top, left, spare[1] - left, cv2.BORDER_CONSTANT, value=[tone]
    )
    pixels = cv2.cvtColor(canvas, cv2.COLOR_GRAY2RGB)
    return Scene(pixels, pixels), canvas


def _along_ribbons(crops: list[Grey]) -> list[Grey | None]:
    if not crops:
        return []
    (scenes, canvases), finder = zip(*map(_on_canvas, crops)), _ribbon_finder()
    found = (each.polygons for each in finder.detect(finder.add_maps(list(scenes))))
    return [
        strip_of(canvas, outlines[shapely.area(shapely.polygons(outlines)).argmax()])
        if len(outlines)
        else None
        for canvas, outlines in zip(canvases, found)
    ]


def crop_frames(recognizer: Recognizer, crops: Sequence[Grey]) -> list[Frames | None]:
    """For crops as users cut them, which may be loose, tilted or curved."""
    frames = word_frames(recognizer, crops)
    if not isinstance(recognizer, WordRecognizer):
        return frames
    readings = [best_reading(found, recognizer.alphabet) for found in frames]
    unsure = [k for k, found in enumerate(frames) if found is not None and readings[k].score < UNSURE]
    others = [
        (k, strip)
        for k, strip in zip(unsure, _along_ribbons([crops[k] for k in unsure]))
        if strip is not None
    ]
    others += [(k, np.rot90(crops[k])) for k in unsure if len(crops[k]) > UPRIGHT * crops[k].shape[1]]
    for (k, _), found in zip(others, word_frames(recognizer, [strip for _, strip in others])):
        reading = best_reading(found, recognizer.alphabet)
        # A ribbon that holds only part of the word reads it surely, and wrongly.
        if reading.score > readings[k].score and len(reading.text) >= len(readings[k].text) - 1:
            frames[k], readings[k] = found, reading
    return frames
