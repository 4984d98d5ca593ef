"""3×3 convolution by Winograd's F(4×4, 3×3): a quarter of the multiplications, for CPUs."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Features = Float[Array, "batch height width channels"]
Kernel = Float[Array, "3 3 inputs outputs"]
Tiles = Float[Array, "36 tiles channels"]


def _on_both_axes(rows: list[list[float]]) -> Float[np.ndarray, "after before"]:
    return np.kron(rows, rows).astype(np.float32)


# Bᵀ, G and Aᵀ for the interpolation points 0, ±1, ±2 and infinity.
_INPUT = _on_both_axes(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = _on_both_axes(
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ]
)
_OUTPUT = _on_both_axes([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])


def _tiles(x: Features) -> Tiles:
    batch, height, width, channels = x.shape
    # Without the barrier XLA fuses the padding into the gather, which then copies one number at a time.
    padded = jax.lax.optimization_barrier(jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))))
    i, j, image, row, column = np.ogrid[:6, :6, :batch, 0:height:4, 0:width:4]
    pixel = (image * (height + 2) + row + i) * (width + 2) + column + j
    tiles = padded.reshape(-1, channels).at[pixel.ravel()].get(mode="promise_in_bounds")
    return (_INPUT @ tiles.reshape(36, -1)).reshape(36, -1, channels)


def _multiply(tiles: Tiles, kernel: Kernel, shape: tuple[int, ...]) -> Features:
    batch, height, width, _ = shape
    spread = (_KERNEL @ kernel.reshape(9, -1)).reshape(36, *kernel.shape[2:])
    blocks = (_OUTPUT @ (tiles @ spread).reshape(36, -1)).reshape(4, 4, batch, height // 4, width // 4, -1)
    return blocks.transpose(2, 3, 0, 4, 1, 5).reshape(batch, height, width, -1)


@jax.custom_vjp
def _convolve(x: Features, kernel: Kernel) -> Features:
    return _forward(x, kernel)[0]


def _forward(x: Features, kernel: Kernel) -> tuple[Features, tuple[Tiles, Kernel]]:
    tiles = _tiles(x)
    return _multiply(tiles, kernel, x.shape), (tiles, kernel)


def _backward(saved: tuple[Tiles, Kernel], gradient: Features) -> tuple[Features, Kernel]:
    # Written out because differentiating the gather gives a scatter, which is slow on a CPU.
    tiles, kernel = saved
    batch, height, width, channels = gradient.shape
    blocks = gradient.reshape(batch, height // 4, 4, width // 4, 4, channels).transpose(2, 4, 0, 1, 3, 5)
    products = (_OUTPUT.T @ blocks.reshape(16, -1)).reshape(36, -1, channels)
    spread = jax.lax.optimization_barrier(tiles.transpose(0, 2, 1)) @ products
    flipped = kernel[::-1, ::-1].transpose(0, 1, 3, 2)
    return _convolve(gradient, flipped), (_KERNEL.T @ spread.reshape(36, -1)).reshape(kernel.shape)


_convolve.defvjp(_forward, _backward)


def convolve(x: Features, kernel: Kernel) -> Features:
    """Stride 1 with zero padding, so that the size is kept."""
    _, height, width, _ = x.shape
    whole_tiles = jnp.pad(x, ((0, 0), (0, -height % 4), (0, -width % 4), (0, 0)))
    return _convolve(whole_tiles, kernel)[:, :height, :width]
