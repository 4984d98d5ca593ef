"""Train ICMN from polygons, at the settings of LOMT §4.1.2."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import optax
import shapely
from flax import nnx
from jaxtyping import Array

from lomt_jax.data.labels import Dataset, Instance
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.icmn import Icmn
from lomt_jax.detect.merge import judge_with
from lomt_jax.detect.presets import LINES, WORDS
from lomt_jax.errors import InputError
from lomt_jax.eval.detection import detect_all, suited_to
from lomt_jax.eval.merging import Part, cut, evaluate_merging, labelled_pairs
from lomt_jax.geometry.outlines import to_outline, to_rungs
from lomt_jax.geometry.polygons import intersections, to_shapes
from lomt_jax.geometry.ribbon import VERTICES
from lomt_jax.runs.console import messages
from lomt_jax.train.loop import Losses, Task, Timetable, fit
from lomt_jax.train.sources import identity_of, training_scenes

REGRESSION_WEIGHT = 1.5  # λ
BATCH = 128
POSITIVES = 12  # of a batch: ten negatives to each
LEARNING_RATE = 0.005
MIRRORS = ((1, 1), (-1, 1), (1, -1), (-1, -1))
# A detector's parts are few beside the cut ones, but they are what the network will meet.
REAL_WEIGHT = 3


def icmn_loss(network: Icmn, batch: tuple[Array, Array, Array]) -> Losses:
    features, labels, targets = batch
    logits, outlines = network(features)
    distances = jnp.sum((outlines - targets) ** 2, -1).mean(-1)  # Eq. 8
    return {
        "classification": optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(),
        "regression": REGRESSION_WEIGHT * jnp.sum(labels * distances) / labels.sum(),
    }


def detected_parts(outlines: np.ndarray, instances: Sequence[Instance]) -> list[Part]:
    """Detections, each given to the label that holds most of it. Those on don't-care labels are left out."""
    shapes = to_shapes(outlines)
    shares = intersections(shapes, to_shapes([i.polygon for i in instances])) / shapely.area(shapes)[:, None]
    parts = []
    for outline, share in zip(outlines, shares):
        if share.max(initial=0) < 0.1:
            parts.append(Part(outline, -1))
        elif share.max() > 0.55 and not instances[share.argmax()].ignore:
            whole = to_rungs(to_outline(instances[share.argmax()].polygon))
            places = shapely.LineString(whole.mean(1)).project(shapely.points(outline), normalized=True)
            parts.append(Part(outline, int(share.argmax()), whole, (places.min(), places.max())))
    return parts


def _mirrored(instances: Sequence[Instance], mirror: tuple[int, int]) -> list[Instance]:
    return [replace(instance, polygon=instance.polygon * mirror) for instance in instances]


def _scenes_of_parts(
    datasets: Sequence[Dataset], real_images: int, seed: int
) -> Iterator[tuple[list[Part], int]]:
    rng = np.random.default_rng(seed)
    for dataset in datasets:
        for sample in dataset.samples:
            for mirror in MIRRORS:
                yield cut(rng, _mirrored(sample.instances, mirror), dataset.unit), 1
        if photos := [sample for sample in dataset.samples if sample.image][:real_images]:
            detector = suited_to(Detector.load(), dataset, lines=False).with_preset(merge_words=None)
            for sample, found in detect_all(detector, replace(dataset, samples=photos)):
                for mirror in MIRRORS:
                    outlines = np.reshape([to_outline(p * mirror) for p in found.polygons], (-1, VERTICES, 2))
                    yield detected_parts(outlines, _mirrored(sample.instances, mirror)), REAL_WEIGHT


def train_icmn(
    data: Sequence[Path],
    out: Path,
    *,
    steps: int = 30_000,
    minutes: float | None = None,
    real_images: int = 300,
    seed: int = 0,
) -> Path:
    """Word labels give weights that heal split words, and line labels weights that make lines.

    Where a data set has images, the detector's own fragments on up to `real_images` of them are added.
    """
    datasets, validation = training_scenes(data, need_images=False)
    if len({dataset.unit for dataset in datasets}) > 1:
        raise InputError(
            "neighbouring words are one line but two words: train on word or line labels, not both"
        )
    rule = replace(LINES if validation.unit == "line" else WORDS, threshold=0.5)
    rows = []
    for parts, weight in _scenes_of_parts(datasets, real_images, seed):
        for pair, whole in labelled_pairs(parts, rule):
            target = np.zeros((VERTICES, 2), np.float32) if whole is None else pair.encode(whole).clip(-1, 1)
            rows += [(pair.features(), np.int32(whole is not None), target)] * weight
    if len({label for _, label, _ in rows}) < 2:
        raise InputError(
            "these labels give no pairs of both kinds: ICMN needs long instances, and neighbours"
        )
    features, labels, targets = map(np.stack, zip(*rows))
    positives, negatives = np.flatnonzero(labels), np.flatnonzero(labels == 0)
    messages.print(f"{len(positives)} pairs to merge and {len(negatives)} to keep apart")

    def batch(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        chosen = np.concatenate([rng.choice(positives, POSITIVES), rng.choice(negatives, BATCH - POSITIVES)])
        return features[chosen], labels[chosen], targets[chosen]

    task = Task(
        model=Icmn(rngs=nnx.Rngs(seed)),
        loss=icmn_loss,
        batch=batch,
        optimizer=optax.adam(LEARNING_RATE),
        validate=lambda network: evaluate_merging(validation, rule, judge_with(network)).to_dict(),
        settings={
            "task": "icmn",
            **identity_of(datasets),
            "real_images": real_images,
        },
    )
    return fit(
        task, Timetable(steps=steps, checkpoint_every=5000, validate_every=15_000, minutes=minutes), out, seed
    )
