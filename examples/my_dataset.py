"""A data set format of your own: here, a table of boxes with a row for each word.

lomt eval examples/my_dataset.py:load
"""

import csv
from collections import defaultdict
from pathlib import Path

from lomt_jax.data.labels import Dataset, Instance, Sample
from lomt_jax.geometry.polygons import box_corners

TABLE = Path(__file__).with_name("my_dataset.csv")


def load(split):  # "train" or "test"; the validation part is cut from "train"
    words = defaultdict(list)
    for row in csv.DictReader(TABLE.read_text(encoding="utf-8").splitlines()):
        if row["split"] == split:
            box = box_corners(*(float(row[side]) for side in ("left", "top", "right", "bottom")))
            words[row["image"]].append(Instance(box, row["text"], ignore=not row["text"]))
    samples = [Sample(name, TABLE.parent / name, found, upright=True) for name, found in words.items()]
    return Dataset("my table", samples)
