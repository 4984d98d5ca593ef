"""Traced programs on disk. JAX's own cache saves the compiling, but tracing is a third of a short command."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle
import flax
import jax
import optax

import lomt_jax
from lomt_jax import optim
from lomt_jax.optim.compiling import structure_of
from lomt_jax.runs import user_code
from lomt_jax.runs.files import write_whole
from lomt_jax.runs.identity import contents, digest

_folders: list[Path] = []


@contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """Only for a command: a program could patch our code, and no key would show it."""
    _folders.append(folder)
    try:
        yield
    finally:
        _folders.pop()


def are_kept() -> bool:
    return bool(_folders) and jax.device_count() == 1 and not user_code.is_loaded()


@cache
def _code() -> bytes:
    """All else that decides what a function is traced into."""
    sources = {file for package in (lomt_jax, optim) for file in Path(package.__path__[0]).rglob("*.py")}
    versions = [module.__version__ for module in (jax, flax, optax)]
    settings = sorted(item for item in os.environ.items() if item[0].startswith(("JAX_", "LOMT_")))
    return repr((contents(sorted(sources)), versions, settings, jax.default_backend())).encode()


class Kept:
    """As `jit`, for a function that returns arrays or tuples of them."""

    def __init__(self, function: Callable) -> None:
        self._function = function
        self._programs: dict[Hashable, Callable] = {}

    def __call__(self, *arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        types = [jax.typeof(leaf) for leaf in leaves]
        described = repr([(t.shape, t.dtype.name, t.weak_type) for t in types])
        if (kind := (structure_of(arguments), described)) not in self._programs:
            # A pickle names each class and function, and holds all their settings. It is never loaded.
            key = digest([_code(), cloudpickle.dumps((self._function, structure)), described.encode()])
            program = self._traced(_folders[-1] / key, structure, leaves)
            self._programs[kind] = jax.jit(program.call)
        return self._programs[kind](*leaves)

    def _traced(self, file: Path, structure: Any, leaves: list) -> jax.export.Exported:
        with suppress(Exception):  # absent, or damaged in any way
            return jax.export.deserialize(bytearray(file.read_bytes()))
        flat = jax.jit(lambda *leaves: self._function(*structure.unflatten(leaves)))
        stored = jax.export.export(flat)(*leaves).serialize()
        with suppress(OSError):  # a cache that cannot be written only costs time
            file.parent.mkdir(parents=True, exist_ok=True)
            write_whole(file, bytes(stored))
        return jax.export.deserialize(stored)
