"""One `x1,y1,…,xn,yn[,text]` line per instance: ICDAR 2013, 2015 and 2017, and users' own labels."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import shapely

from lomt_jax.data.formats.fields import NUMBER, cells, is_number, numbered_lines, numbers, parse_each
from lomt_jax.data.labels import Instance
from lomt_jax.geometry.polygons import box_corners
from lomt_jax.geometry.types import Polygon

QUADRILATERAL = 8  # coordinates
_SCRIPT = re.compile(r"(?:Arabic|Latin|Chinese|Japanese|Korean|Bangla|Hindi|Symbols|Mixed|None),")
_LEVEL_BOX = re.compile(rf"((?:{NUMBER}[,\s]+){{4}})\"(.*)\"")
_DIGITS_AND_COMMAS = re.compile(r"[-+]?\d+(?:,\d+)+(?:\.\d+)?[^\d,]*")
_WRITTEN_NUMBER = re.compile(r"[-+]?(?:\d{1,3}(?:,\d{2,3}){1,2}(?:\.\d+)?|\d+,\d\d?)[^\d,]*")


class Habits(NamedTuple):
    """What a set of files does on its plain lines, which settles whether a final `1,000` is text."""

    coordinates: int | None = None  # their number, where the format fixes it
    usual: int | None = None  # or where every plain line has as many
    transcribed: bool = False  # every plain line is
    detections: bool = False  # which may have a confidence, or be level boxes


def habits_of(texts: Iterable[str], quadrilaterals: bool = False, detections: bool = False) -> Habits:
    counts, transcribed = set(), set()
    for text in texts:
        for _, line in numbered_lines(text):
            fields = line.split(",")
            count = _count_numbers(fields) // 2 * 2
            if count >= 6 and not _other_counts(fields, count):
                counts.add(count)
                transcribed.add(any(fields[count:]))
    usual = counts.pop() if len(counts) == 1 else None
    return Habits(QUADRILATERAL if quadrilaterals else None, usual, transcribed == {True}, detections)


def parse_text(text: str, name: str, habits: Habits) -> list[Instance]:
    lines = numbered_lines(text)
    if len(lines) > 1 and all(line.endswith(",") for _, line in lines):  # a separator, not part of each text
        lines = [(number, line.rstrip(",")) for number, line in lines]
    return parse_each(lines, partial(_parse_line, habits=habits), name)


def _count_numbers(fields: list[str]) -> int:
    return len(list(takewhile(is_number, fields)))


def _parse_line(line: str, habits: Habits) -> Instance:
    if box := _LEVEL_BOX.fullmatch(line):
        return _instance(box_corners(*numbers(box[1].replace(",", " ").split())), box[2])
    fields = cells(line)
    if habits.detections:
        count = _count_numbers(fields)
        if count in (4, 5):  # ICDAR 2013's left, top, right and bottom
            return _instance(box_corners(*numbers(fields[:4])), ",".join(fields[count:]))
        fields = _without_confidence(fields, count)
    count = habits.coordinates or _count_coordinates(fields)
    if len(fields) < count:
        raise ValueError(f"expected {count} coordinates, found {len(fields)}")
    if not habits.coordinates and ",".join(fields[-2:]) in line:  # a spreadsheet's cells leave no doubt
        count = _where_text_begins(fields, count, habits)
    text = ",".join(fields[count:]).strip()
    if count == QUADRILATERAL and (script := _SCRIPT.match(text)):
        text = text[script.end() :]
    if quoted := re.fullmatch(r'"(.+)"', text):
        text = quoted[1].replace('""', '"')
    return _instance(numbers(fields[:count]).reshape(-1, 2), text)


def _without_confidence(fields: list[str], count: int) -> list[str]:
    """It is the odd number out before a text, or a fraction after whole pixels, as ICDAR's are."""
    whole = len(list(takewhile(re.compile(r"\s*-?\d+\s*").fullmatch, fields)))
    for place in (whole, count - 1):
        is_last = place == count - 1 and place + 1 < len(fields)
        could_be = 6 <= place < count and place % 2 == 0 and 0 <= float(fields[place]) <= 1
        if could_be and (is_last or (place == whole and count - place <= 3)):
            return fields[:place] + fields[place + 1 :]
    return fields


def _count_coordinates(fields: list[str]) -> int:
    count = _count_numbers(fields)
    rest = fields[count:]
    # One spare number is a numeric transcription or a confidence, or starts a text such as "1,000kg".
    if count % 2 and count > QUADRILATERAL and (not any(rest) or rest[0][:1].isdigit()):
        return count - 1
    if len(rest) > 2 and all(map(is_number, rest[1:3])):
        raise ValueError(f"{rest[0]!r} is not a coordinate")
    # Total-Text has don't-care records of one or two points.
    if count % 2 or (count < 6 and not (count and rest in (["#"], ["###"]))):
        raise ValueError(f"expected x1,y1,…,xn,yn[,text]: three points or more; found {count} numbers")
    return count


def _other_counts(fields: list[str], count: int) -> list[int]:
    """Where else the text could begin, if the last vertex or two are really a number with commas."""
    places = (place for place in (count - 4, count - 2) if place >= QUADRILATERAL)
    return [place for place in places if _DIGITS_AND_COMMAS.fullmatch(",".join(fields[place:]))]


def _where_text_begins(fields: list[str], count: int, habits: Habits) -> int:
    for place in _other_counts(fields, count):
        text, points = ",".join(fields[place:]), numbers(fields[:count]).reshape(-1, 2)
        before, vertex = points[: place // 2], points[place // 2]
        is_written = _WRITTEN_NUMBER.fullmatch(text) is not None
        has_zeros = re.fullmatch(r"0\d+", fields[place + 1]) and not re.fullmatch(r"0\d+", fields[1])
        is_far = (
            np.abs(vertex - vertex.clip(before.min(0), before.max(0))).max() > np.ptp(before, axis=0).max()
        )
        if (is_written and has_zeros) or (is_far and (is_written or habits.transcribed)):
            return place
        if not habits.transcribed or len(before) % 2:
            continue
        if place == habits.usual and (is_written or len(fields) == place + 2):
            return place
        if is_written and len(fields) == count:
            if shapely.LinearRing(before).is_simple and not shapely.LinearRing(points).is_simple:
                return place
            raise ValueError(f"{text} could be the text or a vertex; put a text in double quotes")
    return count


def _instance(polygon: Polygon, text: str) -> Instance:
    text = text.removeprefix("####")  # CTW1500's separator
    ignore = text.rstrip(",") == "###"
    return Instance(polygon, "" if ignore else text, ignore)
