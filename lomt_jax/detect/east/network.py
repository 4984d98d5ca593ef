"""EAST (Zhou et al. 2017) on a ResNet and a feature pyramid, with a full text mask beside its score map."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, UInt8

from lomt_jax import weights
from lomt_jax.errors import InputError, choose
from lomt_jax.nn.layers import Conv, depth_to_space, upsample
from lomt_jax.nn.resnet import BACKBONES, ResNet
from lomt_jax.runs.user_code import is_reference, load_reference

DEFAULT_SIZE = 704  # long side of the input, in pixels
MAP_STRIDE = 2
BOX_STRIDE = 4
# The score map's regions are shrunk by this share of area / perimeter: 0.3 heights for a 4:1 word.
SHRINK = 0.75
STAGE_STRIDES = (4, 8, 16, 32)
OWN = "own:"  # before the name of a user's backbone, whose code is never stored with its weights

# From random streams to a module, which maps uint8 images to {stride: features} for each of STAGE_STRIDES.
MakeBackbone = Callable[[nnx.Rngs], Any]


class EastOutput(NamedTuple):
    score: Float[Array, "batch height/2 width/2"]  # logit of lying in a shrunk instance
    mask: Float[Array, "batch height/2 width/2"]  # logit of lying in an instance
    distances: Float[Array, "batch height/4 width/4 4"]  # to the box's top, right, bottom and left
    angle: Float[Array, "batch height/4 width/4"]  # of the box's top edge, clockwise on the screen


def backbone_name(backbone: str | MakeBackbone) -> str:
    return backbone if isinstance(backbone, str) else OWN + getattr(backbone, "__name__", "backbone")


def _built(backbone: str | MakeBackbone, rngs: nnx.Rngs) -> tuple[Any, tuple[int, ...]]:
    """The module, and the channels of each stage."""
    if isinstance(backbone, str):
        if backbone.startswith(OWN):
            raise InputError(
                f"its backbone is your own; add --backbone my_file.py:{backbone.removeprefix(OWN)}"
            )
        return ResNet(chosen := choose("backbone", backbone, BACKBONES), rngs), chosen.widths
    module, side = backbone(rngs), 64
    stages = jax.eval_shape(lambda: nnx.clone(module)(jnp.zeros((1, side, side, 3), jnp.uint8)))
    if not isinstance(stages, dict) or any(
        s not in stages or stages[s].shape[:-1] != (1, side // s, side // s) for s in STAGE_STRIDES
    ):
        raise InputError(
            f"a backbone returns {{stride: batch × height × width × channels}} for {STAGE_STRIDES}"
        )
    return module, tuple(stages[stride].shape[-1] for stride in STAGE_STRIDES)


class East(nnx.Module):
    def __init__(
        self,
        backbone: str | MakeBackbone = "resnet18-narrow",
        coarse: int = 128,
        fine: int = 32,
        *,
        rngs: nnx.Rngs,
    ) -> None:
        self.config = nnx.static((("backbone", backbone_name(backbone)), ("coarse", coarse), ("fine", fine)))
        self.backbone, widths = _built(backbone, rngs)
        self.lateral32 = Conv(widths[3], coarse, 1, rngs=rngs)
        self.lateral16 = Conv(widths[2], coarse, 1, rngs=rngs)
        self.lateral8 = Conv(widths[1], coarse, 1, rngs=rngs)
        self.lateral4 = Conv(widths[0], fine, 1, rngs=rngs)
        self.merge16 = Conv(coarse, coarse, 3, rngs=rngs)
        self.merge8 = Conv(coarse, coarse, 3, rngs=rngs)
        self.expand = Conv(coarse, 4 * fine, 1, rngs=rngs)
        self.merge4 = Conv(fine, fine, 3, rngs=rngs)
        self.maps = Conv(fine, 4 * 2, 1, rngs=rngs)
        self.boxes = Conv(coarse, 4 * 5, 1, rngs=rngs)
        # ImageNet's stages differ in magnitude; evening them out lets all speak from the first step.
        for lateral, gain in ((self.lateral32, 0.2), (self.lateral16, 3.0), (self.lateral8, 2.0)):
            lateral.scale[...] *= gain
        # Start near "no text, middling boxes", so that early gradients do not wreck the backbone.
        self.maps.kernel[...] *= 0.1
        self.boxes.kernel[...] *= 0.1
        self.maps.bias[...] -= 2.0

    def __call__(self, images: UInt8[Array, "batch height width 3"]) -> EastOutput:
        """Both sides must be multiples of 32."""
        stages = self.backbone(images)
        x = self.lateral32(stages[32])
        x = nnx.relu(self.merge16(nnx.relu(upsample(x) + self.lateral16(stages[16]))))
        x = nnx.relu(self.merge8(nnx.relu(upsample(x) + self.lateral8(stages[8]))))
        boxes = depth_to_space(self.boxes(x)).astype(jnp.float32)
        x = nnx.relu(self.merge4(nnx.relu(depth_to_space(self.expand(x)) + self.lateral4(stages[4]))))
        maps = depth_to_space(self.maps(x)).astype(jnp.float32)
        distances = 20 * jnp.exp(jnp.minimum(boxes[..., :4], 5))
        return EastOutput(maps[..., 0], maps[..., 1], distances, jnp.tanh(boxes[..., 4]))


def own_backbone(backbone: str | MakeBackbone) -> str | MakeBackbone:
    """`my_file.py:name` loaded, and anything else as it is."""
    return load_reference(backbone) if isinstance(backbone, str) and is_reference(backbone) else backbone


def load_east(path: str | os.PathLike[str] | None = None, backbone: str | MakeBackbone | None = None) -> East:
    """By default the shipped weights. Those of a user's backbone need it named again."""
    given = {} if backbone is None else {"backbone": own_backbone(backbone)}
    return weights.load(East, path or weights.shipped("east"), **given)
