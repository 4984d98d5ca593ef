"""MSRA-TD500: `index difficult x y width height angle`, a level box turned about its centre."""

from lomt_jax.data.formats.fields import numbered_lines, numbers, parse_each
from lomt_jax.data.labels import Instance
from lomt_jax.geometry.polygons import box_corners, rotation


def parse_text(text: str, name: str) -> list[Instance]:
    return parse_each(numbered_lines(text), _parse_line, name)


def _parse_line(line: str) -> Instance:
    values = numbers(line.split())
    if len(values) != 7 or values[1] not in (0, 1):
        raise ValueError("expected index, difficult (0 or 1), x, y, width, height and angle")
    _, difficult, _, _, width, height, angle = values
    corners = box_corners(-width / 2, -height / 2, width / 2, height / 2) @ rotation(angle)
    return Instance(corners + values[2:4] + values[4:6] / 2, ignore=bool(difficult))
