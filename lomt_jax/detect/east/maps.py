"""Run the network on scenes."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from flax import nnx

from lomt_jax.data.images import Pixels
from lomt_jax.detect.east.network import BOX_STRIDE, MAP_STRIDE, East, EastOutput
from lomt_jax.detect.scene import Maps, Scene
from lomt_jax.nn.predictor import Predictor
from lomt_jax.nn.resnet import MEAN

# Inputs are padded to multiples of this, so that a folder of mixed sizes compiles a few times only.
SHAPE_STEP = 64
STRIDES = (MAP_STRIDE, MAP_STRIDE, BOX_STRIDE, BOX_STRIDE)  # of each of the maps
VALUES_ON_ACCELERATOR = 8 * 704 * 512 * 3  # one image already fills a CPU's cores, and stays in its cache


def padded(pixels: Pixels) -> Pixels:
    """The padding depends on this image alone, so its batch mates cannot change its result."""
    height, width = pixels.shape[:2]
    canvas = np.empty((height + -height % SHAPE_STEP, width + -width % SHAPE_STEP, 3), np.uint8)
    canvas[:height, :width] = pixels
    canvas[height:] = canvas[:, width:] = MEAN.round()
    return canvas


def _text_maps(output: EastOutput) -> tuple:
    return nnx.sigmoid(output.score), nnx.sigmoid(output.mask)


def _all_maps(output: EastOutput) -> tuple:
    return *_text_maps(output), output.distances, output.angle


class MapMaker:
    def __init__(self, network: East, with_boxes: bool, pixels_at_once: int = 0) -> None:
        """Without boxes, their maps are neither computed nor fetched."""
        head = _all_maps if with_boxes else _text_maps
        self._predict = Predictor(network, head, 3 * pixels_at_once, VALUES_ON_ACCELERATOR)

    def __call__(self, scenes: list[Scene]) -> list[Scene]:
        def unpadded(scene: Scene, output: tuple) -> Scene:
            height, width = scene.pixels.shape[:2]
            maps = (m[: -(-height // s), : -(-width // s)] for m, s in zip(output, STRIDES))
            return replace(scene, network_maps=Maps(*maps))

        return list(map(unpadded, scenes, self._predict([padded(scene.pixels) for scene in scenes])))

    def averaged(self, scene: Scene, enlargements: Sequence[float]) -> Scene:
        """With the mean of its score map and mask, and those of the same image at larger sizes."""
        larger = self([Scene.of(scene.original, round(max(scene.pixels.shape) * k)) for k in enlargements])
        size = scene.maps.score.shape[::-1]
        score, mask = np.mean(
            [
                [cv2.resize(part, size, interpolation=cv2.INTER_AREA) for part in each.maps[:2]]
                for each in (scene, *larger)
            ],
            0,
        )
        return replace(scene, network_maps=scene.maps._replace(score=score, mask=mask))
