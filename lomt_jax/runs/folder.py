"""An output folder that belongs to one run, which can be resumed but never overwritten by another."""

import hashlib
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from lomt_jax.errors import InputError
from lomt_jax.runs.files import write_whole

FORMAT_VERSION = 1


def claim(folder: Path, settings: dict[str, Any]) -> None:
    """Start a run in an empty folder, or check that the folder holds this same run."""
    record = folder / "run.json"
    settings = json.loads(json.dumps(settings, default=str))
    if not record.exists():
        if folder.exists() and any(not path.name.startswith((".", "run.json")) for path in folder.iterdir()):
            raise InputError(f"{folder}: is not empty and holds no run; choose another folder")
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(record, json.dumps({"version": FORMAT_VERSION, "settings": settings}, indent=1))
    before = settings_of(folder)
    for name, value in settings.items():
        # A setting that the record lacks was added by a later release, so it cannot conflict.
        if before.get(name, value) != value:
            raise InputError(
                f"{folder}: holds another run ({name} was {before[name]}, not {value}); use a new folder"
            )


def settings_of(folder: Path) -> dict[str, Any]:
    record = folder / "run.json"
    try:
        stored = json.loads(record.read_bytes())
        version, settings = int(stored["version"]), dict(stored["settings"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{record}: is damaged, or not a lomt_jax run") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{record}: run format {version} needs a newer lomt_jax")
    return settings


def fingerprint(tree: Any) -> str:
    """A short digest of a pytree's values."""
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()[:16]
