"""The XML indexes of ICDAR 2003 and SVT: one file that lists every image with its labels."""

from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from lomt_jax.data.formats.fields import numbers, parse_xml
from lomt_jax.data.labels import Instance, Sample
from lomt_jax.errors import InputError
from lomt_jax.geometry.polygons import box_corners


def read_scenes(index: Path) -> list[Sample]:
    samples = []
    for image in parse_xml(index.read_bytes(), str(index)).iter("image"):
        name = image.findtext("imageName", "").strip()
        try:
            instances = [_instance(rectangle) for rectangle in image.iter("taggedRectangle")]
        except ValueError as error:
            raise InputError(f"{index}, image {name}: {error}") from error
        lexicon = tuple(word for word in image.findtext("lex", "").strip().split(",") if word)
        samples.append(Sample(name, index.parent / name, instances, lexicon=lexicon))
    return samples


def read_crops(index: Path) -> list[Sample]:
    images = parse_xml(index.read_bytes(), str(index)).iter("image")
    labelled = [(image.get("file", ""), image.get("tag", "")) for image in images]
    return [Sample(name, index.parent / name, text=text) for name, text in labelled]


def _instance(rectangle: Element) -> Instance:
    # The competition scored level boxes, so `rotation` and `offset` (slant) are left out.
    x, y, width, height = numbers(rectangle.get(key) for key in ("x", "y", "width", "height"))
    text = rectangle.findtext("tag", "").strip()
    cuts = x + np.array([0, *numbers(cut.text for cut in rectangle.iter("xOff")), width])
    characters = None
    if len(cuts) == len(text) + 1:
        characters = np.stack([box_corners(left, y, right, y + height) for left, right in pairwise(cuts)])
    return Instance(box_corners(x, y, x + width, y + height), text, characters=characters)
