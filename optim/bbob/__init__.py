"""The BBOB suite in JAX: 24 functions on [−5, 5]ᴰ. Its last targets need double precision."""

from numbers import Integral

import jax
import numpy as np
from jaxtyping import Array, Int

from lomt_jax.errors import InputError
from lomt_jax.optim.bbob.functions import FUNCTIONS, REACH, Value
from lomt_jax.optim.bbob.instances import Instance, instance_of
from lomt_jax.optim.bounds import Box
from lomt_jax.optim.functions import Function
from lomt_jax.optim.space import Vector

NAMES = dict(enumerate(FUNCTIONS, 1))
TARGETS = tuple(np.logspace(2, -8, 51).tolist())
MAX_INSTANCE = 200_000  # beyond this, the suite's seeds overflow


def make(function: int, dimensions: int, instance: int = 1) -> Function:
    """`(cost, bounds, args)` for a function from 1 to 24. The cost is its value less the optimum's."""
    are_whole = all(isinstance(number, Integral) for number in (function, dimensions, instance))
    if not (are_whole and function in NAMES and dimensions >= 2 and 0 <= instance <= MAX_INSTANCE):
        raise InputError(
            f"BBOB has functions 1 to 24, 2 dimensions or more, and instances up to {MAX_INSTANCE:,}; "
            f"not {function!r}, {dimensions!r} and {instance!r}"
        )
    bounds = Box(np.full(dimensions, -REACH), np.full(dimensions, REACH))
    return Function(
        FUNCTIONS[NAMES[function]], bounds, instance_of(int(function), int(dimensions), int(instance))
    )


def any_function(x: Vector, args: tuple[Int[Array, ""], Instance]) -> Value:
    """The function of that number, so that a whole campaign compiles once for each method."""
    function, instance = args
    return jax.lax.switch(function - 1, list(FUNCTIONS.values()), x, instance)
