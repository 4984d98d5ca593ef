"""ResNet backbones, and their ImageNet weights."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, UInt8

from lomt_jax.nn.layers import Conv
from lomt_jax.nn.winograd import Features

MEAN = np.array([123.675, 116.28, 103.53], np.float32)
DEVIATION = np.array([58.395, 57.12, 57.375], np.float32)


@dataclass(frozen=True)
class Backbone:
    imagenet: str  # the model hub's name for the weights
    blocks: tuple[int, ...]
    widths: tuple[int, ...]
    bottleneck: bool = False
    pools: bool = True  # without the pooling, the stem itself takes a stride of 4
    inner: tuple[int, ...] | None = None  # the channels inside each stage's blocks, if not ResNet's


BACKBONES = {
    # The next one with half the channels inside each block, for about two thirds of its time.
    "resnet18-slim": Backbone(
        "timm/resnet18.tv_in1k", (1, 2, 2, 2), (64, 128, 256, 256), pools=False, inner=(32, 64, 128, 128)
    ),
    # At a stride of 4 and finer, ResNet-18 spends half of its time. This one spends a third as much there.
    "resnet18-quick": Backbone("timm/resnet18.tv_in1k", (1, 2, 2, 2), (64, 128, 256, 256), pools=False),
    "resnet18-narrow": Backbone("timm/resnet18.tv_in1k", (2, 2, 2, 2), (64, 128, 256, 256)),
    "resnet18": Backbone("timm/resnet18.tv_in1k", (2, 2, 2, 2), (64, 128, 256, 512)),
    "resnet50": Backbone("timm/resnet50.a1_in1k", (3, 4, 6, 3), (256, 512, 1024, 2048), bottleneck=True),
    # Small enough to train in seconds, for trying out a change.
    "tiny": Backbone("timm/resnet18.tv_in1k", (1, 1, 1, 1), (16, 16, 32, 32)),
}


class Block(nnx.Module):
    def __init__(
        self, inputs: int, inner: int, outputs: int, stride: int, bottleneck: bool, rngs: nnx.Rngs
    ) -> None:
        shapes = (
            [(inputs, inner, 1, 1), (inner, inner, 3, stride), (inner, outputs, 1, 1)]
            if bottleneck
            else [(inputs, inner, 3, stride), (inner, outputs, 3, 1)]
        )
        self.convs = nnx.List([Conv(*shape, rngs=rngs) for shape in shapes])
        # A block starts as the identity, which lets a network without batch norm train from scratch.
        self.convs[-1].scale[...] = jnp.zeros(outputs)
        reshapes = stride > 1 or inputs != outputs
        self.shortcut = Conv(inputs, outputs, 1, stride, rngs=rngs) if reshapes else None

    def __call__(self, x: Features) -> Features:
        y = self.convs[0](x)
        for conv in self.convs[1:]:
            y = conv(nnx.relu(y))
        return nnx.relu(y + (x if self.shortcut is None else self.shortcut(x)))


class ResNet(nnx.Module):
    def __init__(self, backbone: Backbone, rngs: nnx.Rngs) -> None:
        channels = min(64, backbone.widths[0])
        self.pools = backbone.pools
        self.stem = Conv(3, channels, 7, 2 if backbone.pools else 4, rngs=rngs)
        self.stages: nnx.List[nnx.List[Block]] = nnx.List([])
        inners = backbone.inner or [width // 4 if backbone.bottleneck else width for width in backbone.widths]
        for stage, (count, inner, width) in enumerate(zip(backbone.blocks, inners, backbone.widths)):
            first = Block(channels, inner, width, 2 if stage else 1, backbone.bottleneck, rngs)
            rest = [Block(width, inner, width, 1, backbone.bottleneck, rngs) for _ in range(count - 1)]
            self.stages.append(nnx.List([first, *rest]))
            channels = width

    def front(self, images: UInt8[Array, "batch height width 3"]) -> Features:
        x = self.stem((images - MEAN) / DEVIATION)
        return nnx.relu(nnx.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1))) if self.pools else x)

    def __call__(self, images: UInt8[Array, "batch height width 3"]) -> dict[int, Features]:
        """The features of each stage, by stride."""
        x, features = self.front(images), {}
        for stride, stage in zip((4, 8, 16, 32), self.stages):
            for block in stage:
                x = block(x)
            features[stride] = x
        return features


def load_imagenet(network: ResNet, backbone: Backbone) -> None:
    """Download the ImageNet weights and copy them in. A narrower layer takes the leading channels."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    copy_torch_weights(network, load_file(hf_hub_download(backbone.imagenet, "model.safetensors")))


def copy_torch_weights(network: ResNet, tensors: dict[str, np.ndarray]) -> None:
    def copy(conv: Conv, kernel: str, norm: str) -> None:
        *_, inputs, outputs = conv.kernel.shape
        scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
        bias = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale
        conv.kernel[...] = jnp.asarray(tensors[f"{kernel}.weight"][:outputs, :inputs].transpose(2, 3, 1, 0))
        conv.scale[...], conv.bias[...] = jax.device_put((scale[:outputs], bias[:outputs]))

    copy(network.stem, "conv1", "bn1")
    for number, stage in enumerate(network.stages, 1):
        for index, block in enumerate(stage):
            prefix = f"layer{number}.{index}"
            for depth, conv in enumerate(block.convs, 1):
                copy(conv, f"{prefix}.conv{depth}", f"{prefix}.bn{depth}")
            if block.shortcut is not None:
                copy(block.shortcut, f"{prefix}.downsample.0", f"{prefix}.downsample.1")
