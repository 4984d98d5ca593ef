"""The shape problem: fit a ribbon to each of the detector's proposals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from lomt_jax import devices
from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.labels import Dataset, Sample
from lomt_jax.data.synthetic import write_dataset
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.patches import Patch
from lomt_jax.detect.shape_costs import exact_overlap
from lomt_jax.detect.shape_fit import EVALUATIONS, ShapeProblem
from lomt_jax.errors import InputError
from lomt_jax.eval.compare.map_cache import cached_scenes
from lomt_jax.eval.compare.problem import Measures, Problem
from lomt_jax.eval.compare.shape_figures import illustrate
from lomt_jax.eval.detection import suited_to
from lomt_jax.eval.protocols import counted, tally_of, total
from lomt_jax.geometry.polygons import ious
from lomt_jax.runtime import cache_folder

RENDERED_IMAGES = 14
VALIDATION_IMAGES = 40
SHAPE = ShapeProblem()


def _names(datasets: Sequence[Dataset]) -> str:
    return ", ".join(dataset.name for dataset in datasets)


def _outlines(_: None, rows: tuple[Array, Patch]) -> Array:
    return jax.vmap(lambda x, patch: patch.to_scene(SHAPE.outline(x, patch)))(*rows)


@dataclass(frozen=True, eq=False)
class Proposals:
    """Those of several images, with the way back to each image."""

    samples: list[Sample]
    patches: Patch
    image: Int[np.ndarray, "patches"]
    scale: Float[np.ndarray, "patches 2"]

    @classmethod
    def of(cls, detector: Detector, datasets: Sequence[Dataset]) -> "Proposals":
        samples: list[Sample] = []
        rows = []
        for dataset in datasets:
            suited = suited_to(detector, dataset)
            for sample, scene in zip(dataset.samples, cached_scenes(suited, dataset.samples)):
                patches = suited.patches(scene, suited.preset.propose(scene))
                rows += [(patch, len(samples), scene.to_original) for patch in patches]
                samples.append(sample)
        if not rows:
            raise InputError(f"the detector finds no text in {_names(datasets)}")
        return cls(samples, *devices.stack(rows))

    def polygons(self, x: Float[np.ndarray, "patches dimensions"]) -> Float[np.ndarray, "patches 14 2"]:
        without_masks = self.patches._replace(table=self.patches.cell)
        return devices.row_map(_outlines, 512)(None, (x, without_masks)) * self.scale[:, None]

    def measure(self, x: Float[np.ndarray, "seeds patches dimensions"]) -> Measures:
        """IoU is each label's best, so a label without a proposal lowers every method alike."""
        polygons = np.stack([self.polygons(run) for run in x])
        overlaps, tallies = [], []
        for index, sample in enumerate(self.samples):
            best, matches = [], []
            for found in polygons[:, self.image == index]:
                cared, _, shapes = counted(sample.instances, found)
                table = ious(cared, shapes)
                best.append(table.max(1, initial=0).sum() / max(len(cared), 1))
                matches.append([tally_of(table, threshold) for threshold in (0.5, 0.7)])
            overlaps += [best] if index in self.image else []
            tallies.append(matches)
        hmeans = [
            [total(image[seed][k] for image in tallies).hmean for seed in range(len(x))] for k in (0, 1)
        ]
        by_seed = {
            "IoU with labels": np.mean(overlaps, 0),
            "H-mean": np.array(hmeans[0]),
            "H-mean at 0.7": np.array(hmeans[1]),
        }
        return Measures(by_seed, np.mean(overlaps, 1))


def rendered_dataset(name: str, seed: int) -> Dataset:
    folder = cache_folder() / "rendered" / f"rendered {name}"
    write_dataset(folder, RENDERED_IMAGES, seed)
    return load_dataset(folder)


def _validation_part(path: Path) -> list[Dataset]:
    try:
        dataset = load_dataset(path, "validation")
    except InputError:  # it has only a test split
        return []
    return [replace(dataset, samples=dataset.samples[:VALIDATION_IMAGES])] if dataset.samples else []


def shape_problem(data: Sequence[Path] = (), split: Any = "test", weights: Path | None = None) -> Problem:
    detector = Detector.load(weights=weights)
    datasets = [load_dataset(path, split) for path in data] or [rendered_dataset("text", 0)]
    if cropped := [dataset.name for dataset in datasets if dataset.cropped]:
        raise InputError(f"{cropped[0]} holds crops; the shape problem needs scenes")
    compared = {sample.image for dataset in datasets for sample in dataset.samples}
    held_out = [
        d
        for path in data
        for d in _validation_part(path)
        if split != "test" or d.samples[0].image not in compared
    ]
    held_out = held_out or [rendered_dataset("validation", 1)]
    proposals, tuning = Proposals.of(detector, datasets), Proposals.of(detector, held_out)
    problem = Problem(
        "shape",
        SHAPE,
        SHAPE.bounds,
        proposals.patches,
        start=SHAPE.start,
        evaluations=EVALUATIONS,
        groups=proposals.image,
        unit="images",
        judge=ShapeProblem(exact_overlap),
        measure=proposals.measure,
        adapt=SHAPE.adapt,
        illustrate=partial(illustrate, proposals),
        description=f"A ribbon for each of {len(proposals.image)} proposals in {_names(datasets)}. "
        "The cost is 1 − IoU with the network's mask, judged by exact point-in-polygon tests. "
        f"Settings are chosen on {len(tuning.samples)} validation images ({_names(held_out)}).",
    )
    return replace(problem, validation=replace(problem, args=tuning.patches, groups=tuning.image))
