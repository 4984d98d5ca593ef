"""Load the data sets that a training command was given."""

from collections.abc import Sequence
from pathlib import Path

import shapely

from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.labels import Dataset
from lomt_jax.errors import InputError
from lomt_jax.geometry.polygons import to_shapes
from lomt_jax.runs.console import messages


def training_part(path: Path, need_images: bool = True) -> Dataset:
    dataset = load_dataset(path, "train", need_images=need_images)
    polygons = (i.polygon for sample in dataset.samples for i in sample.instances if not i.ignore)
    if not dataset.cropped and not any(shapely.area(to_shapes([polygon])) > 0 for polygon in polygons):
        raise InputError(f"{path}: has no usable label: each is don't-care or has no area")
    skipped = f"; skipped {dataset.describe_skipped()}" if dataset.skipped else ""
    messages.print(f"{dataset.name}: training on {len(dataset.samples)} images{skipped}")
    return dataset


def training_scenes(paths: Sequence[Path], need_images: bool = True) -> tuple[list[Dataset], Dataset]:
    """Each data set's training part, and the first one's validation part."""
    if not paths:
        raise InputError("name at least one data set with --data")
    datasets = [training_part(path, need_images) for path in paths]
    for path, dataset in zip(paths, datasets):
        if dataset.cropped:
            raise InputError(f"{path}: holds crops, which train a reader; this needs scenes with polygons")
    return datasets, load_dataset(paths[0], "validation", need_images=need_images)
