"""An image at the detector's scale, and the network's maps of it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from lomt_jax import devices
from lomt_jax.data.images import Pixels, resize
from lomt_jax.detect.east.network import BOX_STRIDE, MAP_STRIDE, East, EastOutput
from lomt_jax.errors import InputError
from lomt_jax.nn.layers import for_inference
from lomt_jax.nn.resnet import MEAN

# Inputs are padded to multiples of this, so that a folder of mixed sizes compiles a few times only.
SHAPE_STEP = 64
STRIDES = (MAP_STRIDE, MAP_STRIDE, BOX_STRIDE, BOX_STRIDE)  # of each of the maps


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


def _predict(model: tuple[nnx.GraphDef, Any], images: Array) -> EastOutput:
    output = nnx.merge(*model)(images)
    return output._replace(score=nnx.sigmoid(output.score), mask=nnx.sigmoid(output.mask))


class MapMaker:
    """Runs a network on scenes, those of one padded shape together."""

    def __init__(self, network: East) -> None:
        self.model = for_inference(network)
        # One image already fills a CPU's cores, and stays in its cache.
        self.predict = devices.row_map(_predict, 1 if jax.default_backend() == "cpu" else 4)

    @property
    def images_at_once(self) -> int:
        return self.predict.size

    def __call__(self, scenes: list[Scene]) -> list[Scene]:
        padded, done = [scene.padded() for scene in scenes], list(scenes)
        for shape in dict.fromkeys(image.shape for image in padded):
            alike = [index for index, image in enumerate(padded) if image.shape == shape]
            output = self.predict(self.model, np.stack([padded[index] for index in alike]))
            for row, index in enumerate(alike):
                height, width = scenes[index].pixels.shape[:2]
                maps = (m[row, : -(-height // s), : -(-width // s)] for m, s in zip(output, STRIDES))
                done[index] = replace(scenes[index], network_maps=Maps(*maps))
        return done
