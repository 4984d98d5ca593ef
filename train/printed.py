"""Print for the detector to train on: paragraphs, lists, tables and displays, labelled by whole tokens."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from lomt_jax.data.alphabet import DEFAULT_ALPHABET
from lomt_jax.data.images import Pixels
from lomt_jax.data.labels import Instance
from lomt_jax.data.lettering import FONT_SIZE, Line, characters_of, pick, typeset
from lomt_jax.data.synthetic import Arc, contrasting_colour, label_words, paint, random_background
from lomt_jax.geometry.polygons import rotation
from lomt_jax.train.segments import display, displayed_number
from lomt_jax.train.texts import Texts

SIZES = (11, 100)  # of the font, in pixels; the small ones are the likelier
DISPLAY_SHARE = 0.1
TABLE_SHARE = 0.45
_TEXTS = Texts([], DEFAULT_ALPHABET)


def random_token(rng: np.random.Generator, font: Path) -> str:
    """A word, number, price or address, in the symbols that the font has."""
    length = pick(rng, (1, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 8, 9, 11, 14, 20))
    token = "".join(filter(characters_of(font).__contains__, _TEXTS(rng, length).split()[0]))
    return token if any(map(str.isalnum, token)) else str(rng.integers(10))


def render_print(rng: np.random.Generator, side: int, fonts: Sequence[Path]) -> tuple[Pixels, list[Instance]]:
    """A square of a page, usually level or on its side. Its text may run over the edges."""
    page = random_background(rng, side, side)
    if rng.random() < 0.7:
        page[:] = pick(rng, (255, 255, 255, 245, 225, 25))
    colour = np.zeros(3) if page.mean() > 220 and rng.random() < 0.7 else contrasting_colour(rng, page.mean())
    is_display, is_table = rng.random(2) < (DISPLAY_SHARE, TABLE_SHARE)
    size = SIZES[0] * (SIZES[1] / SIZES[0]) ** (rng.uniform(0.3, 1) if is_display else rng.beta(1.3, 2.3))
    angle = pick(rng, (0, 0, 0, 0, 0, 0, 1, 2, 3)) * np.pi / 2 + rng.normal(0, 0.05) * (rng.random() < 0.3)
    font, leading = pick(rng, fonts), size * rng.uniform(1.2, 2.4 if is_table else 1.8)
    instances: list[Instance] = []

    def on_page(x: float, y: float) -> tuple[float, float]:
        return tuple((np.array([x, y]) - side / 2) @ rotation(angle) + side / 2)

    def put(text: str, line: Line, left: float, y: float) -> float:
        """Returns where it ends."""
        first, last = line.boxes[[0, -1], [0, 2]] * size / FONT_SIZE
        arc = Arc(on_page(left - first + line.ink.shape[1] * size / FONT_SIZE / 2, y), size, angle)
        paint(page, line, arc, colour)
        instances.extend(label_words(text, line, arc))
        return left + last - first

    def rule(*ends: tuple[float, float]) -> None:
        start, end = np.array([on_page(*point) for point in ends], int).tolist()
        cv2.line(page, start, end, colour.tolist(), 1, cv2.LINE_AA)

    left, top = rng.uniform(-0.15, 0.35) * side, rng.uniform(0, 0.5) * side
    rows, is_ruled = np.arange(top, side, leading), rng.random() < 0.4
    if not (is_table or is_display):
        for y in rows:
            text = " ".join(random_token(rng, font) for _ in range(rng.integers(1, 3 + side / size / 2.5)))
            put(text, typeset(text, font), left, y)
        return page, instances
    while left < side:
        ends, has_lone_digits = [], rng.random() < 0.3
        for y in rows:
            if is_display:
                ends.append(
                    put(text := displayed_number(rng, int(rng.integers(1, 7))), display(rng, text), left, y)
                )
            else:
                text = str(rng.integers(10)) if has_lone_digits else random_token(rng, font)
                ends.append(put(text, typeset(text, font), left, y))
        left = max(ends) + size * rng.uniform(1.5, 4)
        if is_ruled:
            rule((left - 0.6 * size, top - leading / 2), (left - 0.6 * size, side))
    for y in rows if is_ruled and leading > 1.5 * size else ():
        rule((0, y + leading / 2), (side, y + leading / 2))
    return page, instances
