"""Change one thing at a time in the `paper` preset, and score it on Total-Text's validation part.

python examples/paper_study.py total-text/
"""

import sys
from dataclasses import replace

from lomt_jax import Detector
from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.labels import Sample
from lomt_jax.detect import shape_costs, starts
from lomt_jax.eval.protocols import iou, total
from lomt_jax.runs.console import percent, print_table

dataset = load_dataset(sys.argv[1], "validation")
paper = Detector.load("paper").with_preset(merge_words=None)
scenes = [scene for batch in paper.scenes(dataset.samples, Sample.pixels) for scene in batch]
characters = paper.preset.start


def mask_centerline(proposal, scene):
    """MSER's characters are still counted, but the mask gives the centerline and the width."""
    found, start = characters(proposal, scene), starts.from_pixels(proposal)
    return start._replace(characters=found.characters, radius=found.radius)


changes = {
    "nothing": {},
    "EAST's boxes alone": {"start": starts.from_box, "optimizer": None},
    "no swarm: MSER's ribbon as it starts": {"optimizer": None},
    "r1 of 0.1, not 0.25": {"start": replace(characters, radius=0.1)},
    "r1 of 0.5": {"start": replace(characters, radius=0.5)},
    "widths around 0.62 characters, not 0.5": {"start": replace(characters, half_width=0.62)},
    "the shrunk score map": {"propose": replace(paper.preset.propose, shrunk=True)},
    "IoU with the mask as the cost": {"cost": shape_costs.overlap},
    "no fallback for short chains": {"start": replace(characters, min_characters=2, min_span=0)},
    "centerline from the mask": {"start": mask_centerline},
    "centerline from the mask, no swarm": {"start": mask_centerline, "optimizer": None},
}
rows = []
for name, change in changes.items():
    pairs = list(zip(dataset.samples, paper.with_preset(**change).detect(scenes)))
    scores = (total(iou(s.instances, found.polygons, t) for s, found in pairs) for t in (0.5, 0.7))
    rows.append([name, *(percent(score.hmean) for score in scores)])
print_table(["change", "IoU 0.5", "IoU 0.7"], rows)

fitted = [characters(p, scene).radius > 0 for scene in scenes for p in paper.preset.propose(scene)]
print(f"MSER gives a centerline for {sum(fitted)} of {len(fitted)} proposals")
