"""What an instance number fixes, through the suite's own generator (Hansen, Finck, Ros and Auger, 2009)."""

from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

MODULUS, MULTIPLIER = 2**31 - 1, 16_807  # Park and Miller's generator
SHUFFLED, WARM_UP = 32, 8
SECOND_SEED = 1_000_000
PEAKS = {21: 101, 22: 21}
SAME_SEED_AS = {4: 3, 18: 17}

Matrix = Float[np.ndarray, "dimensions dimensions"]
Numbers = Float[np.ndarray, "count"]


class Instance(NamedTuple):
    """Of one shape for all functions, so that one compiled program can serve them all."""

    optimum: Float[np.ndarray, "dimensions"]
    first: Matrix  # the rotation R
    second: Matrix  # Q
    peaks: Float[np.ndarray, "101 dimensions"]  # Gallagher's: turned centres, and the scale along each axis
    sharpness: Float[np.ndarray, "101 dimensions"]


def _uniform(count: int, seed: int) -> Numbers:
    state, table = max(abs(seed), 1), []
    for _ in range(WARM_UP + SHUFFLED):
        table.append(state := state * MULTIPLIER % MODULUS)
    table = table[: WARM_UP - 1 : -1]
    last, drawn = table[0], []
    for _ in range(count):
        place, state = last // (MODULUS // SHUFFLED + 2), state * MULTIPLIER % MODULUS
        last, table[place] = table[place], state
        drawn.append(last / MODULUS)
    return np.array(drawn)


def _normal(count: int, seed: int) -> Numbers:
    radii, angles = _uniform(2 * count, seed).reshape(2, count)
    return np.sqrt(-2 * np.log(radii)) * np.cos(2 * np.pi * angles)


def _rotation(dimensions: int, seed: int) -> Matrix:
    """Gram and Schmidt's, on the columns."""
    q, r = np.linalg.qr(_normal(dimensions**2, seed).reshape(dimensions, dimensions).T)
    return q * np.sign(np.diag(r))


def _peaks(function: int, dimensions: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    count, (reach, highest) = PEAKS[function], (5.0, 1000**0.5) if function == 21 else (4.9, 1000.0)
    conditions = np.r_[highest, 1000 ** (_uniform(count - 1, seed).argsort() / (count - 2))]
    orders = np.array([_uniform(dimensions, seed + 1000 * peak).argsort() for peak in range(count)])
    centres = reach * (2 * _uniform(count * dimensions, seed).reshape(count, dimensions) - 1)
    centres[0] *= 0.8
    return centres, conditions[:, None] ** (orders / (dimensions - 1) - 0.5)


@cache
def instance_of(function: int, dimensions: int, number: int) -> Instance:
    seed = SAME_SEED_AS.get(function, function) + 10_000 * number
    first, second = _rotation(dimensions, seed + SECOND_SEED), _rotation(dimensions, seed)
    shares = _uniform(dimensions, seed + SECOND_SEED * (function == 12))
    optimum = 8 * np.floor(1e4 * shares) / 1e4 - 4
    optimum[optimum == 0] = -1e-5
    peaks, sharpness = np.zeros((2, max(PEAKS.values()), dimensions))
    if function == 4:
        optimum[::2] = np.abs(optimum[::2])
    elif function == 5:
        optimum = 5 * np.sign(optimum)
    elif function == 8:
        optimum *= 0.75
    elif function in (9, 19):
        optimum = second.sum(0) / 2 / max(1, dimensions**0.5 / 8)
    elif function == 20:
        optimum = np.where(shares < 0.5, -1, 1) * 4.2096874637 / 2
    elif function == 24:
        optimum = np.sign(_normal(dimensions, seed)) * 1.25
    elif function in PEAKS:
        centres, scales = _peaks(function, dimensions, seed)
        optimum, peaks[: len(centres)], sharpness[: len(centres)] = centres[0], centres @ second.T, scales
    return Instance(optimum, first, second, peaks, sharpness)
