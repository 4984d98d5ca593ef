"""Load the data sets that a training command was given."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import shapely

from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.labels import Dataset
from lomt_jax.errors import InputError
from lomt_jax.geometry.polygons import to_shapes
from lomt_jax.runs.console import messages
from lomt_jax.runs.identity import contents, fingerprint


def training_part(path: Path, need_images: bool = True) -> Dataset:
    dataset = load_dataset(path, "train", need_images=need_images)
    polygons = (i.polygon for sample in dataset.samples for i in sample.instances if not i.ignore)
    if not dataset.cropped and not any(shapely.area(to_shapes([polygon])) > 0 for polygon in polygons):
        raise InputError(f"{path}: has no usable label: each is don't-care or has no area")
    skipped = f"; skipped {dataset.describe_skipped()}" if dataset.skipped else ""
    messages.print(f"{dataset.name}: training on {len(dataset.samples)} images{skipped}")
    for note in dataset.notes:
        messages.print(f"{dataset.name}: {note}")
    return dataset


def identity_of(datasets: Sequence[Dataset], fonts: Sequence[Path] | None = None) -> dict[str, Any]:
    """Settings that tell this material from any other, each named so that a refusal says what differs."""
    settings: dict[str, Any] = {"data": [[d.name, len(d.samples)] for d in datasets]}
    for number, dataset in enumerate(datasets, 1):
        name, samples = f"data set {number} ({dataset.name})", dataset.samples
        labels = [(s.text, s.upright, [astuple(instance) for instance in s.instances]) for s in samples]
        settings[f"the images of {name}"] = contents(sample.image for sample in samples)
        settings[f"the labels of {name}"] = fingerprint(labels)
    return settings if fonts is None else settings | {"fonts": len(fonts), "the fonts": contents(fonts)}


def training_scenes(paths: Sequence[Path], need_images: bool = True) -> tuple[list[Dataset], Dataset]:
    """Each data set's training part, and the first one's validation part."""
    if not paths:
        raise InputError("name at least one data set with --data")
    datasets = [training_part(path, need_images) for path in paths]
    for path, dataset in zip(paths, datasets):
        if dataset.cropped:
            raise InputError(f"{path}: holds crops, which train a reader; this needs scenes with polygons")
    return datasets, load_dataset(paths[0], "validation", need_images=need_images)
