"""3×3 convolution by Winograd's F(4×4, 3×3): a quarter of the multiplications, for CPUs."""

from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Features = Float[Array, "batch height width channels"]
Kernel = Float[Array, "3 3 inputs outputs"]
Spread = Float[Array, "36 inputs outputs"]
Tiles = Float[Array, "36 tiles channels"]

# G and Aᵀ for the interpolation points 0, ±1, ±2 and infinity.
_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_AT = np.array([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
_KERNEL: Any = np.kron(_G, _G).astype(np.float32)


def spread(kernel: Kernel) -> Spread:
    return (_KERNEL @ kernel.reshape(9, -1)).reshape(36, *kernel.shape[2:])


def _transform_axis(x: Array, axis: int) -> Array:
    """Bᵀ on windows of six that start every four pixels; its six rows become a new leading axis."""
    count = x.shape[axis] // 4 - 1
    blocks = x.reshape(*x.shape[:axis], count + 1, 4, *x.shape[axis + 1 :])
    a, b, c, d, e, f = (
        blocks[(*[slice(None)] * axis, slice(k // 4, k // 4 + count), k % 4)] for k in range(6)
    )
    rows = [
        4 * a - 5 * c + e,
        d + e - 4 * (b + c),
        4 * (b - c) - d + e,
        2 * (d - b) - c + e,
        2 * (b - d) - c + e,
    ]
    # The barriers keep XLA from fusing the passes, which would repeat each for every use.
    return jax.lax.optimization_barrier(jnp.stack([*rows, 4 * b - 5 * d + f]))


def _tiles(x: Features) -> Tiles:
    padded = jax.lax.optimization_barrier(jnp.pad(x, ((0, 0), (1, 3), (1, 3), (0, 0))))
    return _transform_axis(_transform_axis(padded, 2), 2).reshape(36, -1, x.shape[-1])


def _mixed(matrix: np.ndarray, parts: Array, axis: int) -> Array:
    """The matrix times the leading axis, which moves to `axis`. XLA's own product is slow for so few rows."""
    columns = matrix.T.reshape(len(parts), -1, *[1] * (parts.ndim - 1 - axis))
    terms = (jnp.expand_dims(part, axis) * column.astype(np.float32) for part, column in zip(parts, columns))
    return jax.lax.optimization_barrier(reduce(jnp.add, terms))


def _multiply(tiles: Tiles, kernel: Spread, shape: tuple[int, ...]) -> Features:
    batch, height, width, _ = shape
    products = jax.lax.optimization_barrier(tiles @ kernel).reshape(6, 6, batch, height // 4, width // 4, -1)
    return _mixed(_AT, _mixed(_AT, products, 3), 4).reshape(batch, height, width, -1)


@jax.custom_vjp
def _convolve(x: Features, kernel: Kernel) -> Features:
    return _forward(x, kernel)[0]


def _forward(x: Features, kernel: Kernel) -> tuple[Features, tuple[Tiles, Kernel]]:
    tiles = _tiles(x)
    return _multiply(tiles, spread(kernel), x.shape), (tiles, kernel)


def _backward(saved: tuple[Tiles, Kernel], gradient: Features) -> tuple[Features, Kernel]:
    # Written out, since the input's gradient is just another convolution, with the kernel flipped.
    tiles, kernel = saved
    batch, height, width, channels = gradient.shape
    blocks = gradient.reshape(batch, height // 4, 4, width // 4, 4, channels).transpose(4, 2, 0, 1, 3, 5)
    products = _mixed(_AT.T, _mixed(_AT.T, blocks, 1), 0).reshape(36, -1, channels)
    by_spread = jax.lax.optimization_barrier(tiles.transpose(0, 2, 1)) @ products
    flipped = kernel[::-1, ::-1].transpose(0, 1, 3, 2)
    return _convolve(gradient, flipped), (_KERNEL.T @ by_spread.reshape(36, -1)).reshape(kernel.shape)


_convolve.defvjp(_forward, _backward)


@jax.jit  # so that layers of one shape are traced once
def convolve(x: Features, kernel: Kernel | Spread) -> Features:
    """Stride 1 with zero padding, so that the size is kept. The kernel may be spread beforehand."""
    _, height, width, _ = x.shape
    x = jnp.pad(x, ((0, 0), (0, -height % 4), (0, -width % 4), (0, 0)))
    y = _convolve(x, kernel) if kernel.ndim == 4 else _multiply(_tiles(x), kernel, x.shape)
    return y[:, :height, :width]
