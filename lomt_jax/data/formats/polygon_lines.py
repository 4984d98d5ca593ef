"""One `x1,y1,…,xn,yn[,text]` line per instance: ICDAR 2013, 2015 and 2017, and users' own labels."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import takewhile

from lomt_jax.data.formats.fields import NUMBER, cells, is_number, numbered_lines, numbers, parse_each
from lomt_jax.data.labels import Instance
from lomt_jax.geometry.polygons import Polygon, box_corners

_SCRIPT = re.compile(r"(?:Arabic|Latin|Chinese|Japanese|Korean|Bangla|Hindi|Symbols|Mixed|None),")
_LEVEL_BOX = re.compile(rf"((?:{NUMBER}[,\s]+){{4}})\"(.*)\"")
_GROUPED_DIGITS = re.compile(r"\d{1,3}(?:,\d{2,3}){1,2}\D*")


def all_quadrilaterals(texts: Iterable[str]) -> bool:
    """Whether these files hold only transcribed quadrilaterals, so that a final `1,000` is text."""
    transcribed = False
    for text in texts:
        for _, line in numbered_lines(text):
            fields = line.split(",")
            count = _count_numbers(fields)
            if count < 8 or (count > 9 and not _GROUPED_DIGITS.fullmatch(",".join(fields[8:]))):
                return False
            transcribed |= count < len(fields)
    return transcribed


def parse_text(text: str, name: str, quadrilaterals: bool = False) -> list[Instance]:
    lines = numbered_lines(text)
    if len(lines) > 1 and all(line.endswith(",") for _, line in lines):  # a separator, not part of each text
        lines = [(number, line.rstrip(",")) for number, line in lines]
    return parse_each(lines, partial(_parse_line, quadrilateral=quadrilaterals), name)


def _count_numbers(fields: list[str]) -> int:
    return len(list(takewhile(is_number, fields)))


def _parse_line(line: str, quadrilateral: bool) -> Instance:
    if box := _LEVEL_BOX.fullmatch(line):
        return _instance(box_corners(*numbers(box[1].replace(",", " ").split())), box[2])
    fields = cells(line)
    count = 8 if quadrilateral else _count_coordinates(fields)
    if len(fields) < count:
        raise ValueError(f"expected {count} coordinates, found {len(fields)}")
    text = ",".join(fields[count:]).strip()
    if count == 8 and (script := _SCRIPT.match(text)):
        text = text[script.end() :]
    if quoted := re.fullmatch(r'"(.+)"', text):
        text = quoted[1].replace('""', '"')
    return _instance(numbers(fields[:count]).reshape(-1, 2), text)


def _count_coordinates(fields: list[str]) -> int:
    count = _count_numbers(fields)
    rest = fields[count:]
    # One spare number is a numeric transcription or a confidence, or starts a text such as "1,000kg".
    if count % 2 and count > 8 and (not any(rest) or rest[0][:1].isdigit()):
        return count - 1
    if len(rest) > 2 and all(map(is_number, rest[1:3])):
        raise ValueError(f"{rest[0]!r} is not a coordinate")
    # Total-Text has don't-care records of one or two points.
    if count % 2 or (count < 6 and not (count and rest in (["#"], ["###"]))):
        raise ValueError(f"expected x1,y1,…,xn,yn[,text]: three points or more; found {count} numbers")
    return count


def _instance(polygon: Polygon, text: str) -> Instance:
    text = text.removeprefix("####")  # CTW1500's separator
    ignore = text.rstrip(",") == "###"
    return Instance(polygon, "" if ignore else text, ignore)
