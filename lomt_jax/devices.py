"""Spread work over every device of every process, with JAX's own sharding."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import islice
from operator import itemgetter
from threading import Lock
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lomt_jax import traces
from lomt_jax.optim.compiling import exact_jit

# Set to 1, this makes a CPU take an accelerator's branches, so that they can be tested without one.
AS_ACCELERATOR = "LOMT_AS_ACCELERATOR"


def has_accelerator() -> bool:
    return jax.default_backend() != "cpu" or os.environ.get(AS_ACCELERATOR) == "1"


def is_lone_cpu() -> bool:
    return jax.device_count() == 1 and not has_accelerator()


def host_threads() -> int:
    """For preparing input. On a CPU, more than two would only take cores from the network."""
    return min(os.process_cpu_count() or 2, 16) if has_accelerator() else 2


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


def shared(tree: Any) -> Any:
    """`replicate` for small values in one call. A lone device fetches them faster by itself."""
    return replicate(tree) if jax.device_count() > 1 else tree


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
        self._first_calls: dict[tuple, Lock] = defaultdict(Lock)  # by shapes
        self._called: set[tuple] = set()
        layout = PartitionSpec("batch")
        self._kept = traces.Kept(function)
        self.function = exact_jit(
            jax.shard_map(
                function, mesh=_mesh(), in_specs=(PartitionSpec(), layout), out_specs=layout, check_vma=False
            )
        )

    def compile(self, shared: Any, rows: Any) -> None:
        """Ahead of the first call, so that a timing can leave it out."""
        first = self._filled(jax.tree.map(itemgetter(slice(1)), rows))
        self.function.lower(shared, first).compile()  # type: ignore[attr-defined]

    def __call__(self, shared: Any, rows: Any) -> Any:
        """`shared` comes from `replicate`. The result is on the host."""
        parts = (slice(first, first + self.size) for first in range(0, _length(rows), self.size))
        return self._run(shared, (jax.tree.map(itemgetter(part), rows) for part in parts))

    def stream(self, shared: Any, rows: Iterable[Any]) -> Any:
        """The same for single rows, which the host makes while the devices are busy. None without rows."""
        remaining = iter(rows)
        return self._run(shared, map(stack, iter(lambda: list(islice(remaining, self.size)), [])))

    def _filled(self, chunk: Any) -> Any:
        """Padded with its last row."""
        rows = jax.tree.map(itemgetter(np.minimum(np.arange(self.size), _length(chunk) - 1)), chunk)
        return split(rows) if jax.device_count() > 1 else rows

    def _call(self, shared: Any, rows: Any) -> Any:
        """Threads that bring a new shape together would each compile it."""
        function = self._kept if traces.are_kept() else self.function
        if (shapes := tuple(leaf.shape for leaf in jax.tree.leaves(rows))) not in self._called:
            with self._first_calls[shapes]:
                result = function(shared, rows)
            self._called.add(shapes)
            return result
        return function(shared, rows)

    def _run(self, shared: Any, chunks: Iterable[Any]) -> Any:
        results: list[Any] = []
        count = 0
        for chunk in chunks:
            count += _length(chunk)
            results.append(self._call(shared, self._filled(chunk)))
            if len(results) > 2:  # two in flight keep the device busy while the host prepares the next
                results[-3] = to_local(results[-3])
        results[-2:] = map(to_local, results[-2:])
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results) if results else None


@cache
def row_map(function: Callable[[Any, Any], Any], per_device: int) -> RowMap:
    return RowMap(function, per_device)


def stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *rows: np.stack(rows), *trees)
