"""An output folder that belongs to one run, which can be resumed but never overwritten by another."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import jax
from filelock import FileLock, Timeout

from lomt_jax.errors import InputError
from lomt_jax.runs.console import messages
from lomt_jax.runs.files import write_whole

FORMAT_VERSION = 2
RECORD = "run.json"


class Record(NamedTuple):
    version: int
    settings: dict[str, Any]


def record_of(folder: Path) -> Record | None:
    if not (file := folder / RECORD).exists():
        return None
    try:
        stored = json.loads(file.read_bytes())
        record = Record(int(stored["version"]), dict(stored["settings"]))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file}: is damaged, or not a lomt_jax run") from error
    if record.version > FORMAT_VERSION:
        raise InputError(f"{file}: run format {record.version} needs a newer lomt_jax")
    return record


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold an empty folder, or one with a run. The system frees the lock if the process is killed."""
    names = [path.name for path in folder.glob("[!.]*")]  # one look, since a sibling process may be writing
    if names and RECORD not in names:
        raise InputError(f"{folder}: is not empty and holds no run; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        if jax.process_index() == 0:  # it holds the folder for all that run the same call
            lock.acquire()
    except Timeout as error:
        raise InputError(
            f"{folder}: is in use by another process; wait for it, or use a new folder"
        ) from error
    try:
        yield
    finally:
        lock.release()


def write_record(folder: Path, settings: dict[str, Any]) -> None:
    if jax.process_index() == 0:
        write_whole(folder / RECORD, json.dumps({"version": FORMAT_VERSION, "settings": settings}, indent=1))


def require_same(folder: Path, before: dict[str, Any], settings: dict[str, Any]) -> None:
    """A setting that the record lacks was added by a later release, so it cannot conflict."""
    for name, value in settings.items():
        if before.get(name, value) != value:
            # A name with an article stands for a digest, whose value would tell the user nothing.
            change = (
                f"{name} changed" if name.startswith("the ") else f"{name} was {before[name]}, not {value}"
            )
            raise InputError(f"{folder}: holds another run ({change}); use a new folder")


def claim(folder: Path, settings: dict[str, Any]) -> None:
    """Start a run in a locked folder, or check that the folder holds this same run."""
    settings = json.loads(json.dumps(settings, default=str))
    before = record_of(folder)
    if before is not None:
        require_same(folder, before.settings, settings)
        if unknown := [name for name in settings if name.startswith("the ") and name not in before.settings]:
            messages.print(f"{folder}: its record cannot confirm {', '.join(unknown)}; from now on it will")
    if before is None or not settings.keys() <= before.settings.keys():
        write_record(folder, {**(before.settings if before else {}), **settings})
