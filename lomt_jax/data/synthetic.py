"""Seeded scenes of curved text, with exact polygons, character boxes and transcriptions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import shapely
from jaxtyping import Float
from PIL import Image

from lomt_jax.data.images import Pixels, save_png
from lomt_jax.data.labels import Instance
from lomt_jax.data.lettering import FONT_SIZE, LINE_HEIGHT, Line, bundled_fonts, pick, random_word, typeset
from lomt_jax.geometry.polygons import box_corners, rotation
from lomt_jax.runs.files import write_whole

Points = Float[np.ndarray, "*points 2"]
# Room between the ink and its label, in pixels of the typeset line, as real labels leave.
PADDING = 3


@dataclass(frozen=True)
class Arc:
    """Where a line of text lies: a map from its straight setting into the image."""

    centre: tuple[float, float]
    height: float  # the font size, in image pixels
    angle: float = 0.0  # reading direction at the centre, clockwise on the screen
    curvature: float = 0.0  # 1 / radius; positive bends the ends down

    def _bend(self) -> float:
        return self.curvature or 1e-7

    def to_image(self, points: Points, line: Line) -> Points:
        middle = np.array(line.ink.shape[::-1]) / 2
        along, down = np.moveaxis((points - middle) * self.height / FONT_SIZE, -1, 0)
        radius, turn = 1 / self._bend(), along * self._bend()
        local = np.stack([(radius - down) * np.sin(turn), radius - (radius - down) * np.cos(turn)], -1)
        return local @ rotation(self.angle) + self.centre

    def to_line(self, points: Points, line: Line) -> Points:
        x, y = np.moveaxis((points - self.centre) @ rotation(self.angle).T, -1, 0)
        bend = self._bend()
        along, down = np.arctan2(x * bend, 1 - y * bend) / bend, (1 - np.hypot(x * bend, 1 - y * bend)) / bend
        return np.stack([along, down], -1) * FONT_SIZE / self.height + np.array(line.ink.shape[::-1]) / 2

    def below(self, distance: float) -> Arc:
        """The parallel arc on which the next line of a paragraph lies."""
        x, y = self.centre + distance * rotation(self.angle)[1]
        return replace(
            self, centre=(x, y), curvature=self.curvature / max(1 - distance * self.curvature, 0.3)
        )


def label_words(text: str, line: Line, arc: Arc) -> list[Instance]:
    instances, start = [], 0
    for word in text.split(" "):
        boxes = line.boxes[start : start + len(word)]
        start += len(word) + 1
        (left, top), (right, bottom) = boxes[:, :2].min(0) - PADDING, boxes[:, 2:].max(0) + PADDING
        along = np.linspace(left, right, 13 if arc.curvature else 2)
        outline = np.stack([np.r_[along, along[::-1]], np.repeat([top, bottom], len(along))], -1)
        characters = np.stack([box_corners(*box) for box in boxes])
        instances.append(
            Instance(arc.to_image(outline, line), word, characters=arc.to_image(characters, line))
        )
    return instances


def paint(canvas: np.ndarray, line: Line, arc: Arc, colour: Sequence[float] | np.ndarray) -> None:
    along = np.linspace(0, line.ink.shape[1], 32)
    border = arc.to_image(np.stack(np.meshgrid(along, [0, LINE_HEIGHT]), -1).reshape(-1, 2), line)
    left, top = np.maximum(border.min(0), 0).astype(int)
    right, bottom = np.minimum(border.max(0) + 1, canvas.shape[1::-1]).astype(int)
    if right <= left or bottom <= top:
        return
    pixels = np.stack(np.meshgrid(np.arange(left, right), np.arange(top, bottom)), -1) + 0.5
    ink = cv2.GaussianBlur(line.ink, (0, 0), max(0.35 * FONT_SIZE / arc.height, 0.1))  # against aliasing
    source = (arc.to_line(pixels, line) - 0.5).astype(np.float32)
    alpha = cv2.remap(ink, source[..., 0], source[..., 1], cv2.INTER_LINEAR)[..., None] / np.float32(255)
    region = canvas[top:bottom, left:right]
    region[:] = region + alpha * (np.asarray(colour, np.float32) - region)


def draw_text(
    canvas: Pixels, text: str, arc: Arc, colour: Sequence[float] = (0, 0, 0), font: Path | None = None
) -> list[Instance]:
    """Paint words, separated by single spaces, along an arc, and return one instance for each."""
    line = typeset(text, font or next(path for path in bundled_fonts() if path.stem == "DejaVuSans-Bold"))
    paint(canvas, line, arc, colour)
    return label_words(text, line, arc)


def random_background(rng: np.random.Generator, width: int, height: int) -> Pixels:
    if rng.random() < 0.3:  # paper, or a screen
        return np.full((height, width, 3), rng.choice([255, 245, 225, 30]), np.uint8)
    blotches = rng.uniform(30, 225, 3) + rng.normal(0, 22, (*rng.integers(2, 7, 2), 3))
    smooth = cv2.resize(
        blotches.clip(0, 255).astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC
    )
    for _ in range(rng.integers(5)):
        start, end = rng.integers(0, [width, height], (2, 2)).tolist()
        cv2.line(smooth, start, end, rng.uniform(0, 255, 3).tolist(), int(rng.integers(1, 4)), cv2.LINE_AA)
    return smooth


def contrasting_colour(rng: np.random.Generator, brightness: float) -> Float[np.ndarray, "3"]:
    gap = rng.uniform(80, 220) * (-1 if brightness > rng.uniform(100, 155) else 1)
    tint = rng.normal(0, 30, 3)
    return (brightness + gap + tint - tint.mean()).clip(0, 255)


def render_scene(
    seed: int | np.random.Generator,
    width: int = 640,
    height: int = 480,
    *,
    blocks: int = 6,
    fonts: Sequence[Path] = (),
    background: tuple[Pixels, list[Instance]] | None = None,
) -> tuple[Pixels, list[Instance]]:
    """Up to `blocks` headings and paragraphs, on a made-up ground or clear of a photo's own labels."""
    rng = np.random.default_rng(seed)
    fonts = fonts or bundled_fonts()
    ground, existing = background or (random_background(rng, width, height), [])
    canvas, instances = ground.copy(), list(existing)
    frame = shapely.box(0, 0, *canvas.shape[1::-1])
    taken = [shapely.MultiPoint(instance.polygon).convex_hull for instance in existing]
    for _ in range(blocks):
        font, paragraph = pick(rng, fonts), rng.random() < 0.35
        size = rng.uniform(11, 24) if paragraph else np.exp(rng.uniform(np.log(16), np.log(70)))
        tracking = 0.0 if paragraph else rng.exponential(0.08)
        angle = (
            rng.uniform(-np.pi, np.pi) if rng.random() < 0.15 else rng.normal(0, 0.03 if paragraph else 0.3)
        )
        x, y = rng.uniform(0.15, 0.85, 2) * canvas.shape[1::-1]
        arc = Arc((x, y), size, angle)
        around = canvas[max(int(y - size), 0) : int(y + size), max(int(x - size), 0) : int(x + size)]
        colour, block = contrasting_colour(rng, around.mean()), []
        for row in range(rng.integers(3, 10) if paragraph else rng.integers(1, 3)):
            words = [random_word(rng) for _ in range(rng.integers(2, 6) if paragraph else rng.integers(1, 3))]
            text = " ".join(words).lower() if paragraph else " ".join(words)
            line = typeset(text, font, tracking)
            length = line.ink.shape[1] * size / FONT_SIZE
            if row == 0 and not paragraph and rng.random() < 0.7:
                arc = replace(arc, curvature=rng.uniform(-1, 1) * min(4.5 / length, 0.6 / size))
            labels = label_words(text, line, arc)
            shapes = [shapely.MultiPoint(label.polygon).convex_hull for label in labels]
            curls = abs(arc.curvature) > min(5.5 / length, 0.8 / size)
            if not curls and all(frame.contains(s) and not any(map(s.intersects, taken)) for s in shapes):
                paint(canvas, line, arc, colour)
                instances += labels
                block += shapes
            arc = arc.below(size * rng.uniform(1.15, 1.5))
        taken += block
    return canvas, instances


def render_page(words: int, seed: int = 0, size: int = 24) -> tuple[Pixels, list[Instance]]:
    """Black print on a white page that is as large as the words need."""
    rng, in_line = np.random.default_rng(seed), max(round(np.sqrt(words / 4)), 1)
    texts = [random_word(rng).lower() for _ in range(words)]
    lines = [" ".join(texts[first : first + in_line]) for first in range(0, words, in_line)]
    width, leading = size * (3 * max(map(len, lines)) // 4 + 2), 3 * size // 2
    page = np.full((leading * (len(lines) + 1), width, 3), 255, np.uint8)
    arcs = (Arc((width / 2, leading * (row + 1)), size) for row in range(len(lines)))
    return page, [word for line, arc in zip(lines, arcs) for word in draw_text(page, line, arc)]


def write_dataset(folder: Path, images: int, seed: int = 0, width: int = 640, height: int = 480) -> None:
    """Rendered scenes, as a plain folder of images with one polygon file each."""
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(images):
        pixels, instances = render_scene(np.random.default_rng([seed, index]), width, height)
        save_png(Image.fromarray(pixels), folder / f"scene{index}.png")
        lines = [",".join([*(f"{v:.2f}" for v in i.polygon.ravel()), i.text]) + "\n" for i in instances]
        write_whole(folder / f"scene{index}.txt", "".join(lines))
