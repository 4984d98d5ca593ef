"""Random crops and colour changes."""

from dataclasses import replace

import cv2
import numpy as np

from lomt_jax.data.images import Pixels
from lomt_jax.data.labels import Instance
from lomt_jax.geometry.polygons import rotation
from lomt_jax.nn.resnet import MEAN


def random_crop(
    rng: np.random.Generator, pixels: Pixels, instances: list[Instance], long_side: int, crop: int
) -> tuple[Pixels, list[Instance]]:
    """A square of the image, scaled about as it is at test time, turned, and usually with text in it."""
    size = np.array(pixels.shape[1::-1])
    zoom = rng.uniform(1.5, 3) if rng.random() < 0.03 else np.exp(rng.uniform(np.log(0.6), np.log(1.5)))
    scale = zoom * long_side / size.max()
    spread = rng.choice([0.0, 0.15, 0.5, 2.0], p=[0.25, 0.45, 0.24, 0.06])
    linear = scale * np.exp(rng.normal(0, 0.07, 2))[:, None] * rotation(rng.normal(0, spread))
    centre = rng.uniform(0, size)
    wanted = [instance for instance in instances if not instance.ignore]
    if wanted and rng.random() < 0.72:
        centre = (
            wanted[rng.integers(len(wanted))].polygon.mean(0) + rng.uniform(-0.35, 0.35, 2) * crop / scale
        )
    margin = np.minimum(0.45 * crop / scale, size / 2)
    shift = crop / 2 - centre.clip(margin, size - margin) @ linear
    moved = [replace(instance, polygon=instance.polygon @ linear + shift) for instance in instances]
    while scale < 0.5:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        scale, linear = 2 * scale, 2 * linear
    # OpenCV puts pixel centres on whole numbers, and the labels put their corners there.
    matrix = np.c_[linear.T, shift + 0.5 * linear.sum(0) - 0.5]
    return cv2.warpAffine(pixels, matrix, (crop, crop), borderValue=MEAN.tolist()), moved


def random_colours(rng: np.random.Generator, pixels: Pixels) -> Pixels:
    if rng.random() < 0.25:
        pixels = cv2.transform(pixels, rng.dirichlet([0.4] * 3, 3))
    if rng.random() < 0.12:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.3))
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.05, 3))
    levels = (levels - 0.5) * rng.uniform(0.6, 1.25) + 0.5 + rng.normal(0, 0.07)
    if rng.random() < 0.08:
        levels = 1 - levels
    return cv2.LUT(pixels, (255 * levels.clip(0, 1)).astype(np.uint8)[None])
