"""Load `my_file.py:name`, which is how users hand the command their own code."""

import sys
import zlib
from dataclasses import dataclass
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from lomt_jax.errors import InputError


@dataclass(frozen=True)
class _Loaded:
    module: ModuleType
    sources: dict[Path, bytes]  # of the file, and of what it imported from beside it

    def is_current(self) -> bool:
        return all(path.is_file() and path.read_bytes() == source for path, source in self.sources.items())


_loaded: dict[Path, _Loaded] = {}
_siblings: set[str] = set()  # the modules that the latest file imported from beside it


def is_reference(text: str) -> bool:
    return ".py:" in text


def is_loaded() -> bool:
    """Whether any user's file has run in this process."""
    return bool(_loaded)


def source_file(reference: str) -> Path:
    return Path(reference.rpartition(":")[0])


def load_reference(reference: str) -> Any:
    path, name = source_file(reference), reference.rpartition(":")[2]
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if (file := path.resolve()) not in _loaded or not _loaded[file].is_current():
        try:
            _loaded[file] = _run(file)
        except Exception as error:
            raise InputError(f"{path}: {type(error).__name__}: {error}") from error
    if not hasattr(_loaded[file].module, name):
        raise InputError(f"{path}: defines no {name!r}")
    return getattr(_loaded[file].module, name)


def _run(file: Path) -> _Loaded:
    """As Python runs a script, with its folder on the path. Another folder's `helpers` is not reused."""
    while _siblings:
        sys.modules.pop(_siblings.pop(), None)
    folder, before, source = str(file.parent), set(sys.modules), file.read_bytes()
    module = ModuleType(f"lomt_user_{zlib.crc32(bytes(file))}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    # Cached bytecode goes by a file's size and the second of its change, and would miss a quick edit.
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, folder)
    invalidate_caches()
    try:
        exec(compile(source, file, "exec"), vars(module))
    finally:
        # Last from now on: its functions may still import, but a `select.py` there must not shadow Python's.
        sys.path.remove(folder)
        sys.path += [] if folder in sys.path else [folder]
        sys.dont_write_bytecode = wrote_bytecode
        _siblings.update(name for name in sys.modules.keys() - before if _lies_in(name, file.parent, before))
    files = (getattr(sys.modules[name], "__file__", None) for name in _siblings)
    return _Loaded(module, {file: source} | {Path(f): Path(f).read_bytes() for f in files if f})


def _lies_in(name: str, folder: Path, earlier: set[str]) -> bool:
    top = name.partition(".")[0]
    place = getattr(sys.modules[name], "__file__", None) or next(
        iter(getattr(sys.modules[name], "__path__", [])), ""
    )
    return top not in earlier and (
        Path(place) == folder / f"{top}.py" or Path(place).is_relative_to(folder / top)
    )
