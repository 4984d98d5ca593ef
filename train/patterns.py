"""Hard negatives for the detector: rows of holes, lights, windows and slats, which look like text."""

import cv2
import numpy as np

from lomt_jax.data.images import Pixels
from lomt_jax.data.labels import Instance
from lomt_jax.data.lettering import pick
from lomt_jax.data.synthetic import contrasting_colour
from lomt_jax.geometry.polygons import fill, rotation

CELL = 48  # the pixels in which one shape is drawn
SIZES = (6, 60)  # of a shape in the crop
SLATTED = 0.3  # of the patterns
CLEARANCE = 15  # the side of the square that is kept clear around each pixel of text


def _shape(rng: np.random.Generator) -> np.ndarray:
    """Never a ring or a thin bar, which would be an O or an I."""
    ink, middle = np.zeros((CELL, CELL), np.uint8), CELL // 2
    if (kind := pick(rng, ("disc", "disc", "polygon", "pane", "window"))) == "disc":
        return cv2.circle(ink, (middle, middle), middle - 1, [255], -1, cv2.LINE_AA)
    if kind == "polygon":
        turns = np.linspace(0, 2 * np.pi, rng.integers(3, 7), endpoint=False)
        fill(ink, middle * (1 + np.c_[np.sin(turns), np.cos(turns)]), 255)
        return ink
    ink[:] = 255
    if kind == "window":
        ink[middle - 2 : middle + 2] = ink[:, middle - 2 : middle + 2] = 0
    return ink


def _grid(rng: np.random.Generator) -> np.ndarray:
    cell = np.pad(_shape(rng), (CELL * rng.uniform(0.1, 1.4, 2)).astype(int)[:, None].repeat(2, 1))
    return np.tile(cell, (rng.integers(1, 7), rng.integers(3, 10)))


def _slats(rng: np.random.Generator) -> np.ndarray:
    """Railings or louvres: more bars in a row than any word has."""
    period = rng.integers(CELL // 5, CELL // 2)
    across = np.linspace(1, rng.uniform(0.3, 1), period) * (
        np.arange(period) < rng.uniform(0.25, 0.75) * period
    )
    bars = np.tile(
        (255 * across).astype(np.uint8), [int(CELL * rng.uniform(0.7, 3)), int(rng.integers(6, 20))]
    )
    panel = np.pad(bars if rng.random() < 0.5 else bars.T, rng.integers(2, CELL // 2))
    return np.tile(panel, (rng.integers(1, 3), rng.integers(1, 5)))


def with_pattern(rng: np.random.Generator, pixels: Pixels, instances: list[Instance]) -> Pixels:
    """A grid of one shape, or panels of slats, painted anywhere but on the text."""
    grid = _slats(rng) if rng.random() < SLATTED else _grid(rng)
    scale = np.exp(rng.uniform(*np.log(SIZES)) + rng.normal(0, 0.2, 2)) / CELL
    grid = cv2.resize(grid, None, fx=scale[0], fy=scale[1], interpolation=cv2.INTER_AREA)
    size, turn = pixels.shape[1::-1], rotation(rng.normal(0, pick(rng, (0.03, 0.6))))
    shift = rng.uniform(0.2, 0.8, 2) * size - np.divide(grid.shape[::-1], 2) @ turn
    ink, text = cv2.warpAffine(grid, np.c_[turn.T, shift], size), np.zeros(size[::-1], np.uint8)
    for instance in instances:
        fill(text, instance.polygon, 1)
    ink[cv2.dilate(text, np.ones((CLEARANCE, CLEARANCE), np.uint8)) > 0] = 0
    cover = ink[..., None] / np.float32(255)
    return (pixels + cover * (contrasting_colour(rng, pixels.mean()) - pixels)).astype(np.uint8)
