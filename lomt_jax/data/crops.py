"""Labelled grey crops of words and characters, from a data set of crops or of scenes."""

from collections.abc import Iterator
from typing import NamedTuple

from lomt_jax.data.images import Grey, to_grey
from lomt_jax.data.labels import Dataset, Sample
from lomt_jax.data.prefetch import prefetch
from lomt_jax.geometry.outlines import enlarge, in_reading_order
from lomt_jax.geometry.rectify import straighten


class LabelledCrop(NamedTuple):
    grey: Grey
    text: str
    is_character: bool
    margin: float  # around the label, in its heights
    lexicon: tuple[str, ...] = ()


def labelled_crops(dataset: Dataset, margin: float = 0, height: int | None = None) -> Iterator[LabelledCrop]:
    """Scenes give their transcribed words, and their characters where those have boxes."""

    def cut(sample: Sample) -> list[LabelledCrop]:
        words = [i for i in sample.instances if i.text and not i.ignore]
        if not (words or dataset.cropped):
            return []
        grey = to_grey(sample.pixels())
        if dataset.cropped:
            return [LabelledCrop(grey, sample.text, dataset.unit == "char", 0)]
        regions = [(word.polygon, word.text, False) for word in words]
        regions += [
            (box, c, True) for w in words if w.characters is not None for box, c in zip(w.characters, w.text)
        ]
        return [
            LabelledCrop(
                straighten(grey, enlarge(in_reading_order(polygon), margin, margin), height),
                text,
                is_character,
                margin,
                sample.lexicon,
            )
            for polygon, text, is_character in regions
        ]

    for crops in prefetch(cut, dataset.samples):
        yield from crops
