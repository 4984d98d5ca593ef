"""Pieces that every label parser needs."""

import csv
import re
from collections.abc import Callable, Iterable
from xml.etree import ElementTree

import numpy as np
from jaxtyping import Float

from lomt_jax.data.labels import Instance
from lomt_jax.errors import InputError

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
MAX_COORDINATE = 1e6
MAX_VERTICES = 10_000
MAX_WINDING = 50  # a perimeter, in the outline's own extents; a scribble takes minutes to untangle
# A first cell that is quoted, or that a semicolon or tab ends, and the separator after it.
_SPREADSHEET_ROW = re.compile(r'"[^"]*"([,;\t])|[-+.\d]+(?:,\d+)? *([;\t])')


def is_number(field: str) -> bool:
    return re.fullmatch(NUMBER, field.strip()) is not None


def numbers(fields: Iterable[str | None]) -> Float[np.ndarray, "fields"]:
    values = []
    for field in fields:
        if field is None or not is_number(field) or abs(float(field)) > MAX_COORDINATE:
            raise ValueError(f"{field!r} is not a coordinate")
        values.append(float(field))
    return np.array(values)


def cells(line: str) -> list[str]:
    """A line's fields: between commas, or as a spreadsheet saves a row in any locale."""
    row = _SPREADSHEET_ROW.match(line)
    if row is None:
        # Short rows are padded by whole points, so a single last comma belongs to the transcription.
        return re.sub(r",{2,}$", "", line).split(",")
    separator = row[1] or row[2]
    try:
        found = [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
    except csv.Error as error:
        raise ValueError(str(error)) from error
    while found and not found[-1]:
        found.pop()
    paired = len(found) // 2 * 2  # an odd last cell is the transcription
    return [_with_decimal_point(cell, separator) for cell in found[:paired]] + found[paired:]


def _with_decimal_point(cell: str, separator: str) -> str:
    # Locales that part cells with semicolons group thousands with a point.
    if re.fullmatch(rf"-?[1-9]\d?[,{'.' * (separator == ';')}]\d{{3}}", cell):
        raise ValueError(
            f"{cell!r} could be thousands or a fraction; save with at most two decimals, ungrouped"
        )
    return re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", cell)


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are neither blank nor a spreadsheet's empty rows."""
    lines = (line.strip() for line in re.split(r"\r\n|\r|\n", text))
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip(',;"\t')]


def checked(instance: Instance) -> Instance:
    polygon = instance.polygon
    if len(polygon) > MAX_VERTICES:
        raise ValueError(f"{len(polygon):,} vertices are over the limit of {MAX_VERTICES:,}")
    if not (np.abs(polygon) <= MAX_COORDINATE).all():
        raise ValueError(f"a coordinate is not a number within ±{MAX_COORDINATE:,.0f}")
    if (
        len(polygon) > MAX_WINDING
        and np.abs(np.diff(polygon, axis=0)).sum() > MAX_WINDING * np.ptp(polygon, axis=0).sum()
    ):
        raise ValueError(f"these {len(polygon):,} vertices criss-cross, and outline nothing")
    return instance


def parse_each(
    lines: Iterable[tuple[int, str]], parse: Callable[[str], Instance], name: str
) -> list[Instance]:
    instances = []
    for number, line in lines:
        try:
            instances.append(checked(parse(line)))
        except ValueError as error:
            raise InputError(f"{name}, line {number}: {error}") from error
    return instances


def parse_xml(content: bytes, name: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{name}: {error}") from error
