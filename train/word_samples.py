"""Training strips for the word reader: rendered words, and real crops, both distorted."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float

from lomt_jax.data.alphabet import SYMMETRIC
from lomt_jax.data.crops import LabelledCrop
from lomt_jax.data.images import Grey
from lomt_jax.data.lettering import (
    FONT_SIZE,
    LINE_HEIGHT,
    Line,
    characters_of,
    has_only_capitals,
    pick,
    random_word,
    typeset,
)
from lomt_jax.errors import InputError
from lomt_jax.nn.word_net import HEIGHT, width_for
from lomt_jax.train import segments
from lomt_jax.train.augment import compressed, shaken
from lomt_jax.train.texts import Texts

# The share of batches at each width. The network is convolutional, so wider strips need no training.
WIDTH_SHARES = {32: 0.05, 64: 0.27, 96: 0.37, 160: 0.23, 256: 0.08}
PIXELS_PER_LETTER = 5  # the least
REAL_SHARE = 0.45
WIDE_REAL_SHARE = 0.1  # few real crops are as wide as the widest strips
UPSIDE_DOWN_SHARE = 0.03
FOREIGN_SHARE = 0.04  # of rendered strips
DISPLAY_SHARE = 0.035  # in seven segments
EMPTY_SHARE = 0.025  # with no text, so that the reader can check a detector
BENT_SHARE = 0.12
WOBBLED_SHARE, WOBBLE = 0.35, 0.035  # the latter in heights
PATTERNED_SHARE = 0.2  # of strips lie under a reflection, or have patterned ink
STEEP_SHARE = 0.25  # of the tilted ones
AS_CUT_SHARE = 0.6  # of ready-cut crops, which are loose and tilted already
SHARP_HEIGHT = 36  # a real word with fewer pixels is blurred less
LONE_SHARES = {32: 0.85, 64: 0.1}  # of rendered strips with one character, by width
FONT_TRIES = 50

Box = tuple[float, float, float, float]


def _bend(strip: np.ndarray, sag: float, border: int) -> np.ndarray:
    """Along a parabola whose middle lies `sag` half-heights from its ends, with the letters fanned."""
    rows, columns = strip.shape
    u, v = np.linspace(-1, 1, columns, dtype=np.float32), np.linspace(-1, 1, rows, dtype=np.float32)[:, None]
    x, y = u * (1 - 2 * sag * (rows / columns) ** 2 * v), v + sag * (u**2 - 0.5)
    return cv2.remap(
        strip, (x + 1) * (columns - 1) / 2, (y + 1) * (rows - 1) / 2, cv2.INTER_LINEAR, borderMode=border
    )


def _wobble(rng: np.random.Generator, strip: np.ndarray, border: int) -> np.ndarray:
    """Smooth shifts of about a letter's size in extent, so that no two letters are quite alike."""
    rows, columns = strip.shape
    knots = rng.standard_normal((3, 2 + 2 * columns // rows, 2), np.float32) * np.float32(WOBBLE * rows)
    knots[:, [0, -1], 0] = 0  # the first and last letters stay whole
    x, y = cv2.split(cv2.resize(knots, (columns, rows), interpolation=cv2.INTER_CUBIC))
    x, y = x + np.arange(columns, dtype=np.float32), y + np.arange(rows, dtype=np.float32)[:, None]
    return cv2.remap(strip, x, y, cv2.INTER_LINEAR, borderMode=border)


def _warp(
    rng: np.random.Generator,
    image: np.ndarray,
    box: Box,
    width: int,
    looseness: float,
    border: int,
    strength: float = 1,
) -> np.ndarray:
    """The box as a strip, with random margins, and a slant, tilt, perspective and bend of some strength."""
    left, top, right, bottom = box
    height = bottom - top
    margins = (rng.exponential(looseness, 4).clip(0, 3 * looseness) - 0.04) * height
    slant, tilt, taper = rng.normal(0, [0.13, 0.12, 0.04]) * strength * height * (rng.random(3) < 0.6)
    reach = min((right - left) / height / 3, 1)  # a short word cannot stray far from level
    tilt *= reach * (3 if rng.random() < STEEP_SHARE else 1)
    sag = rng.uniform(-0.9, 0.9) * strength * reach * (rng.random() < BENT_SHARE)  # in heights
    top, bottom = top - abs(sag) * height / 2, bottom + abs(sag) * height / 2
    left, right = left - margins[0] - abs(slant) / 2, right + margins[2] + abs(slant) / 2
    top, bottom = top - margins[1] - abs(tilt) * 0.8, bottom + margins[3] + abs(tilt) * 0.8
    corners = [
        [left + slant, top - tilt - taper],
        [right + slant, top + tilt + taper],
        [right - slant, bottom + tilt - taper],
        [left - slant, bottom - tilt + taper],
    ]
    target = np.array([[0, 0], [width, 0], [width, HEIGHT], [0, HEIGHT]], np.float32) * 1.5
    matrix = cv2.getPerspectiveTransform(np.array(corners, np.float32), target)
    warped = cv2.warpPerspective(image, matrix, (width * 3 // 2, HEIGHT * 3 // 2), borderMode=border)
    if sag:
        warped = _bend(warped, float(2 * sag * height / (bottom - top)), border)
    if rng.random() < WOBBLED_SHARE:
        warped = _wobble(rng, warped, border)
    return cv2.resize(warped, (width, HEIGHT), interpolation=cv2.INTER_LINEAR).astype(np.float32)


def _degrade(rng: np.random.Generator, strip: Float[np.ndarray, "32 width"], severity: float) -> Grey:
    """Blur, noise, a low resolution and compression, as a camera adds them."""
    draws, size = rng.random(6), strip.shape[::-1]
    if draws[4] < 0.15 * severity:
        strip = shaken(rng, strip)
    if draws[0] < 0.6 * severity:
        strip = cv2.GaussianBlur(strip, (0, 0), rng.uniform(0.4, 1.8), sigmaY=rng.uniform(0.4, 1.6))
    if draws[1] < 0.5 * severity:
        factor = rng.uniform(0.4, 0.9)
        strip = cv2.resize(strip, None, fx=factor, fy=factor)
    if draws[2] < 0.7 * severity:
        strip = strip + rng.standard_normal(strip.shape, np.float32) * (rng.uniform(0, 0.22) * strip.std())
    strip = strip.clip(0, 255).astype(np.uint8)
    if draws[5] < 0.3 * severity:
        strip = compressed(rng, strip)
    strip = cv2.resize(strip, size)
    return 255 - strip if draws[3] < 0.5 else strip


class Strips:
    """Draws batches of one random width, all with the same number of pixels."""

    def __init__(
        self,
        real: Sequence[Sequence[LabelledCrop]],
        grounds: Sequence[Grey],
        fonts: Sequence[Path],
        texts: Texts,
        pixels: int,
    ) -> None:
        """`real` has each data set's crops, whose texts must lie in the alphabet."""
        self.grounds, self.fonts, self.texts, self.pixels = grounds, fonts, texts, pixels
        self.codes = {symbol: 1 + index for index, symbol in enumerate(texts.alphabet)}
        self.real: dict[int, list[LabelledCrop]] = {width: [] for width in WIDTH_SHARES}
        self.odds: dict[int, np.ndarray] = {}
        for width, crops in self.real.items():
            suited = [[crop for crop in dataset if _suits(crop, width)] for dataset in real]
            crops += [crop for dataset in suited for crop in dataset]
            # A data set counts by the root of its size, so that a large one does not drown the others.
            self.odds[width] = np.cumsum([len(dataset) ** -0.5 for dataset in suited for _ in dataset])

    def __call__(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Strips, and their symbols padded with zeros."""
        width = int(rng.choice(list(WIDTH_SHARES), p=list(WIDTH_SHARES.values())))
        rows = 8 * max(round(self.pixels / (8 * HEIGHT * width)), 1)  # a multiple of the usual device counts
        strips = np.empty((rows, HEIGHT, width), np.uint8)
        labels = np.zeros((rows, width // PIXELS_PER_LETTER), np.int32)
        real_share = WIDE_REAL_SHARE if width == max(WIDTH_SHARES) else REAL_SHARE
        for strip, label in zip(strips, labels):
            is_real = self.real[width] and rng.random() < real_share
            strip[:], text = self.photographed(rng, width) if is_real else self.rendered(rng, width)
            # Digits and a few letters are other ones when turned, and nobody could tell.
            turned = len(text) > 2 and rng.random() < UPSIDE_DOWN_SHARE and not set(text) <= SYMMETRIC
            if turned:
                strip[:] = strip[::-1, ::-1].copy()
            if turned or not self.texts.known.issuperset(text):
                label[: min(len(text), width // 8)] = len(self.codes) + 1  # repeats need blanks between them
            else:
                label[: len(text)] = [self.codes[c] for c in text]
        return strips, labels

    def photographed(self, rng: np.random.Generator, width: int) -> tuple[Grey, str]:
        odds = self.odds[width]
        crop = self.real[width][np.searchsorted(odds, rng.uniform(0, odds[-1]))]
        margin, (rows, columns) = _margin(crop), crop.grey.shape
        box = (margin, margin, max(columns - margin, margin + 1), rows - margin)
        looseness = 0.08 if margin and len(crop.text) > 1 else 0.04
        strength = 0.3 if not margin and rng.random() < AS_CUT_SHARE else 1
        strip = _warp(rng, crop.grey, box, width, looseness, cv2.BORDER_REPLICATE, strength)
        strip = 255 * (strip / 255) ** np.float32(np.exp(rng.normal(0, 0.3)))
        if rng.random() < PATTERNED_SHARE:
            strip += self._texture(rng, width) * np.float32(rng.uniform(0, 0.5) * strip.std())
        return _degrade(rng, strip, 0.5 * min((rows - 2 * margin) / SHARP_HEIGHT, 1) ** 2), crop.text

    def _text_and_font(self, rng: np.random.Generator, width: int) -> tuple[str, Path]:
        most = width // PIXELS_PER_LETTER
        length = int(np.clip(round(rng.lognormal(0, 0.27) * width / 15), 2, most))
        length = 1 if rng.random() < LONE_SHARES.get(width, 0) else length
        foreign = length > 2 and self.texts.other_scripts and rng.random() < FOREIGN_SHARE
        for _ in range(FONT_TRIES):
            text = (self.texts.foreign if foreign else self.texts)(rng, length)[:most].strip()
            for font in (pick(rng, self.fonts) for _ in range(FONT_TRIES)):
                hides_case = text != text.upper() and has_only_capitals(font)
                if text and characters_of(font).issuperset(text) and not hides_case:
                    return text, font
        raise InputError(f"no font has the alphabet's symbols, such as those of {text!r}; add --fonts")

    def _line(self, rng: np.random.Generator, width: int) -> tuple[str, Line]:
        """With boxes for the text alone: neighbours show at a real crop's edges, and are not to be read."""
        if rng.random() < DISPLAY_SHARE and self.texts.known >= segments.SYMBOLS:
            text = segments.displayed_number(rng, max(round(rng.uniform(0.6, 1.2) * width / 22), 1))
            return text, segments.display(rng, text)
        text, font = self._text_and_font(rng, width)
        gap = "" if len(text) == 1 else " "
        before, after = (random_word(rng)[:1] + gap if rng.random() < 0.3 else "" for _ in range(2))
        tracking = min(rng.exponential(0.05), 0.1 if " " in text else 0.4) - 0.03
        line = typeset(before + text + after[::-1], font, tracking)
        return text, Line(line.ink, line.boxes[len(before) :][: len(text)])

    def rendered(self, rng: np.random.Generator, width: int) -> tuple[Grey, str]:
        if rng.random() < EMPTY_SHARE:
            return _degrade(rng, 128 + 40 * self._texture(rng, width), 1), ""
        text, line = self._line(rng, width)
        boxes, ink = line.boxes, line.ink
        (left, top), (right, bottom) = boxes[:, :2].min(0), boxes[:, 2:].max(0)
        draws = rng.random(6)
        if draws[0] < 0.2 and len(text) > 1:
            shift = int((bottom - top) * rng.uniform(1.1, 1.4)) * (1 if draws[1] < 0.5 else -1)
            other = np.array([[1, 0, rng.uniform(-FONT_SIZE, FONT_SIZE)], [0, 1, shift]], np.float32)
            ink = np.maximum(ink, cv2.warpAffine(ink[:, ::-1], other, (ink.shape[1], LINE_HEIGHT)))
        if draws[2] < 0.25:
            ink = cv2.dilate(ink, np.ones(rng.integers(2, 4, 2).tolist(), np.uint8))
        box = (left, top, right, max(bottom, top + 12))
        alpha = _warp(rng, ink, box, width, 0.07 if len(text) == 1 else 0.13, cv2.BORDER_CONSTANT) / 255
        contrast = rng.uniform(40, 170)
        strip = rng.uniform(25, 230 - contrast) + self._texture(rng, width) * np.float32(
            contrast * min(rng.exponential(0.1), 0.3)
        )
        if draws[3] < 0.3:  # a shadow or an outline
            spread = (
                np.roll(alpha, rng.integers(-2, 3, 2).tolist(), (0, 1))
                if draws[4] < 0.6
                else cv2.dilate(alpha, np.ones((3, 3)))
            )
            strip += spread * np.float32(contrast * rng.uniform(-0.6, 0.5))
        elif draws[3] < 0.34:  # hollow letters
            alpha = cv2.dilate(alpha, np.ones((3, 3))) - alpha
        strip += alpha * (np.median(strip[0]) + contrast - strip)
        if rng.random() < PATTERNED_SHARE:
            strip += alpha * self._texture(rng, width) * np.float32(rng.uniform(0, 0.35) * contrast)
        if draws[5] < 0.4:  # uneven light
            strip += cv2.resize(rng.standard_normal((2, 3), np.float32), (width, HEIGHT)) * np.float32(
                0.2 * contrast
            )
        # Blur would leave nothing of a point or an accent, and teach the network to guess them.
        return _degrade(rng, strip, 1 if text.isascii() and text.isalpha() else 0.55), text

    def _texture(self, rng: np.random.Generator, width: int) -> Float[np.ndarray, "32 width"]:
        ground = pick(rng, self.grounds)
        y, x = rng.integers(np.maximum(np.subtract(ground.shape, (HEIGHT, width)), 1))
        patch = cv2.resize(ground[y : y + HEIGHT, x : x + width], (width, HEIGHT)).astype(np.float32)
        return (patch - patch.mean()) / (patch.std() + 5)


def _margin(crop: LabelledCrop) -> float:
    return len(crop.grey) * crop.margin / (1 + 2 * crop.margin)


def _suits(crop: LabelledCrop, width: int) -> bool:
    """Whether it is about as wide as such a strip, and not text on its side."""
    rows, columns = np.subtract(crop.grey.shape, 2 * _margin(crop))
    aspect, letters = max(columns, 1) / rows, len(crop.text)
    widths = [HEIGHT] if crop.is_character else [width_for(aspect * k) for k in (0.85, 1.15)]
    is_level = letters == 1 or aspect > max(0.13 * letters, 0.5)
    return width in widths and is_level and 0 < letters <= width // PIXELS_PER_LETTER
