"""An image at the detector's scale, and the network's maps of it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from lomt_jax import devices
from lomt_jax.data.images import Pixels, resize
from lomt_jax.detect.east import BOX_STRIDE, MAP_STRIDE, East, EastOutput
from lomt_jax.detect.resnet import MEAN
from lomt_jax.errors import InputError
from lomt_jax.layers import for_inference

SIZE_RANGE = (32, 4096)
# Inputs are padded to multiples of this, so that a folder of mixed sizes compiles a few times only.
SHAPE_STEP = 64
SMALL_PRINT_WORDS = 40
COMFORTABLE_HEIGHT = 22
MAX_ZOOMED_SIZE = 2048


class Maps(NamedTuple):
    """`EastOutput` for one image, without its padding, and with probabilities for logits."""

    score: Float[np.ndarray, "height/2 width/2"]
    mask: Float[np.ndarray, "height/2 width/2"]
    distances: Float[np.ndarray, "height/4 width/4 4"]
    angle: Float[np.ndarray, "height/4 width/4"]


@dataclass(frozen=True, eq=False)
class Scene:
    original: Pixels
    pixels: Pixels
    network_maps: Maps | None = None

    @classmethod
    def of(cls, original: Pixels, long_side: int) -> "Scene":
        if not SIZE_RANGE[0] <= long_side <= SIZE_RANGE[1]:
            raise InputError(f"size must be between {SIZE_RANGE[0]} and {SIZE_RANGE[1]}, not {long_side}")
        height, width = (
            max(round(side * long_side / max(original.shape[:2])), 1) for side in original.shape[:2]
        )
        return cls(original, resize(original, width, height))

    @property
    def maps(self) -> Maps:
        if self.network_maps is None:
            raise InputError("this stage needs a preset with a network")
        return self.network_maps

    @property
    def to_original(self) -> Float[np.ndarray, "2"]:
        return np.divide(self.original.shape[1::-1], self.pixels.shape[1::-1])

    def padded(self) -> Pixels:
        """The padding depends on this image alone, so its batch mates cannot change its result."""
        height, width = self.pixels.shape[:2]
        canvas = np.empty((height + -height % SHAPE_STEP, width + -width % SHAPE_STEP, 3), np.uint8)
        canvas[:height, :width] = self.pixels
        canvas[height:] = canvas[:, width:] = MEAN.round()
        return canvas


def size_for_small_print(scene: Scene) -> int | None:
    """A larger long side, if the scene is full of words too small to part and the original has the detail."""
    _, _, stats, _ = cv2.connectedComponentsWithStats((scene.maps.score > 0.5).view(np.uint8))
    if len(stats) <= SMALL_PRINT_WORDS:
        return None
    # The score map keeps about four tenths of a word's height.
    height = np.median(stats[1:, 4] / stats[1:, 2:4].max(1)) * MAP_STRIDE / 0.4
    now = max(scene.pixels.shape)
    size = min(int(now * COMFORTABLE_HEIGHT / height), max(scene.original.shape), MAX_ZOOMED_SIZE)
    return size if size > 1.5 * now else None


def _predict(model: tuple[nnx.GraphDef, Any], images: Array) -> EastOutput:
    output = nnx.merge(*model)(images)
    return output._replace(score=nnx.sigmoid(output.score), mask=nnx.sigmoid(output.mask))


class MapMaker:
    """Runs a network on scenes, those of one padded shape together."""

    def __init__(self, network: East) -> None:
        self.model = for_inference(network)
        # One image already fills a CPU's cores, and stays in its cache.
        self.predict = devices.row_map(_predict, 1 if jax.default_backend() == "cpu" else 4)

    def __call__(self, scenes: list[Scene]) -> list[Scene]:
        padded, done = [scene.padded() for scene in scenes], list(scenes)
        for shape in dict.fromkeys(image.shape for image in padded):
            alike = [index for index, image in enumerate(padded) if image.shape == shape]
            output = self.predict(self.model, np.stack([padded[index] for index in alike]))
            for row, index in enumerate(alike):
                height, width = scenes[index].pixels.shape[:2]
                strides = (MAP_STRIDE, MAP_STRIDE, BOX_STRIDE, BOX_STRIDE)
                maps = (
                    m[row, : -(-height // stride), : -(-width // stride)]
                    for m, stride in zip(output, strides)
                )
                done[index] = replace(scenes[index], network_maps=Maps(*maps))
        return done
