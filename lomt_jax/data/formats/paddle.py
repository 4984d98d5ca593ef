"""PaddleOCR's `Label.txt`: for each image, its path, a tab, and a JSON list."""

import json
from pathlib import Path

from lomt_jax.data.formats.fields import numbered_lines
from lomt_jax.data.formats.records import has_dont_care_flag, instance_of, reading, sample_of
from lomt_jax.data.labels import Instance, Sample
from lomt_jax.runs.files import decode

DONT_CARE = "*"  # besides ###
NOT_YET_TYPED = ("TEMPORARY", "待识别")  # what PPOCRLabel gives a new box


def _instance(box: dict) -> Instance:
    text = box.get("transcription")
    ignore = text == DONT_CARE or has_dont_care_flag(box)
    return instance_of(box["points"], "" if text in NOT_YET_TYPED else text, ignore)


def read(file: Path) -> list[Sample]:
    samples = []
    for number, line in numbered_lines(decode(file.read_bytes(), file)):
        name, tab, boxes = line.partition("\t")
        with reading(f"{file}, line {number}"):
            if not tab and "[" in line:
                raise ValueError("expected an image's path, a tab, and a list")
            samples.append(sample_of(name.strip(), list(map(_instance, json.loads(boxes or "[]")))))
    return samples
