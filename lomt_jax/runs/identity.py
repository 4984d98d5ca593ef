"""Short digests of what was computed: values, files and lowered programs."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np


def digest(parts: Iterable[bytes]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part).digest())
    return total.hexdigest()[:16]


def fingerprint(tree: Any) -> str:
    """Of a pytree's names, shapes, types and values."""

    def parts() -> Iterable[bytes]:
        for path, leaf in jax.tree.leaves_with_path(tree):
            is_key = isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
            array = np.asarray(jax.random.key_data(leaf) if is_key else leaf)
            yield f"{jax.tree_util.keystr(path)} {array.dtype} {array.shape}".encode()
            yield array.tobytes()

    return digest(parts())


def contents(files: Iterable[Path | None]) -> str:
    return digest(file.read_bytes() for file in files if file)


class Program(NamedTuple):
    digest: str
    calls_python: bool  # if so, the digest does not cover what it computes


def program_of(function: Callable, *arguments: Any) -> Program:
    """Covers all the code that the function reaches and the values that it closes over, in any module."""
    traced = jax.jit(function).trace(*arguments)
    text = traced.lower().as_text()
    calls_python = "_python_cpu_callback" in text or "_python_gpu_callback" in text
    return Program(fingerprint((text.encode(), traced.jaxpr.consts)), calls_python)
