"""CTW1500's own spellings: a box with 14 offsets from its corner, and XML."""

import numpy as np

from lomt_jax.data.formats.fields import (
    cells,
    checked,
    is_number,
    numbered_lines,
    numbers,
    parse_each,
    parse_xml,
)
from lomt_jax.data.labels import Instance
from lomt_jax.errors import InputError


def is_offsets_line(line: str) -> bool:
    """Tell a box with offsets from a polygon of 16 points: the offsets span that box."""
    try:
        fields = cells(line)
    except ValueError:  # the parser will name the line
        return False
    if len(fields) != 32 or not all(map(is_number, fields)):
        return False
    points = np.array(fields, float).reshape(16, 2)
    span = np.concatenate([points[2:].min(0), points[2:].max(0) - (points[1] - points[0])])
    return bool(np.abs(span).max() <= 2)


def parse_offsets(text: str, name: str) -> list[Instance]:
    def parse(line: str) -> Instance:
        values = numbers(cells(line))
        if len(values) != 32:
            raise ValueError(f"expected a box and 14 offsets (32 numbers), found {len(values)}")
        return Instance(values[4:].reshape(14, 2) + values[:2])

    return parse_each(numbered_lines(text), parse, name)


def parse_boxes(content: bytes, name: str) -> list[Instance]:
    root = parse_xml(content, name)
    if root.find(".//image") is None:
        raise InputError(f"{name}: not CTW1500 XML: it has no <image>")
    instances = []
    for number, box in enumerate(root.iter("box"), 1):
        text = box.findtext("label", "").strip()
        try:
            polygon = numbers(box.findtext("segs", "").split(",")).reshape(-1, 2)
            instances.append(checked(Instance(polygon, "" if text == "###" else text, text == "###")))
        except ValueError as error:
            raise InputError(f"{name}, box {number}: bad <segs>: {error}") from error
    return instances
