"""Layers shared by the networks, written for speed on a CPU."""

import jax
import jax.numpy as jnp
from flax import nnx

from lomt_jax import winograd
from lomt_jax.winograd import Features

# Below this many channels, Winograd's transforms cost more than its products save.
WINOGRAD_CHANNELS = 96


class Conv(nnx.Module):
    """A convolution with a scale and a bias per channel: a batch norm with frozen statistics."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, *, rngs: nnx.Rngs) -> None:
        self.stride = stride
        self.kernel = nnx.Param(nnx.initializers.he_normal()(rngs.params(), (size, size, inputs, outputs)))
        self.scale = nnx.Param(jnp.ones(outputs))
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Features) -> Features:
        kernel, stride = self.kernel[...] * self.scale[...], self.stride
        size, _, inputs, _ = kernel.shape
        if size == 1:
            y = x[:, ::stride, ::stride] @ kernel[0, 0]
        elif (size, stride) == (3, 1) and inputs >= WINOGRAD_CHANNELS and jax.default_backend() == "cpu":
            y = winograd.convolve(x, kernel)
        else:
            padding = [(size // 2, size // 2)] * 2
            y = jax.lax.conv_general_dilated(
                x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
        return y + self.bias[...]


def depth_to_space(x: Features) -> Features:
    """Trade four channels for a 2×2 block of pixels: a learned upsampling."""
    batch, height, width, channels = x.shape
    blocks = x.reshape(batch, height, width, 2, 2, channels // 4)
    return blocks.transpose(0, 1, 3, 2, 4, 5).reshape(batch, 2 * height, 2 * width, channels // 4)


def upsample(x: Features) -> Features:
    return x.repeat(2, axis=1).repeat(2, axis=2)
