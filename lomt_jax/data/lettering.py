"""Random words, set in a straight line with exact character boxes."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageDraw, ImageFont

from lomt_jax.errors import InputError

FONT_SIZE = 40
LINE_HEIGHT = 72
_BASELINE = 50
_MARGIN = 20
_VOWELS = "aaaeeeeiiiooouy"
_CONSONANTS = "bbcccdddffgghhhjkklllmmnnnnppqrrrrssssttttvwwxz"


@cache
def bundled_fonts() -> tuple[Path, ...]:
    """Matplotlib's text fonts, which are the same on every machine."""
    import matplotlib

    paths = sorted(Path(matplotlib.get_data_path(), "fonts", "ttf").glob("*.ttf"))
    return tuple(p for p in paths if p.name.startswith(("DejaVu", "STIXGeneral")) and "Display" not in p.name)


def find_fonts(folders: Sequence[Path]) -> tuple[Path, ...]:
    """The bundled fonts, and those below `folders` that have every Latin letter and digit."""
    from matplotlib.ft2font import FT2Font

    def is_latin(path: Path) -> bool:
        # Symbol fonts map the same codes to other glyphs, which their glyph names give away.
        font = FT2Font(str(path))
        glyphs = [font.get_char_index(ord(c)) for c in string.ascii_letters + string.digits]
        name = font.get_glyph_name(glyphs[0])
        return all(glyphs) and (name == "a" or name.startswith("uni")) and "math" not in path.name.lower()

    found = [path for folder in folders for path in sorted(folder.rglob("*.[ot]tf")) if is_latin(path)]
    if folders and not found:
        raise InputError(f"{', '.join(map(str, folders))}: no .ttf or .otf font with Latin letters")
    return (*bundled_fonts(), *found)


@cache
def characters_of(font: Path) -> frozenset[str]:
    from matplotlib.ft2font import FT2Font

    return frozenset(map(chr, FT2Font(str(font)).get_charmap()))


def has_only_capitals(font: Path) -> bool:
    return len(_glyph(font, "n")[0]) > 0.95 * len(_glyph(font, "N")[0])


def pick[T](rng: np.random.Generator, choices: Sequence[T]) -> T:
    """`rng.choice`, without its copy into an array."""
    return choices[int(rng.integers(len(choices)))]


def random_word(rng: np.random.Generator, vocabulary: Sequence[str] = ()) -> str:
    if rng.random() < 0.08:
        return "".join(rng.choice(list(string.digits), rng.integers(1, 6)))
    if vocabulary and rng.random() < 0.8:
        word = pick(rng, vocabulary)
    else:
        pools = [
            _VOWELS if (i + (rng.random() < 0.25)) % 2 else _CONSONANTS for i in range(rng.integers(2, 10))
        ]
        word = "".join(pick(rng, pool) for pool in pools)
    return (word.upper(), word.upper(), word.capitalize(), word.lower())[rng.integers(4)]


@lru_cache(maxsize=300_000)
def _glyph(font: Path, character: str) -> tuple[np.ndarray, float, tuple[int, int, int, int]]:
    """Ink, advance and ink box of one character."""
    face = _face(font)
    advance = face.getlength(character)
    image = Image.new("L", (int(advance) + 2 * _MARGIN, LINE_HEIGHT))
    ImageDraw.Draw(image).text((_MARGIN, _BASELINE), character, 255, face, anchor="ls")
    left, top, right, bottom = image.getbbox() or (_MARGIN, _BASELINE - 1, _MARGIN + 1, _BASELINE)
    return np.asarray(image)[top:bottom, left:right].copy(), advance, (left, top, right, bottom)


@lru_cache(maxsize=2000)
def _face(font: Path) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font, FONT_SIZE, layout_engine=ImageFont.Layout.BASIC)


@dataclass(frozen=True)
class Line:
    ink: UInt8[np.ndarray, "72 width"]
    boxes: Float[np.ndarray, "characters 4"]  # left, top, right, bottom


def typeset(text: str, font: Path, tracking: float = 0) -> Line:
    """`tracking` is the extra space after each character, in ems."""
    glyphs = [_glyph(font, character) for character in text]
    pens = np.cumsum([0] + [max(advance + tracking * FONT_SIZE, 1) for _, advance, _ in glyphs[:-1]])
    boxes = np.array([box for *_, box in glyphs]) + np.outer(pens.round().astype(int), [1, 0, 1, 0])
    ink = np.zeros((LINE_HEIGHT, boxes[:, 2].max() + _MARGIN), np.uint8)
    for (glyph, *_), (left, top, right, bottom) in zip(glyphs, boxes):
        np.maximum(ink[top:bottom, left:right], glyph, out=ink[top:bottom, left:right])
    return Line(ink, boxes.astype(float))
