"""The shape problems: fit a ribbon to each of a detector's proposals."""

import atexit
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import shapely
from jaxtyping import Array, Bool, Float, Int

from lomt_jax import devices
from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.labels import Dataset, Sample
from lomt_jax.data.synthetic import write_dataset
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.patches import Patch
from lomt_jax.detect.presets import Preset
from lomt_jax.detect.shape_costs import exact_overlap, overlap
from lomt_jax.detect.shape_fit import ShapeProblem
from lomt_jax.errors import InputError
from lomt_jax.eval.animation import shape_preset
from lomt_jax.eval.compare.map_cache import cached_scenes
from lomt_jax.eval.compare.problem import Measures, Problem
from lomt_jax.eval.compare.shape_figures import illustrate
from lomt_jax.eval.detection import suited_to
from lomt_jax.eval.protocols import counted, tally_of
from lomt_jax.geometry.polygons import Shapes, ious
from lomt_jax.geometry.types import Outlines
from lomt_jax.optim.compiling import Exact

RENDERED_IMAGES, RENDERED_VALIDATION_IMAGES = 14, 5  # the latter only choose among five settings
VALIDATION_IMAGES = 40
CURVED = 0.8  # a label that fills less of its convex hull is a curved word
H_MEANS = ("H-mean", "H-mean at 0.7", "curved words at 0.7")
ABOUT = {
    "": "The detector's own fit, whose start is nearly right, so that most methods end alike; "
    "shape:box and shape:paper are harder.",
    "box": "From each proposal's rectangle, with ranges that reach a horseshoe.",
    "exact": "From each proposal's rectangle, by point-in-polygon tests, which have no gradient.",
    "paper": "LOMT's own problem: Eq. 3, on seven points and widths around the MSER characters.",
}


def _names(datasets: Sequence[Dataset]) -> str:
    return ", ".join(dataset.name for dataset in datasets)


def _outlines(shape: Exact, rows: tuple[Array, Patch]) -> Array:
    return jax.vmap(lambda x, patch: patch.to_scene(shape.static.outline(x, patch)))(*rows)  # type: ignore[attr-defined]


def _is_curved(labels: Shapes) -> Bool[np.ndarray, "labels"]:
    return shapely.area(labels) < CURVED * shapely.area(shapely.convex_hull(labels))


@dataclass(frozen=True, eq=False)
class Proposals:
    """Those of several images, with the way back to each image."""

    samples: list[Sample]
    patches: Patch
    image: Int[np.ndarray, "patches"]
    scale: Float[np.ndarray, "patches 2"]

    @classmethod
    def of(cls, detector: Detector, datasets: Sequence[Dataset]) -> Proposals:
        samples: list[Sample] = []
        rows = []
        for dataset in datasets:
            suited = suited_to(detector, dataset)
            for scene, sample in zip(cached_scenes(suited, dataset.samples), dataset.samples):
                patches = suited.patches(scene, suited.proposals(scene))
                rows += [(patch, len(samples), scene.to_original) for patch in patches]
                samples.append(sample)
        if not rows:
            raise InputError(f"the detector finds no text in {_names(datasets)}")
        return cls(samples, *devices.stack(rows))

    def polygons(self, shape: ShapeProblem, x: Float[np.ndarray, "patches dimensions"]) -> Outlines:
        return devices.row_map(_outlines, 256)(Exact(None, shape), (x, self.patches)) * self.scale[:, None]

    def measure(self, shape: ShapeProblem, x: Float[np.ndarray, "seeds patches dimensions"]) -> Measures:
        """IoU is each label's best, so a label without a proposal lowers every method alike."""
        polygons = np.stack([self.polygons(shape, run) for run in x])
        overlaps, counts = (
            np.zeros((len(self.samples), len(x))),
            np.zeros((len(H_MEANS), 2, len(self.samples), len(x))),
        )
        for index, sample in enumerate(self.samples):
            for seed, found in enumerate(polygons[:, self.image == index]):
                cared, _, shapes = counted(sample.instances, found)
                table, curved = ious(cared, shapes), _is_curved(cared)
                overlaps[index, seed] = table.max(1, initial=0).sum() / max(len(cared), 1)
                on_curved = table[curved].max(0, initial=0) > table[~curved].max(0, initial=0)
                tallies = (
                    tally_of(table, 0.5),
                    tally_of(table, 0.7),
                    tally_of(table[curved][:, on_curved], 0.7),
                )
                counts[:, :, index, seed] = [(2 * t.matched, t.truths + t.detections) for t in tallies]
        # Each image's share of the pooled H-mean, which is what a test on that measure pairs.
        shares = dict(zip(H_MEANS, counts[:, 0] / counts[:, 1].sum(1, keepdims=True).clip(1)))
        fitted = np.unique(self.image)
        by_seed = {"IoU with labels": overlaps[fitted].mean(0), **{k: v.sum(0) for k, v in shares.items()}}
        return Measures(by_seed, overlaps[fitted].mean(1), {k: v[fitted].mean(1) for k, v in shares.items()})


@dataclass(frozen=True, eq=False)
class ShapeComparison(Problem):
    """All that depends on the shape's cost and model follows `cost`, through `dataclasses.replace` too."""

    proposals: Proposals = field(kw_only=True)
    held_out: Proposals = field(kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(shape := self.cost, ShapeProblem):
            raise InputError("a shape problem's cost is a ShapeProblem(cost, model)")
        tuning: dict[str, Any] = {
            "groups": self.held_out.image,
            "measure": partial(self.held_out.measure, shape),
        }
        derived = {
            "bounds": shape.bounds,
            "start": shape.start,
            "widths": shape.model.is_width,
            "judge": replace(shape, cost=exact_overlap) if shape.cost is overlap else None,
            "measure": partial(self.proposals.measure, shape),
            "illustrate": partial(illustrate, self.proposals, shape),
            "validation": Problem(self.name, shape, shape.bounds, self.held_out.patches, **tuning),
        }
        vars(self).update(derived)


@cache
def rendered_dataset(name: str, seed: int, images: int = RENDERED_IMAGES) -> Dataset:
    folder = Path(tempfile.mkdtemp(prefix="lomt-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    write_dataset(folder, images, seed)
    return replace(load_dataset(folder), name=f"rendered {name}", notes=())


def _validation_part(path: Path, limit: int | None) -> list[Dataset]:
    try:
        dataset = load_dataset(path, "validation")
    except InputError:  # it has only a test split
        return []
    return [dataset.first(min(limit or VALIDATION_IMAGES, VALIDATION_IMAGES))] if dataset.samples else []


def shape_problem(
    data: Sequence[Path] = (),
    split: Any = "test",
    weights: Path | None = None,
    *,
    part: str | Preset = "",
    backbone: str | None = None,
    limit: int | None = None,
) -> Problem:
    """`part` is "box", "exact", "paper", `my_file.py:factory` or a preset."""
    detector = Detector.load(shape_preset(part), weights=weights, backbone=backbone)
    datasets = [
        d.first(limit) for d in [load_dataset(path, split) for path in data] or [rendered_dataset("text", 0)]
    ]
    if cropped := [dataset.name for dataset in datasets if dataset.cropped]:
        raise InputError(f"{cropped[0]} holds crops; the shape problem needs scenes")
    compared = {sample.image for dataset in datasets for sample in dataset.samples}
    held_out = [
        d
        for path in data
        for d in _validation_part(path, limit)
        if split != "test" or compared.isdisjoint(sample.image for sample in d.samples)
    ]
    held_out = held_out or [rendered_dataset("validation", 1, RENDERED_VALIDATION_IMAGES).first(limit)]
    proposals, tuning = Proposals.of(detector, datasets), Proposals.of(detector, held_out)
    shape, name = (
        ShapeProblem(detector.preset.cost, detector.preset.model),
        part if isinstance(part, str) else "own",
    )
    name = "" if name == "ribbons" else name
    judged = " The cost is 1 − IoU with the network's mask, judged exactly." if shape.cost is overlap else ""
    return ShapeComparison(
        f"shape:{name}" if name else "shape",
        shape,
        shape.bounds,
        proposals.patches,
        evaluations=detector.preset.evaluations,
        groups=proposals.image,
        unit="images",
        description=f"A ribbon for each of {len(proposals.image)} proposals in {_names(datasets)}. "
        f"{ABOUT.get(name, '')}{judged} "
        f"Settings are chosen on {len(tuning.samples)} validation images ({_names(held_out)}).",
        proposals=proposals,
        held_out=tuning,
    )
