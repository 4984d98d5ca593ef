"""`gt.txt`: a line for each crop, as `file<TAB>text` or as ICDAR's `file, "text"`."""

import re
from pathlib import Path

from lomt_jax.data.formats.fields import numbered_lines
from lomt_jax.data.labels import Sample
from lomt_jax.errors import InputError
from lomt_jax.runs.files import decode

_LINE = re.compile(r'(?P<file>[^\t]+?\.[A-Za-z]\w{1,3})(?:, *"(?P<quoted>.*)"|[\t ]+(?P<text>.*))?')


def read_crops(listing: Path) -> list[Sample]:
    samples = []
    for number, line in numbered_lines(decode(listing.read_bytes(), listing)):
        if (match := _LINE.fullmatch(line)) is None:
            raise InputError(f"{listing}, line {number}: expected an image's name, a tab, and its text")
        name = match["file"].replace("\\", "/")
        text = match["text"] or re.sub(r"\\(.)", r"\1", match["quoted"] or "")
        samples.append(Sample(name, listing.parent / name, text=text))
    return samples
