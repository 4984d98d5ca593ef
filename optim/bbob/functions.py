"""The 24 noiseless functions, each less its value at the optimum."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lomt_jax.optim.bbob.instances import Instance
from lomt_jax.optim.space import Vector

Value = Float[Array, ""]
REACH = 5.0


def _ramp(x: Vector) -> Vector:
    return jnp.asarray(np.linspace(0, 1, len(x)), x.dtype)


def _powers(base: float, x: Vector) -> Vector:
    """From 1 for the first coordinate to `base` for the last."""
    return jnp.asarray(base ** np.linspace(0, 1, len(x)), x.dtype)


def _stretched(condition: float, x: Vector) -> Vector:
    """Λ"""
    return _powers(condition**0.5, x) * x


def _turned(rotation: np.ndarray, x: Vector) -> Vector:
    return jnp.matmul(rotation, x, precision="highest")


def _power(x: Array, exponent: Array | float) -> Array:
    """Of a positive x, and 0 for any other, with a finite gradient there."""
    return jnp.where(x > 0, jnp.exp(exponent * jnp.log(jnp.where(x > 0, x, 1))), 0)


def _oscillating(x: Array) -> Array:
    """T_osz"""
    log = jnp.log(jnp.where(x == 0, 1, jnp.abs(x)))
    return x * jnp.exp(
        0.049 * (jnp.sin(jnp.where(x > 0, 10, 5.5) * log) + jnp.sin(jnp.where(x > 0, 7.9, 3.1) * log))
    )


def _asymmetric(beta: float, x: Vector) -> Vector:
    """T_asy"""
    return jnp.where(x > 0, _power(x, 1 + beta * _ramp(x) * jnp.sqrt(jnp.where(x > 0, x, 1))), x)


def _penalty(x: Vector) -> Value:
    return jnp.sum(jnp.maximum(jnp.abs(x) - REACH, 0) ** 2)


def _ripples(z: Vector) -> Value:
    return 20 * jnp.sum(jnp.sin(jnp.pi * z) ** 2)  # 10 (D − Σ cos 2πz), without its cancellation


def _rastrigin(z: Vector) -> Value:
    return _ripples(z) + jnp.sum(z**2)


def _valleys(offset: Vector) -> Vector:
    z = max(1, len(offset) ** 0.5 / 8) * offset + 1
    return 100 * (z[:-1] ** 2 - z[1:]) ** 2 + (z[:-1] - 1) ** 2


def _rotated(x: Vector, at: Instance) -> Vector:
    return _turned(at.first, x - at.optimum)


def _twice_rotated(condition: float, z: Vector, at: Instance) -> Vector:
    return _turned(at.first, _stretched(condition, _turned(at.second, z)))


def sphere(x: Vector, at: Instance) -> Value:
    return jnp.sum((x - at.optimum) ** 2)


def ellipsoid(x: Vector, at: Instance) -> Value:
    return jnp.sum(_powers(1e6, x) * _oscillating(x - at.optimum) ** 2)


def rastrigin(x: Vector, at: Instance) -> Value:
    return _rastrigin(_stretched(10, _asymmetric(0.2, _oscillating(x - at.optimum))))


def bueche_rastrigin(x: Vector, at: Instance) -> Value:
    z = _stretched(10, _oscillating(x - at.optimum))
    return _rastrigin(jnp.where((z > 0) & (np.arange(len(x)) % 2 == 0), 10 * z, z)) + 100 * _penalty(x)


def linear_slope(x: Vector, at: Instance) -> Value:
    return jnp.sum(_powers(10, x) * jnp.maximum(REACH - jnp.sign(at.optimum) * x, 0))


def attractive_sector(x: Vector, at: Instance) -> Value:
    z = _twice_rotated(10, x - at.optimum, at)
    return _power(_oscillating(jnp.sum(jnp.where(z * at.optimum > 0, 100 * z, z) ** 2)), 0.9)


def step_ellipsoid(x: Vector, at: Instance) -> Value:
    z = _stretched(10, _turned(at.second, x - at.optimum))
    steps = _turned(at.first, jnp.where(jnp.abs(z) > 0.5, jnp.floor(0.5 + z), jnp.floor(0.5 + 10 * z) / 10))
    return 0.1 * jnp.maximum(jnp.abs(z[0]) / 1e4, jnp.sum(_powers(100, x) * steps**2)) + _penalty(x)


def rosenbrock(x: Vector, at: Instance) -> Value:
    return _valleys(x - at.optimum).sum()


def rotated_rosenbrock(x: Vector, at: Instance) -> Value:
    return _valleys(_turned(at.second, x - at.optimum)).sum()


def rotated_ellipsoid(x: Vector, at: Instance) -> Value:
    return jnp.sum(_powers(1e6, x) * _oscillating(_rotated(x, at)) ** 2)


def discus(x: Vector, at: Instance) -> Value:
    squares = _oscillating(_rotated(x, at)) ** 2
    return 1e6 * squares[0] + squares[1:].sum()


def bent_cigar(x: Vector, at: Instance) -> Value:
    squares = _turned(at.first, _asymmetric(0.5, _rotated(x, at))) ** 2
    return squares[0] + 1e6 * squares[1:].sum()


def sharp_ridge(x: Vector, at: Instance) -> Value:
    squares = _twice_rotated(10, x - at.optimum, at) ** 2
    along = -(-len(x) // 40)  # past 40 dimensions, the ridge has more than one
    return squares[:along].sum() / along + 100 * _power(squares[along:].sum() / along, 0.5)


def different_powers(x: Vector, at: Instance) -> Value:
    return _power(_power(jnp.abs(_rotated(x, at)), 2 + 4 * _ramp(x)).sum(), 0.5)


def rotated_rastrigin(x: Vector, at: Instance) -> Value:
    return _rastrigin(_twice_rotated(10, _asymmetric(0.2, _oscillating(_rotated(x, at))), at))


def weierstrass(x: Vector, at: Instance) -> Value:
    z, terms = _twice_rotated(0.01, _oscillating(_rotated(x, at)), at), 12
    # Each term is cos 2π 3^k (z + ½) less its least value, −1.
    waves = sum(0.5**k * 2 * jnp.sin(jnp.pi * (3**k * z - jnp.round(3**k * z))) ** 2 for k in range(terms))
    return 10 * jnp.mean(waves) ** 3 + 10 / len(x) * _penalty(x)


def schaffers(condition: float, x: Vector, at: Instance) -> Value:
    z = _stretched(condition, _turned(at.second, _asymmetric(0.5, _rotated(x, at))))
    squares = z[:-1] ** 2 + z[1:] ** 2
    return jnp.mean(
        _power(squares, 0.25) * (1 + jnp.sin(50 * _power(squares, 0.1)) ** 2)
    ) ** 2 + 10 * _penalty(x)


def griewank_rosenbrock(x: Vector, at: Instance) -> Value:
    valleys = _valleys(_turned(at.second, x - at.optimum))
    return 10 * jnp.mean(valleys / 4000 + 2 * jnp.sin(valleys / 2) ** 2)


def schwefel(x: Vector, at: Instance) -> Value:
    best = 2 * jnp.abs(at.optimum)
    offset = 2 * jnp.sign(at.optimum) * x - best
    z = _stretched(10, offset + 0.25 * jnp.pad(offset[:-1], (1, 0))) + best
    return 4.189828872724339 - jnp.mean(z * jnp.sin(10 * _power(jnp.abs(z), 0.5))) + 100 * _penalty(z)


def gallagher(count: int, x: Vector, at: Instance) -> Value:
    heights = jnp.asarray(np.r_[10, np.linspace(1.1, 9.1, count - 1)], x.dtype)
    distances = jnp.sum(at.sharpness[:count] * (_turned(at.second, x) - at.peaks[:count]) ** 2, 1)
    return _oscillating(10 - jnp.max(heights * jnp.exp(-distances / (2 * len(x))))) ** 2 + _penalty(x)


def katsuura(x: Vector, at: Instance) -> Value:
    z, n = _twice_rotated(100, x - at.optimum, at), len(x)
    teeth = sum(jnp.abs(2.0**k * z - jnp.round(2.0**k * z)) / 2.0**k for k in range(1, 33))
    growth = jnp.sum(jnp.log1p(jnp.arange(1, n + 1, dtype=x.dtype) * teeth))
    return 10 / n**2 * jnp.expm1(10 / n**1.2 * growth) + _penalty(x)


def lunacek(x: Vector, at: Instance) -> Value:
    n, near = len(x), 2.5
    flatness = 1 - 1 / (2 * (n + 20) ** 0.5 - 8.2)
    far, z = -(((near**2 - 1) / flatness) ** 0.5), 2 * jnp.sign(at.optimum) * x
    funnels = jnp.minimum(jnp.sum((z - near) ** 2), n + flatness * jnp.sum((z - far) ** 2))
    return funnels + _ripples(_twice_rotated(100, z - near, at)) + 1e4 * _penalty(x)


FUNCTIONS: dict[str, Callable[[Vector, Instance], Value]] = {
    "Sphere": sphere,
    "Ellipsoid": ellipsoid,
    "Rastrigin": rastrigin,
    "Büche-Rastrigin": bueche_rastrigin,
    "Linear slope": linear_slope,
    "Attractive sector": attractive_sector,
    "Step ellipsoid": step_ellipsoid,
    "Rosenbrock": rosenbrock,
    "Rotated Rosenbrock": rotated_rosenbrock,
    "Rotated ellipsoid": rotated_ellipsoid,
    "Discus": discus,
    "Bent cigar": bent_cigar,
    "Sharp ridge": sharp_ridge,
    "Different powers": different_powers,
    "Rotated Rastrigin": rotated_rastrigin,
    "Weierstrass": weierstrass,
    "Schaffers 10": partial(schaffers, 10),
    "Schaffers 1000": partial(schaffers, 1000),
    "Griewank-Rosenbrock": griewank_rosenbrock,
    "Schwefel": schwefel,
    "Gallagher 101": partial(gallagher, 101),
    "Gallagher 21": partial(gallagher, 21),
    "Katsuura": katsuura,
    "Lunacek": lunacek,
}
