"""Labelling tools show a photo upright, and the benchmarks label its stored pixels. These go between."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lomt_jax.data.images import opened, orientation_of
from lomt_jax.data.labels import Sample
from lomt_jax.errors import InputError
from lomt_jax.geometry.types import Polygon

SLACK = 1.05  # labels may overshoot their image a little


def exif_frame(image: Path | None) -> tuple[int, tuple[int, int]]:
    """The EXIF orientation and the upright size. An image that will not open is reported when it is used."""
    try:
        with opened(image or b"") as picture:
            orientation, size = orientation_of(picture), picture.size
    except InputError:
        return 1, (0, 0)
    return orientation, (size[::-1] if orientation > 4 else size)


def to_stored(polygon: Polygon, orientation: int, upright_size: tuple[int, int]) -> Polygon:
    mirrored = (orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8))
    points = np.where(mirrored, np.subtract(upright_size, polygon), polygon)
    return points[:, ::-1] if orientation > 4 else points


def as_labelled(sample: Sample) -> tuple[Sample, bool]:
    """A user's own sample, upright unless its labels fit only the stored pixels; and whether it is turned."""
    orientation, size = exif_frame(sample.image)
    reach = np.max([instance.polygon.max(0) for instance in sample.instances] or [(0, 0)], 0) / SLACK
    only_stored = orientation > 4 and (reach > size).any() and (reach <= size[::-1]).all()
    if sample.labelled_size and any(size):
        if sample.labelled_size not in (size, size[::-1] if orientation > 4 else size):
            raise InputError(
                f"{sample.image}: is {size[0]}×{size[1]}, but was labelled at "
                f"{sample.labelled_size[0]}×{sample.labelled_size[1]}; use the image that was labelled"
            )
        only_stored = sample.labelled_size != size
    return replace(sample, upright=not only_stored), orientation != 1
