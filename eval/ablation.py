"""LOMT's Table 3, with controls, from one pass of the network."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from lomt_jax.data.labels import Dataset, Sample
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.east.boxes import RotatedBoxes
from lomt_jax.detect.presets import PRESETS, WORDS, Preset
from lomt_jax.detect.results import Detections
from lomt_jax.detect.scene import Scene
from lomt_jax.errors import InputError
from lomt_jax.eval.protocols import PROTOCOLS, Found, Scores, total
from lomt_jax.runs.console import progress_bar

MEASURES = ("iou", "iou70", "tiou")


def standard_presets() -> dict[str, Preset]:
    return {name: PRESETS[name] for name in ("default", "paper")}


def _stages(detector: Detector, scene: Scene) -> Iterator[tuple[str, Found]]:
    parts = detector.parts(scene)
    patches = detector.patches(scene, parts)
    fitted = detector.fit(patches)
    passed = [index for index, part in enumerate(parts) if not part.is_doubtful]
    proposals = [parts[index] for index in passed]
    unmerged = detector.with_preset(optimizer=None, merge_words=None, merge_lines=None)
    merging = detector.with_preset(merge_words=detector.preset.merge_words or WORDS)

    yield "rectangles (EAST alone)", [proposal.box() * scene.to_original for proposal in proposals]
    yield "traced contour", [proposal.contour() * scene.to_original for proposal in proposals]
    yield "starting ribbon", unmerged.finish(scene, proposals, unmerged.fit(patches)[passed]).polygons
    yield "+ swarm", unmerged.finish(scene, proposals, fitted[passed]).polygons
    yield "+ ICMN", merging.finish(scene, parts, fitted).polygons


class Ablation:
    """With the detector's network, size and unit."""

    def __init__(self, detector: Detector, presets: Mapping[str, Preset] | None = None) -> None:
        if detector.network is None:
            raise InputError("the ablation needs a preset with a network")
        self.detector = detector
        self.variants = {
            name: replace(detector, preset=p) for name, p in (presets or standard_presets()).items()
        }
        self.tallies: dict[tuple[str, str], dict[str, list[Scores]]] = defaultdict(lambda: defaultdict(list))

    def run(self, dataset: Dataset) -> Iterator[tuple[Sample, Detections]]:
        """Tally every stage, and hand on the detector's own results from the same maps."""
        with_boxes = self.detector.with_preset(propose=RotatedBoxes())
        scenes = (scene for batch in with_boxes.scenes(dataset.samples) for scene in batch)
        with progress_bar() as bar:
            for sample, scene in bar.track(
                zip(dataset.samples, scenes), len(dataset.samples), description="ablation"
            ):
                for name, variant in self.variants.items():
                    for stage, polygons in _stages(variant, scene):
                        for measure in MEASURES:
                            self.tallies[name, stage][measure].append(
                                PROTOCOLS[measure](sample.instances, polygons)
                            )
                yield sample, self.detector.detect([scene])[0]

    def scores(self) -> dict[tuple[str, str], dict[str, Scores]]:
        """By preset and stage, then by measure."""
        return {
            row: {name: total(each) for name, each in measures.items()}
            for row, measures in self.tallies.items()
        }
