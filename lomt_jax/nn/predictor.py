"""The one way in which a trained network is run: in batches of a fixed size, on every device."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array

from lomt_jax import devices
from lomt_jax.nn.layers import for_inference
from lomt_jax.optim.compiling import structure_of


@cache
def _program(structure: Any, head: Callable[[Any], Any]) -> Callable[[list[Array], Array], Any]:
    """One for all networks of a kind. It takes bare weights, since a module is slow to flatten and hash."""
    _, tree = structure
    return lambda weights, inputs: head(nnx.merge(*tree.unflatten(weights))(inputs))


class Predictor:
    def __init__(
        self, network: nnx.Module, head: Callable[[Any], Any], values_at_once: int, on_accelerator: int
    ) -> None:
        """`head` turns the network's output into what is fetched.

        A batch holds as many inputs as have `values_at_once` numbers in all, or on an accelerator the last.
        """
        model = for_inference(network)
        self._weights, self._program = jax.tree.leaves(model), _program(structure_of(model), head)
        self._values_at_once = on_accelerator if devices.has_accelerator() else values_at_once

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[Any]:
        """Each input's output, in order. Those of one shape run together, and none affects another."""
        by_shape = defaultdict(list)
        outputs: dict[int, Any] = {}
        for index, one in enumerate(inputs):
            by_shape[one.shape].append(index)
        for shape, alike in by_shape.items():
            run = devices.row_map(self._program, max(self._values_at_once // int(np.prod(shape)), 1))
            stacked = run(self._weights, np.stack([inputs[index] for index in alike]))
            leaves, structure = jax.tree.flatten(stacked)
            outputs |= {
                index: jax.tree.unflatten(structure, map(itemgetter(row), leaves))
                for row, index in enumerate(alike)
            }
        return [outputs[index] for index in range(len(inputs))]
