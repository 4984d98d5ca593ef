"""Numbers as a seven-segment display shows them. Few fonts have these."""

import cv2
import numpy as np

from lomt_jax.data.lettering import LINE_HEIGHT, Line, pick

# Corners of a cell, as (right, halves down), and the bars between them in their usual lettering.
_BARS = {
    "a": ((0, 0), (1, 0)),
    "b": ((1, 0), (1, 1)),
    "c": ((1, 1), (1, 2)),
    "d": ((0, 2), (1, 2)),
    "e": ((0, 1), (0, 2)),
    "f": ((0, 0), (0, 1)),
    "g": ((0, 1), (1, 1)),
}
_LIT = dict(
    zip(
        "0123456789-",
        ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg", "g"],
    )
)
_DOTS = {".": (2.0,), ":": (0.6, 1.4)}  # halves down
SYMBOLS = frozenset({*_LIT, *_DOTS})
TOP, HALF, MARGIN = 20, 16, 20  # pixels
FINE = 4  # drawn this much larger, for smooth edges


def displayed_number(rng: np.random.Generator, length: int) -> str:
    symbols = list(map(str, rng.integers(0, 10, length)))
    if length > 2 and rng.random() < 0.7:
        symbols[rng.integers(1, length - 1)] = pick(rng, "..:")
    return "".join(["-", *symbols[1:]] if symbols[1:2] > ["/"] and rng.random() < 0.05 else symbols)


def display(rng: np.random.Generator, text: str) -> Line:
    """In a random style. Each digit's box is its whole cell, as wide for 1 as for 8."""
    width, bar, gap = rng.uniform((13, 2, 0), (20, 5, 2.5))
    space, point = bar + rng.uniform(2, 9), pick(rng, (0, 0.5))  # of the bars' ends, in their thickness
    cells = np.array([0 if symbol in _DOTS else width for symbol in text])
    lefts = MARGIN + np.cumsum(np.r_[0, cells[:-1] + space])
    ink = np.zeros((FINE * LINE_HEIGHT, FINE * int(lefts[-1] + width + MARGIN)), np.uint8)
    for symbol, left in zip(text, lefts):
        for halves in _DOTS.get(symbol, ()):
            cv2.circle(ink, (int(FINE * left), int(FINE * (TOP + halves * HALF))), int(2.5 * bar), [255], -1)
        for name in _LIT.get(symbol, ""):
            start, end = np.multiply(_BARS[name], (width, HALF)) + (left, TOP)
            along = np.sign(end - start)
            start, end, side, tip = (
                start + gap * along,
                end - gap * along,
                along[::-1] * bar / 2,
                along * point * bar,
            )
            corners = [start, start + tip + side, end - tip + side, end, end - tip - side, start + tip - side]
            cv2.fillConvexPoly(ink, (FINE * np.array(corners)).astype(np.int32), [255])
    boxes = np.c_[lefts, np.full(len(text), TOP), lefts + cells, np.full(len(text), TOP + 2 * HALF)]
    small = cv2.resize(ink, None, fx=1 / FINE, fy=1 / FINE, interpolation=cv2.INTER_AREA)
    return Line(small, boxes + bar / 2 * np.array([-1, -1, 1, 1]))
