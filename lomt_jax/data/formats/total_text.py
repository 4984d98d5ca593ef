"""Total-Text: `x: [[…]], y: [[…]], ornt: […], transcriptions: […]` records, and the `.mat` tables."""

import io
import re

import numpy as np

from lomt_jax.data.formats.fields import checked, numbered_lines, numbers, parse_each
from lomt_jax.data.labels import Instance
from lomt_jax.errors import InputError

_RECORD = re.compile(
    r"x:\s*\[\[(?P<x>[^]]*)\]\]\s*,\s*y:\s*\[\[(?P<y>[^]]*)\]\]\s*,\s*ornt:\s*\[(?P<ornt>[^]]*)\]\s*,"
    r"\s*transcriptions:\s*\[(?:u?(?P<quote>['\"])(?P<text>.*)(?P=quote))?\]"
)


def parse_text(text: str, name: str) -> list[Instance]:
    records: list[tuple[int, str]] = []
    for number, line in numbered_lines(text):
        if line.startswith("x:") or not records:
            records.append((number, line))
        else:  # a long record wraps
            records[-1] = (records[-1][0], f"{records[-1][1]} {line}")
    return parse_each(records, _parse_record, name)


def _parse_record(record: str) -> Instance:
    match = _RECORD.fullmatch(record)
    if match is None or "transcriptions:" in (match["text"] or ""):  # two records on one line
        raise ValueError("expected x: [[…]], y: [[…]], ornt: […], transcriptions: […]")
    return _instance(
        numbers(match["x"].split()), numbers(match["y"].split()), match["text"] or "#", match["ornt"]
    )


def parse_mat(content: bytes, name: str) -> list[Instance]:
    from scipy.io import loadmat

    try:
        rows = loadmat(io.BytesIO(content))["polygt"]
        texts = [["".join(cell.ravel()) for cell in row[4:6]] for row in rows]
        return [
            checked(_instance(row[1].ravel(), row[3].ravel(), text or "#", kind))
            for row, (text, kind) in zip(rows, texts)
        ]
    except Exception as error:  # SciPy has no one exception for a damaged file
        raise InputError(f"{name}: not a Total-Text polygt table: {error}") from error


def _instance(x: np.ndarray, y: np.ndarray, text: str, orientation: str) -> Instance:
    if len(x) != len(y):
        raise ValueError(f"{len(x)} x values but {len(y)} y values")
    # The official scripts go by the orientation. Where a file gives none, the text must tell.
    ignore = "#" in orientation or text in ("#", "###")
    return Instance(np.stack([x, y], -1).astype(float), "" if ignore else text, ignore)
