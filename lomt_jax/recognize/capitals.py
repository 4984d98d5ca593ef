"""c, o, s, v, w, x and z look alike in both cases. At the start of a word, their height tells which."""

import cv2
import numpy as np

from lomt_jax.data.alphabet import ALIKE_IN_CASE, X_HEIGHT
from lomt_jax.data.images import Grey
from lomt_jax.recognize.decoding import Frames

LEAST_HEIGHT = 12  # of the small letters, in pixels
SMALL, CAPITAL = 0.08, 0.22  # by how much of that a small letter may rise above them, and a capital must
NEAREST = 3  # of the small letters count, since a strip may be a little tilted
CLEAN = 0.85  # the share of a strip's variance that two tones explain


def with_measured_case(text: str, frames: Frames, strip: Grey, alphabet: str) -> str:
    """Only for clean, level print. Anything else stays as the network read it."""
    if text.startswith(("www.", "Www.")):
        return "w" + text[1:]
    if text[:1].lower() not in set(ALIKE_IN_CASE) or not text[1:].islower():
        return text
    ink = cv2.threshold(strip, 0, 1, cv2.THRESH_OTSU)[1].astype(bool)
    ink ^= ink[[0, -1]].mean() > 0.5
    if ink[0].any() or not ink.any() or np.corrcoef(ink.ravel(), strip.ravel())[0, 1] ** 2 < CLEAN:
        return text
    symbols, step = frames.argmax(1), strip.shape[1] / len(frames)
    first, *others = np.flatnonzero(symbols) if symbols.any() else [0]
    small = [k for k in others if k > first + 1 and alphabet[symbols[k] - 1] in X_HEIGHT][:NEAREST]
    spans = [(0, first + 1), *((k - 0.5, k + 1.5) for k in small)]
    rows = [np.flatnonzero(ink[:, int(a * step) : int(b * step) + 1].any(1)) for a, b in spans]
    if not small or not all(map(len, rows)):
        return text
    tops, bottom = [row[0] for row in rows], np.median([row[-1] for row in rows[1:]]) + 1
    line = np.percentile(tops[1:], 75)  # a neighbour's stem or accent may reach into a span
    if bottom - line < LEAST_HEIGHT or abs(rows[0][-1] + 1 - bottom) > SMALL * (bottom - line):
        return text
    rise = (line - tops[0]) / (bottom - line)
    return (text[0].lower() if abs(rise) < SMALL else text[0].upper() if rise > CAPITAL else text[0]) + text[
        1:
    ]
