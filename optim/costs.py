"""A user's cost as a function of one flat row, whether JAX can trace it or only Python can run it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt8

from lomt_jax.errors import InputError
from lomt_jax.optim.space import Vector

FlatCost = Callable[[Vector, PRNGKeyArray, Bool[Array, ""]], Float[Array, ""]]


def flat_cost(cost: Callable, unflatten: Callable, args: Any) -> FlatCost:
    """The cost may ask by name for a `key`, and for whether its row is `counted`."""
    try:
        parameters = dict(inspect.signature(cost).parameters)
    except ValueError:  # a compiled function has no signature
        parameters = {}
    wanted = {name for name, p in parameters.items() if p.default is p.empty or name == "counted"}

    def flat(x: Vector, key: PRNGKeyArray, counted: Bool[Array, ""]) -> Float[Array, ""]:
        extras = {name: value for name, value in (("key", key), ("counted", counted)) if name in wanted}
        try:
            value = cost(unflatten(x), *(() if args is None else (args,)), **extras)
        except (TypeError, ValueError) as error:
            cause = f"{type(error).__name__}: {error} {error.__cause__!r}"
            if isinstance(error, InputError) or not ("Tracer" in cause or "Concretization" in cause):
                raise
            raise InputError(
                f"JAX cannot trace the cost ({type(error).__name__}); write it with jax.numpy, "
                "or wrap it in optim.on_host to run it as it is"
            ) from error
        if not isinstance(value, jax.Array | np.ndarray | np.number | int | float) or jnp.shape(value):
            raise InputError(
                f"the cost must return one scalar per candidate, not {jax.tree.map(jnp.shape, value)}"
            )
        return jnp.asarray(value, jnp.result_type(value, 1.0))

    return jax.jit(flat, inline=True)  # so that it is traced once, however often a step evaluates


def _as_bytes(leaf: Any) -> UInt8[Array, "bytes"]:
    leaf = jnp.asarray(leaf)
    return (
        leaf.astype(jnp.uint8) if leaf.dtype == bool else jax.lax.bitcast_convert_type(leaf, jnp.uint8)
    ).ravel()


@dataclass(frozen=True, eq=False)
class OnHost:
    """Made by `on_host`."""

    function: Callable[..., float]

    def __call__(self, x: Any, *args: Any, counted: Any = True) -> Float[Array, ""]:
        leaves, structure = jax.tree.flatten(jax.tree.map(jnp.asarray, (x, *args)))
        dtype, kinds = jnp.promote_types(leaves[0].dtype, jnp.float32), [(a.dtype, a.shape) for a in leaves]

        def one(*rows: np.ndarray) -> float:
            arrays = [row.copy().view(dtype).reshape(shape)[()] for row, (dtype, shape) in zip(rows, kinds)]
            return float(self.function(*jax.tree.unflatten(structure, arrays)))

        def batch(*given: Any) -> np.ndarray:
            counted, *parts = map(np.asarray, given)
            shape = np.broadcast_shapes(counted.shape, *(part.shape[:-1] for part in parts))
            parts, values = (
                [np.broadcast_to(p, (*shape, p.shape[-1])) for p in parts],
                np.zeros((*shape, 1), dtype),
            )
            for index in map(tuple, np.argwhere(np.broadcast_to(counted, shape))):
                values[index] = one(*(part[index] for part in parts))
            return values.view(np.uint8)

        # Bytes cross both ways, since a callback's thread would round doubles to single precision.
        result = jax.ShapeDtypeStruct((dtype.itemsize,), jnp.uint8)
        call = jax.custom_jvp(
            lambda counted, *leaves: jax.lax.bitcast_convert_type(
                jax.pure_callback(batch, result, counted, *map(_as_bytes, leaves), vmap_method="expand_dims"),
                dtype,
            )
        )
        call.defjvp(_no_gradient)
        return call(counted, *leaves)


def _no_gradient(*_: Any) -> Any:
    raise InputError("a cost that runs on the host has no gradient; use a method that needs none")


def on_host(function: Callable[..., float]) -> OnHost:
    """A cost from any Python function. It gets one candidate as NumPy values, and `args` if there are any."""
    return OnHost(function)
