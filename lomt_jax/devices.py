"""Spread work over every device of every process, with JAX's own sharding."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import islice
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), ("batch",))


def _place(tree: Any, layout: PartitionSpec) -> Any:
    sharding = NamedSharding(_mesh(), layout)

    def place(leaf: Any) -> jax.Array:
        array = np.array(leaf)
        return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

    return jax.tree.map(place, tree)


def replicate(tree: Any) -> Any:
    """A copy on every device. Every process passes the same values."""
    return _place(tree, PartitionSpec())


def split(tree: Any) -> Any:
    """Deal the leading axis out to the devices, whose number must divide it."""
    return _place(tree, PartitionSpec("batch"))


def to_local(tree: Any) -> Any:
    """Replicated or split arrays, whole, in this process's memory."""
    return (
        multihost_utils.process_allgather(tree, tiled=True)
        if jax.process_count() > 1
        else jax.device_get(tree)
    )


def on_any_process(flags: bool | np.ndarray) -> np.ndarray:
    """The same answer on every process, for a decision that they must take together."""
    flags = np.asarray(flags)
    return multihost_utils.process_allgather(flags).any(0) if jax.process_count() > 1 else flags


def _length(rows: Any) -> int:
    return len(jax.tree.leaves(rows)[0])


class RowMap:
    """Runs `function(shared, rows)` on any number of rows, a fixed number at a time on each device.

    The fixed number bounds memory, compiles once, and keeps a row's result independent of the others.
    """

    def __init__(self, function: Callable[[Any, Any], Any], per_device: int) -> None:
        self.size = per_device * jax.device_count()
        layout = PartitionSpec("batch")
        self.function = jax.jit(
            jax.shard_map(
                function, mesh=_mesh(), in_specs=(PartitionSpec(), layout), out_specs=layout, check_vma=False
            )
        )

    def compile(self, shared: Any, rows: Any) -> None:
        """Ahead of the first call, so that a timing can leave it out."""
        self.function.lower(shared, split(jax.tree.map(itemgetter(np.zeros(self.size, int)), rows))).compile()

    def __call__(self, shared: Any, rows: Any) -> Any:
        """`shared` comes from `replicate`. The result is on the host."""
        parts = (slice(first, first + self.size) for first in range(0, _length(rows), self.size))
        return self._run(shared, (jax.tree.map(itemgetter(part), rows) for part in parts))

    def stream(self, shared: Any, rows: Iterable[Any]) -> Any:
        """The same for single rows, which the host makes while the devices are busy. None without rows."""
        remaining = iter(rows)
        return self._run(shared, map(stack, iter(lambda: list(islice(remaining, self.size)), [])))

    def _run(self, shared: Any, chunks: Iterable[Any]) -> Any:
        results: list[Any] = []
        count = 0
        for chunk in chunks:
            count += _length(chunk)
            padded = np.minimum(np.arange(self.size), _length(chunk) - 1)  # with the last row
            results.append(self.function(shared, split(jax.tree.map(itemgetter(padded), chunk))))
            if len(results) > 2:  # two in flight keep the device busy while the host prepares the next
                results[-3] = to_local(results[-3])
        results[-2:] = map(to_local, results[-2:])
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results) if results else None


@cache
def row_map(function: Callable[[Any, Any], Any], per_device: int) -> RowMap:
    return RowMap(function, per_device)


def stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *rows: np.stack(rows), *trees)
