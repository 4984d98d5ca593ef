"""Pieces that every label parser needs."""

import re
from collections.abc import Callable, Iterable
from xml.etree import ElementTree

import numpy as np
from jaxtyping import Float

from lomt_jax.data.labels import Instance
from lomt_jax.errors import InputError

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
MAX_COORDINATE = 1e6


def is_number(field: str) -> bool:
    return re.fullmatch(NUMBER, field.strip()) is not None


def numbers(fields: Iterable[str | None]) -> Float[np.ndarray, "fields"]:
    values = []
    for field in fields:
        if field is None or not is_number(field) or abs(float(field)) > MAX_COORDINATE:
            raise ValueError(f"{field!r} is not a coordinate")
        values.append(float(field))
    return np.array(values)


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are neither blank nor a spreadsheet's empty rows."""
    lines = (line.strip() for line in re.split(r"\r\n|\r|\n", text))
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip(",")]


def parse_each(
    lines: Iterable[tuple[int, str]], parse: Callable[[str], Instance], name: str
) -> list[Instance]:
    instances = []
    for number, line in lines:
        try:
            instances.append(parse(line))
        except ValueError as error:
            raise InputError(f"{name}, line {number}: {error}") from error
    return instances


def parse_xml(content: bytes, name: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{name}: {error}") from error
