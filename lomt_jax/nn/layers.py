"""Layers shared by the networks, written for speed on a CPU."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from lomt_jax import devices
from lomt_jax.nn import winograd
from lomt_jax.nn.winograd import Features

# Below this many channels, Winograd's transforms cost about what its products save.
WINOGRAD_CHANNELS = 32


class Conv(nnx.Module):
    """A convolution with a scale and a bias per channel: a batch norm with frozen statistics."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, *, rngs: nnx.Rngs) -> None:
        self.stride = stride
        fan_in = size * size * inputs
        # He's start. It is drawn flat, since a draw with four axes takes seconds to compile.
        draw = jax.random.normal(rngs.params(), (fan_in * outputs,))
        self.kernel = nnx.Param(draw.reshape(size, size, inputs, outputs) * (2 / fan_in) ** 0.5)
        self.scale: Any = nnx.Param(jnp.ones(outputs))
        self.bias = nnx.Param(jnp.zeros(outputs))

    def uses_winograd(self) -> bool:
        size, *_, inputs, outputs = self.kernel.shape
        # A kernel that is already spread has 36 rows.
        return (
            size in (3, 36)
            and self.stride == 1
            and max(inputs, outputs) >= WINOGRAD_CHANNELS
            and self.kernel.dtype == jnp.float32  # its transforms magnify rounding errors
            and not devices.has_accelerator()
        )

    def __call__(self, x: Features) -> Features:
        kernel, stride = self.kernel[...], self.stride
        if self.scale is not None:
            kernel = kernel * self.scale[...]
        x = x.astype(kernel.dtype)  # the weights set the precision
        if self.uses_winograd():
            y = winograd.convolve(x, kernel)
        elif len(kernel) == 1:
            y = x[:, ::stride, ::stride] @ kernel[0, 0]
        else:
            padding = [(len(kernel) // 2, len(kernel) // 2)] * 2
            y = jax.lax.conv_general_dilated(
                x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
        return y + self.bias[...]


def for_inference(network: nnx.Module) -> tuple[nnx.GraphDef, Any]:
    """A split copy on the devices, with all that depends on the weights alone worked out once."""
    network = nnx.clone(network)
    for _, layer in nnx.iter_graph(network):
        if isinstance(layer, Conv):
            kernel: Any = np.asarray(layer.kernel.get_value()) * np.asarray(layer.scale.get_value())
            layer.kernel = nnx.Param(winograd.spread(kernel) if layer.uses_winograd() else kernel)
            layer.scale = None
    return devices.replicate(nnx.split(network))


def depth_to_space(x: Features) -> Features:
    """Trade four channels for a 2×2 block of pixels: a learned upsampling."""
    batch, height, width, channels = x.shape
    blocks = x.reshape(batch, height, width, 2, 2, channels // 4)
    return blocks.transpose(0, 1, 3, 2, 4, 5).reshape(batch, 2 * height, 2 * width, channels // 4)


def upsample(x: Features) -> Features:
    return x.repeat(2, axis=1).repeat(2, axis=2)
