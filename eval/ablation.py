"""LOMT's Table 3, with controls, from one pass of the network."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from lomt_jax.data.labels import Dataset
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.east.boxes import RotatedBoxes
from lomt_jax.detect.presets import PRESETS, WORDS, Preset
from lomt_jax.detect.scene import Scene
from lomt_jax.errors import InputError
from lomt_jax.eval.protocols import PROTOCOLS, Found, Scores, total
from lomt_jax.runs.console import progress_bar

MEASURES = ("iou", "iou70", "tiou")


def standard_presets() -> dict[str, Preset]:
    paper = PRESETS["paper"]
    assert isinstance(paper.propose, RotatedBoxes)
    shrunk = replace(paper, propose=replace(paper.propose, shrunk=True))
    return {"default": PRESETS["default"], "paper": paper, "paper, shrunk map": shrunk}


def _stages(detector: Detector, scene: Scene) -> Iterator[tuple[str, Found]]:
    preset, proposals = detector.preset, detector.preset.propose(scene)
    patches = detector.patches(scene, proposals)
    fitted = detector.fit(patches)

    def finished(outlines: np.ndarray, **changes: object) -> np.ndarray:
        return detector.with_preset(**changes).finish(scene, proposals, outlines).polygons

    yield "rectangles (EAST alone)", [proposal.box() * scene.to_original for proposal in proposals]
    yield "traced contour", [proposal.contour() * scene.to_original for proposal in proposals]
    yield (
        "starting ribbon",
        finished(detector.with_preset(optimizer=None).fit(patches), merge_words=None, merge_lines=None),
    )
    yield "+ swarm", finished(fitted, merge_words=None, merge_lines=None)
    yield "+ ICMN", finished(fitted, merge_words=preset.merge_words or WORDS)


def ablate(
    detector: Detector, dataset: Dataset, presets: Mapping[str, Preset] | None = None
) -> dict[tuple[str, str], dict[str, Scores]]:
    """Scores by preset and stage, then by measure, with the detector's network, size and unit."""
    if detector.network is None:
        raise InputError("the ablation needs a preset with a network")
    variants = {
        name: replace(detector, preset=preset) for name, preset in (presets or standard_presets()).items()
    }
    tallies: dict[tuple[str, str], dict[str, list[Scores]]] = defaultdict(lambda: defaultdict(list))
    with_boxes = detector.with_preset(propose=RotatedBoxes())
    scenes = (scene for batch in with_boxes.scenes(dataset.samples) for scene in batch)
    with progress_bar() as bar:
        for sample, scene in bar.track(
            zip(dataset.samples, scenes), len(dataset.samples), description="ablation"
        ):
            for name, variant in variants.items():
                for stage, polygons in _stages(variant, scene):
                    for measure in MEASURES:
                        tallies[name, stage][measure].append(PROTOCOLS[measure](sample.instances, polygons))
    return {
        row: {measure: total(each) for measure, each in measures.items()} for row, measures in tallies.items()
    }
