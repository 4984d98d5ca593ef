"""Training strips for the word reader: rendered words, and real crops, both distorted."""

import string
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float

from lomt_jax.data.crops import LabelledCrop
from lomt_jax.data.images import Grey
from lomt_jax.data.lettering import FONT_SIZE, LINE_HEIGHT, pick, random_word, typeset
from lomt_jax.recognize.word_net import ALPHABET, HEIGHT, UPSIDE_DOWN, width_for

# The share of batches at each width. The network is convolutional, so wider strips need no training.
WIDTH_SHARES = {32: 0.14, 64: 0.27, 96: 0.39, 160: 0.2}
MAX_LETTERS = 22
REAL_SHARE = 0.25
NUMBER_SHARE = 0.14  # of rendered strips: a number has no spelling to lean on, so it takes practice
UPSIDE_DOWN_SHARE = 0.04

Box = tuple[float, float, float, float]


def _warp(
    rng: np.random.Generator, image: np.ndarray, box: Box, width: int, looseness: float, border: int
) -> np.ndarray:
    """The box as a strip, with random margins, slant, tilt and perspective."""
    left, top, right, bottom = box
    height = bottom - top
    margins = (rng.exponential(looseness, 4).clip(0, 3 * looseness) - 0.04) * height
    slant, tilt, taper = rng.normal(0, [0.13, 0.12, 0.04]) * height * (rng.random(3) < 0.6)
    tilt *= min((right - left) / height / 3, 1)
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
    return cv2.resize(warped, (width, HEIGHT), interpolation=cv2.INTER_LINEAR).astype(np.float32)


def _degrade(rng: np.random.Generator, strip: Float[np.ndarray, "32 width"], severity: float) -> Grey:
    """Blur, noise and a low resolution, as a camera adds them."""
    draws, size = rng.random(4), strip.shape[::-1]
    if draws[0] < 0.6 * severity:
        strip = cv2.GaussianBlur(strip, (0, 0), rng.uniform(0.4, 1.5), sigmaY=rng.uniform(0.4, 1.4))
    if draws[1] < 0.5 * severity:
        factor = rng.uniform(0.4, 0.9)
        strip = cv2.resize(strip, None, fx=factor, fy=factor)
    if draws[2] < 0.7 * severity:
        strip = strip + rng.standard_normal(strip.shape, np.float32) * (rng.uniform(0, 0.22) * strip.std())
    strip = cv2.resize(strip, size).clip(0, 255).astype(np.uint8)
    return 255 - strip if draws[3] < 0.5 else strip


def _number(rng: np.random.Generator, length: int) -> str:
    """Digits, often grouped as in a price, a date or a telephone number."""
    symbols = rng.choice(list(string.digits), length)
    if rng.random() < 0.1 * length - 0.1:
        symbols[rng.integers(1, 4) : -1 : rng.integers(3, 6)] = pick(rng, "--..,:/")
    return "".join(symbols)


class Strips:
    """Draws batches of one random width, all with the same number of pixels."""

    def __init__(
        self,
        real: Sequence[LabelledCrop],
        grounds: Sequence[Grey],
        fonts: Sequence[Path],
        vocabulary: Sequence[str],
        pixels: int,
    ) -> None:
        self.grounds, self.fonts, self.pixels = grounds, fonts, pixels
        self.vocabulary = [
            word for word in vocabulary if word.isascii() and word.isalpha() and len(word) <= 14
        ]
        self.real: dict[int, list[LabelledCrop]] = {width: [] for width in WIDTH_SHARES}
        for crop in real:
            rows, columns = np.subtract(crop.grey.shape, 2 * _margin(crop))
            aspect, letters = max(columns, 1) / rows, len(crop.text)
            if (
                set(crop.text) <= set(ALPHABET)
                and 0 < letters <= MAX_LETTERS
                and (letters == 1 or aspect > 0.22 * letters)
            ):
                for width in {32} if crop.is_character else {width_for(aspect * k) for k in (0.8, 1.15)}:
                    if letters <= width // 6:
                        self.real[min(width, 160)].append(crop)

    def __call__(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Strips, and their symbols padded with zeros."""
        width = int(rng.choice(list(WIDTH_SHARES), p=list(WIDTH_SHARES.values())))
        rows = 8 * max(round(self.pixels / (8 * HEIGHT * width)), 1)  # a multiple of the usual device counts
        strips = np.empty((rows, HEIGHT, width), np.uint8)
        labels = np.zeros((rows, min(width // 6, MAX_LETTERS)), np.int32)
        for strip, label in zip(strips, labels):
            is_real = self.real[width] and rng.random() < REAL_SHARE
            strip[:], text = (
                self.photographed(rng, width) if is_real else self.rendered(rng, width, len(label))
            )
            if len(text) > 2 and rng.random() < UPSIDE_DOWN_SHARE:
                strip[:], label[0] = strip[::-1, ::-1].copy(), UPSIDE_DOWN
            else:
                label[: len(text)] = [1 + ALPHABET.index(c) for c in text]
        return strips, labels

    def photographed(self, rng: np.random.Generator, width: int) -> tuple[Grey, str]:
        crop = pick(rng, self.real[width])
        margin, (rows, columns) = _margin(crop), crop.grey.shape
        box = (margin, margin, max(columns - margin, margin + 1), rows - margin)
        strip = _warp(rng, crop.grey, box, width, 0.04 if len(crop.text) == 1 else 0.08, cv2.BORDER_REPLICATE)
        return _degrade(rng, 255 * (strip / 255) ** np.float32(np.exp(rng.normal(0, 0.3))), 0.5), crop.text

    def _text(self, rng: np.random.Generator, width: int, most: int) -> str:
        if width == 32 and rng.random() < 0.8:
            return str(rng.choice(list(string.ascii_letters + string.digits)))
        letters = int(np.clip(round(rng.normal(1, 0.22) * width / 15.5), 2, most))
        if rng.random() < NUMBER_SHARE:
            return _number(rng, letters)
        text = random_word(rng, self.vocabulary)
        while len(text) < letters - 1:
            more = random_word(rng, self.vocabulary)
            text += more.upper() if text.isupper() else more.lower()
        text = text[:letters] if rng.random() < 0.7 else text[-letters:]
        if len(text) < most and rng.random() < 0.06:
            place = rng.integers(1, len(text) + 1)
            text = text[:place] + ALPHABET[rng.integers(62, len(ALPHABET))] + text[place:]
        return text

    def rendered(self, rng: np.random.Generator, width: int, most: int) -> tuple[Grey, str]:
        text, font = self._text(rng, width, most), pick(rng, self.fonts)
        # Neighbours show at the edges of a real crop, and are not to be read.
        gap = "" if len(text) == 1 else " "
        before, after = (random_word(rng)[:1] + gap if rng.random() < 0.3 else "" for _ in range(2))
        line = typeset(before + text + after[::-1], font, min(rng.exponential(0.05), 0.4) - 0.03)
        boxes, ink = line.boxes[len(before) :][: len(text)], line.ink
        (left, top), (right, bottom) = boxes[:, :2].min(0), boxes[:, 2:].max(0)
        draws = rng.random(6)
        if draws[0] < 0.2 and len(text) > 1:
            shift = int((bottom - top) * rng.uniform(1.1, 1.4)) * (1 if draws[1] < 0.5 else -1)
            other = np.array([[1, 0, rng.uniform(-FONT_SIZE, FONT_SIZE)], [0, 1, shift]], np.float32)
            ink = np.maximum(ink, cv2.warpAffine(ink[:, ::-1], other, (ink.shape[1], LINE_HEIGHT)))
        if draws[2] < 0.25:
            ink = cv2.dilate(ink, np.ones(rng.integers(2, 4, 2), np.uint8))
        box = (left, top, right, max(bottom, top + 12))
        alpha = _warp(rng, ink, box, width, 0.07 if len(text) == 1 else 0.13, cv2.BORDER_CONSTANT) / 255
        contrast = rng.uniform(40, 170)
        strip = rng.uniform(25, 230 - contrast) + self._texture(rng, width) * np.float32(
            contrast * min(rng.exponential(0.1), 0.3)
        )
        if draws[3] < 0.3:  # a shadow or an outline
            spread = (
                np.roll(alpha, rng.integers(-2, 3, 2), (0, 1))
                if draws[4] < 0.6
                else cv2.dilate(alpha, np.ones((3, 3)))
            )
            strip += spread * np.float32(contrast * rng.uniform(-0.6, 0.5))
        elif draws[3] < 0.34:  # hollow letters
            alpha = cv2.dilate(alpha, np.ones((3, 3))) - alpha
        strip += alpha * (np.median(strip[0]) + contrast - strip)
        if draws[5] < 0.4:  # uneven light
            strip += cv2.resize(rng.standard_normal((2, 3), np.float32), (width, HEIGHT)) * np.float32(
                0.2 * contrast
            )
        return _degrade(rng, strip, 1), text

    def _texture(self, rng: np.random.Generator, width: int) -> Float[np.ndarray, "32 width"]:
        ground = pick(rng, self.grounds)
        y, x = rng.integers(np.maximum(np.subtract(ground.shape, (HEIGHT, width)), 1))
        patch = cv2.resize(ground[y : y + HEIGHT, x : x + width], (width, HEIGHT)).astype(np.float32)
        return (patch - patch.mean()) / (patch.std() + 5)


def _margin(crop: LabelledCrop) -> float:
    return len(crop.grey) * crop.margin / (1 + 2 * crop.margin)
