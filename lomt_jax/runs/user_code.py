"""Load `my_file.py:name`, which is how users hand the command their own optimizer or problem."""

import importlib.util
import sys
import zlib
from pathlib import Path
from typing import Any

from lomt_jax.errors import InputError


def is_reference(text: str) -> bool:
    return ".py:" in text


def source_file(reference: str) -> Path:
    return Path(reference.rpartition(":")[0])


def load_reference(reference: str) -> Any:
    path, name = source_file(reference), reference.rpartition(":")[2]
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    module_name = f"lomt_user_{zlib.crc32(bytes(path.resolve()) + path.read_bytes())}"
    if module_name not in sys.modules:
        spec = importlib.util.spec_from_file_location(module_name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[module_name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[module_name])
        except Exception as error:
            del sys.modules[module_name]
            raise InputError(f"{path}: {type(error).__name__}: {error}") from error
    if not hasattr(sys.modules[module_name], name):
        raise InputError(f"{path}: defines no {name!r}")
    return getattr(sys.modules[module_name], name)
