"""A comparison's folder: what is stored there, and what becomes of an earlier comparison's files."""

import json
import os
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from lomt_jax.errors import InputError
from lomt_jax.runs import folder
from lomt_jax.runs.console import messages
from lomt_jax.runs.files import write_whole

FORMAT_VERSION = 2
TASK = {"task": "compare"}
REPORT_FILES = ("report.html", "results.csv", "tables", "figures", "ioh")
STORED_FILES = ("results.json", "curves.json", "illustrations.json")
RERUN = "0.2.0 could run one optimizer in place of another, and its swarms stuck on bounds"


class Comparison(NamedTuple):
    results: dict[str, Any]
    curves: dict[str, dict[str, dict[str, Any]]]  # by problem, method and quantity: seeds × entries
    illustrations: dict[str, list[str]]  # HTML, by problem

    def save(self, out: Path) -> None:
        for name, part in zip(STORED_FILES, self):
            write_whole(out / name, json.dumps(as_json(part), indent=1 if part is self.results else None))


def as_json(value: Any) -> Any:
    """JSON has no inf or NaN, so both become null."""
    return json.loads(json.dumps(value), parse_constant=lambda _: None)


def open_comparison(out: str | os.PathLike[str]) -> Comparison:
    """Of any release. Format 1 has only the results, and they are not to be trusted."""
    parts: list[dict[str, Any]] = []
    for file in (Path(out, name) for name in STORED_FILES):
        try:
            parts.append(dict(json.loads(file.read_bytes())) if file.exists() or not parts else {})
            version = int(parts[0]["version"])
            list(parts[0]["problems"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file}: is damaged, or not a lomt_jax comparison") from error
        if version > FORMAT_VERSION:
            raise InputError(f"{file}: comparison format {version} needs a newer lomt_jax")
    return Comparison(*parts)


def set_aside(out: Path, names: tuple[str, ...]) -> Path:
    place = next(path for number in count(1) if not (path := out / "earlier" / str(number)).exists())
    place.mkdir(parents=True)
    for name in names:
        if (out / name).exists():
            (out / name).rename(place / name)
    return place


def prepare(out: Path) -> None:
    """Claim a locked folder. A comparison of format 1 moves out of the way, whole."""
    if record := folder.record_of(out):
        folder.require_same(out, record.settings, TASK)
    if record and record.version == 1:
        place = set_aside(out, (*STORED_FILES, *REPORT_FILES, "parts", folder.RECORD))
        messages.print(f"{out}: {RERUN}, so nothing of its comparison is reused; that is now in {place}")
    folder.claim(out, TASK)
