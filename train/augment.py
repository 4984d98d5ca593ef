"""Random crops, and changes of colour and sharpness."""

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
    zoom = rng.uniform(1.5, 3) if rng.random() < 0.03 else np.exp(rng.uniform(np.log(0.55), np.log(1.6)))
    scale = zoom * long_side / size.max()
    spread = rng.choice([0.0, 0.15, 0.5, 2.0], p=[0.25, 0.45, 0.24, 0.06])
    linear = scale * np.exp(rng.normal(0, 0.07, 2))[:, None] * rotation(rng.normal(0, spread))
    if rng.random() < 0.3:  # seen from the side
        linear = linear @ (np.eye(2) + rng.normal(0, 0.15, (2, 2)) * (1 - np.eye(2))).clip(-0.4, 1)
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


def shaken(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Blurred along a short line, as by a moving camera."""
    path = cv2.line(np.zeros((5, 5), np.float32), (2, 2), rng.integers(0, 5, 2).tolist(), [1])
    return cv2.filter2D(image, -1, (path + path[::-1, ::-1]) / (2 * path.sum()))


def compressed(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    _, saved = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 80))])
    return np.asarray(cv2.imdecode(saved, cv2.IMREAD_UNCHANGED))


def random_camera(rng: np.random.Generator, pixels: Pixels) -> Pixels:
    """Blur or sharpening, noise and compression."""
    if (draw := rng.random()) < 0.05:
        pixels = shaken(rng, pixels)
    elif draw < 0.45:
        blurred = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.3))
        gain = rng.uniform(0.3, 1.5)
        pixels = blurred if draw < 0.15 else cv2.addWeighted(pixels, 1 + gain, blurred, -gain, 0)
    if rng.random() < 0.35:
        grain, gain = rng.integers(0, 256, pixels.shape[:2], np.uint8), rng.uniform(0.01, 0.1)
        pixels = cv2.addWeighted(pixels, 1, cv2.cvtColor(grain, cv2.COLOR_GRAY2RGB), gain, -128 * gain)
    return compressed(rng, pixels) if rng.random() < 0.25 else pixels


def random_colours(rng: np.random.Generator, pixels: Pixels) -> Pixels:
    if rng.random() < 0.25:
        pixels = cv2.transform(pixels, rng.dirichlet([0.4] * 3, 3))
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.05, 3))
    levels = (levels - 0.5) * rng.uniform(0.6, 1.25) + 0.5 + rng.normal(0, 0.07)
    if rng.random() < 0.08:
        levels = 1 - levels
    return cv2.LUT(pixels, (255 * levels.clip(0, 1)).astype(np.uint8)[None])
