"""Everything that `lomt eval` reports for one data set."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from lomt_jax.data.labels import Dataset
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.presets import LINES, WORDS
from lomt_jax.errors import choose
from lomt_jax.eval.ablation import Ablation
from lomt_jax.eval.breakdown import CAUSES, error_causes
from lomt_jax.eval.detection import detect_all
from lomt_jax.eval.gallery import Gallery
from lomt_jax.eval.merging import evaluate_merging, geometric_judge
from lomt_jax.eval.protocols import PROTOCOLS, Scores, total
from lomt_jax.eval.recognition import END_TO_END, Lexicons, end_to_end, evaluate_recognizer
from lomt_jax.recognize.looks import Recognizer


@dataclass(frozen=True)
class Evaluation:
    protocol: str = "iou"
    recognizer: Recognizer | None = None
    ablation: bool = False
    gallery: Gallery | None = None

    def __call__(self, detector: Detector, dataset: Dataset) -> dict[str, Any]:
        """The detector runs as it is; `detection.suited_to` gives it the data set's size and unit."""
        report: dict[str, Any] = {
            "dataset": dataset.name,
            "images": len(dataset.samples),
            "skipped": dict(dataset.skipped),
            "notes": list(dataset.notes),
        }
        if not dataset.cropped:
            report |= self._detection(detector, dataset)
        if self.recognizer and dataset.unit != "line":
            readings = evaluate_recognizer(self.recognizer, dataset)
            if readings.accuracies():
                report["reading"] = readings.to_dict()
        return report

    def _detection(self, detector: Detector, dataset: Dataset) -> dict[str, Any]:
        choose("protocol", self.protocol, PROTOCOLS)
        tallies: dict[str, list[Scores]] = {self.protocol: [], dataset.own_protocol or self.protocol: []}
        causes: Counter[str] = Counter()
        lexicons, spotted = self.recognizer and Lexicons(dataset, self.recognizer.alphabet), []
        ablation = Ablation(detector) if self.ablation else None
        for sample, found in ablation.run(dataset) if ablation else detect_all(detector, dataset):
            if self.recognizer and lexicons and lexicons.all_words and not detector.lines:
                spotted.append(end_to_end(self.recognizer, lexicons, sample, found))
            for name, scores in tallies.items():
                scores.append(PROTOCOLS[name](sample.instances, found.polygons))
            causes += error_causes(sample.instances, found.polygons)
            if self.gallery:
                self.gallery.offer(dataset.name, sample, found, tallies[self.protocol][-1])
        chosen, *own = ({"protocol": name, **total(scores).to_dict()} for name, scores in tallies.items())
        read = dict(zip(END_TO_END, (total(each).to_dict() for each in zip(*spotted))))
        stages = [
            {"preset": preset, "stage": stage, **{name: s.hmean for name, s in scores.items()}}
            for (preset, stage), scores in (ablation.scores() if ablation else {}).items()
        ]
        return {name: part for name, part in (("end_to_end", read), ("ablation", stages)) if part} | {
            "size": detector.preset.size,
            "unit": "line" if detector.lines else "word",
            **chosen,
            "own_protocol": own[0] if own else None,
            "errors": {cause: causes[cause] for cause in CAUSES},
        }


def merging_report(detector: Detector, dataset: Dataset) -> dict[str, Any]:
    """ICMN beside a geometric rule, on parts cut from the labels."""
    preset = detector.preset
    rule = (preset.merge_lines or LINES) if dataset.unit == "line" else (preset.merge_words or WORDS)
    judges = {"ICMN": rule.judge(), "geometric rule": geometric_judge}
    rows = [
        {"merger": name, **evaluate_merging(dataset, rule, judge).to_dict()} for name, judge in judges.items()
    ]
    return {
        "dataset": dataset.name,
        "images": len(dataset.samples),
        "skipped": dict(dataset.skipped),
        "notes": list(dataset.notes),
        "merging": rows,
    }
