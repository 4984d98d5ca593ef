"""What a data set holds, whatever its format."""

import zlib
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from jaxtyping import Float

from lomt_jax.data.images import Pixels, load_image
from lomt_jax.errors import InputError
from lomt_jax.geometry.types import Polygon

Unit = Literal["word", "line", "char"]


@dataclass(frozen=True, eq=False)
class Instance:
    polygon: Polygon
    text: str = ""
    ignore: bool = False  # a don't-care region
    characters: Float[np.ndarray, "characters 4 2"] | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    image: Path | None  # None where only the labels were downloaded
    instances: list[Instance] = field(default_factory=list)
    text: str = ""  # of a crop, which is one word or character and has no instances
    lexicon: tuple[str, ...] = ()
    upright: bool = False  # whether the labels follow the EXIF rotation, as labelling tools' do
    labelled_size: tuple[int, int] | None = None  # the image's width and height, if the labels state them

    def pixels(self) -> Pixels:
        if self.image is None:
            raise InputError(f"{self.name}: has labels but no image")
        return load_image(self.image, upright=self.upright)


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    samples: list[Sample]
    unit: Unit = "word"
    size: int | None = None  # the long side that suits its text; None for the detector's default
    cropped: bool = False
    own_protocol: str | None = None  # the measure that its authors published, if that is not IoU
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    notes: tuple[str, ...] = ()  # what a reader of its scores must know

    def hold_out(self) -> tuple[Dataset, Dataset]:
        """Training and validation parts. A tenth is held out by name, so every run holds out the same."""
        parts: tuple[list[Sample], list[Sample]] = ([], [])
        for sample in self.samples:
            parts[zlib.crc32(sample.name.encode()) % 10 == 0].append(sample)
        if not parts[0]:
            parts = (parts[1], [])
        return replace(self, samples=parts[0]), replace(self, samples=parts[1])

    def first(self, limit: int | None) -> Dataset:
        if limit is None or limit >= len(self.samples):
            return self
        note = f"only the first {limit} of its {len(self.samples)} images are used"
        return replace(self, samples=self.samples[:limit], notes=(*self.notes, note))

    def describe_skipped(self) -> str:
        return ", ".join(f"{count} × {reason}" for reason, count in self.skipped.items())
