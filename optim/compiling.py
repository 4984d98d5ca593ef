"""Keep `jit` from taking one class's program for another's.

JAX finds the tree structures of two dataclasses with like fields equal, and 1 equals 1.0 in any
static value. On a hash collision, `jit` would then run the program that it made for the other one.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, cast

import jax


def _types_in(value: Any) -> Any:
    if (kind := type(value)) is jax.tree_util.PyTreeDef:
        node = value.node_data()
        return node and (node[0], _types_in(node[1]), *map(_types_in, value.children()))
    if issubclass(kind, (tuple, list)):
        return kind, *map(_types_in, value)
    if fields := getattr(kind, "__dataclass_fields__", None):
        return kind, *(_types_in(getattr(value, name, None)) for name in fields)
    return kind


def structure_of(tree: Any) -> Hashable:
    """Equal only for trees that can share a compiled program, as far as their structure goes."""
    structure = jax.tree.structure(tree)
    return _types_in(structure), structure


@jax.tree_util.register_pytree_node_class
class Exact:
    """A pytree whose structure includes every class in `tree`, and the values in `static`."""

    def __init__(self, tree: Any, static: Hashable = None) -> None:
        self.tree, self.static = tree, static

    def tree_flatten(self) -> tuple[list, Hashable]:
        leaves, structure = jax.tree.flatten(self.tree)
        return leaves, (_types_in((structure, self.static)), structure, self.static)

    @classmethod
    def tree_unflatten(cls, key: tuple, leaves: list) -> Exact:
        return cls(key[1].unflatten(leaves), key[2])


def exact_jit[Function: Callable](function: Function) -> Function:
    """`jit` that tells all classes apart. Positional arguments are traced, and keywords are static."""

    @jax.jit
    @wraps(function, assigned=("__name__",))
    def compiled(call: Exact) -> Any:
        return function(*call.tree, **dict(cast(tuple, call.static)))

    @wraps(function)
    def call(*traced: Any, **static: Hashable) -> Any:
        return compiled(Exact(traced, tuple(sorted(static.items()))))

    call.lower = lambda *traced: compiled.lower(Exact(traced, ()))  # type: ignore[attr-defined]
    return cast(Function, call)
