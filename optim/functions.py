"""Test functions, shifted and rotated: several moves favour an optimum at the origin or on the axes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lomt_jax.errors import choose
from lomt_jax.optim.bounds import Box
from lomt_jax.optim.space import Vector


class Placement(NamedTuple):
    optimum: Float[np.ndarray, "dimensions"]  # where the cost is 0
    rotation: Float[np.ndarray, "dimensions dimensions"]

    def local(self, x: Vector) -> Vector:
        return jnp.matmul(x - self.optimum, self.rotation, precision="highest")


def sphere(x: Vector, placement: Placement) -> Float[Array, ""]:
    return jnp.sum((x - placement.optimum) ** 2)  # a rotation would change nothing


def rosenbrock(x: Vector, placement: Placement) -> Float[Array, ""]:
    z = placement.local(x) + 1
    return jnp.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (z[:-1] - 1) ** 2)


def rastrigin(x: Vector, placement: Placement) -> Float[Array, ""]:
    z = placement.local(x)
    return jnp.sum(z**2 + 20 * jnp.sin(jnp.pi * z) ** 2)  # 10 − 10 cos 2πz, without its cancellation


def ackley(x: Vector, placement: Placement) -> Float[Array, ""]:
    z = placement.local(x)
    ripples = jnp.expm1(-2 * jnp.mean(jnp.sin(jnp.pi * z) ** 2))
    return -20 * jnp.expm1(-0.2 * jnp.sqrt(jnp.mean(z**2))) - jnp.e * ripples


def griewank(x: Vector, placement: Placement) -> Float[Array, ""]:
    z = placement.local(x)
    return jnp.sum(z**2) / 4000 + (1 - jnp.prod(jnp.cos(z / jnp.sqrt(jnp.arange(1, len(z) + 1)))))


# Each with the half-width of its usual domain.
FUNCTIONS: dict[str, tuple[Callable, float]] = {
    "sphere": (sphere, 5.12),
    "rosenbrock": (rosenbrock, 2.048),
    "rastrigin": (rastrigin, 5.12),
    "ackley": (ackley, 32.768),
    "griewank": (griewank, 600.0),
}


class Function(NamedTuple):
    cost: Callable[[Vector, Any], Float[Array, ""]]
    bounds: Box
    args: Any


def make(name: str, dimensions: int, seed: int = 0) -> Function:
    cost, reach = choose("function", name, FUNCTIONS)
    rng = np.random.default_rng(seed)
    q, r = np.linalg.qr(rng.normal(size=(dimensions, dimensions)))
    placement = Placement(rng.uniform(-0.6 * reach, 0.6 * reach, dimensions), q * np.sign(np.diag(r)))
    return Function(cost, Box(np.full(dimensions, -reach), np.full(dimensions, reach)), placement)
