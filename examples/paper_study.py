"""Change one thing at a time in the `paper` preset, and score it on Total-Text's validation part.

python examples/paper_study.py total-text/
"""

import sys
from dataclasses import replace

from lomt_jax import Detector, optim
from lomt_jax.data.datasets import load_dataset
from lomt_jax.detect import shape_costs, starts
from lomt_jax.detect.shape_models import Points
from lomt_jax.eval.protocols import iou, total
from lomt_jax.geometry.polygons import ious, to_shapes
from lomt_jax.runs.console import percent, print_table

dataset = load_dataset(sys.argv[1], "validation")
paper = Detector.load("paper").with_preset(merge_words=None)
scenes = [scene for batch in paper.scenes(dataset.samples) for scene in batch]
characters = paper.preset.start

no_mser = replace(characters, min_span=float("inf"))
changes = {
    "nothing": {},
    "EAST's boxes alone": {"start": starts.from_box, "optimizer": None, "cost": shape_costs.overlap},
    "no swarm: the ribbon as it starts": {"optimizer": None},
    "r1 of half a half-width, as the paper's ratio has it": {"model": Points(offsets=((0.5, 0.5),) * 7)},
    "no limit on speed": {"optimizer": optim.pso_tsa(max_speed=None)},
    "IoU with the mask as the cost": {"cost": shape_costs.overlap},
    "the mask's centerline for all": {"start": no_mser},
    "the mask's centerline for all, no swarm": {"start": no_mser, "optimizer": None},
}
rows = []
for name, change in changes.items():
    pairs = list(zip(dataset.samples, paper.with_preset(**change).detect(scenes)))
    scores = (total(iou(s.instances, found.polygons, t) for s, found in pairs) for t in (0.5, 0.7))
    rows.append([name, *(percent(score.hmean) for score in scores)])
print_table(["change", "IoU 0.5", "IoU 0.7"], rows)

found = []
for sample, scene in zip(dataset.samples, scenes):
    words = to_shapes([word.polygon for word in sample.instances if len(word.text) >= 4])
    for proposal in paper.preset.propose(scene):
        if ious(to_shapes([proposal.box() * scene.to_original]), words).max(initial=0) > 0.3:
            found.append(
                characters.through_characters(proposal, scene, starts.from_pixels(proposal)) is not None
            )
print(f"MSER gives the centerline of {sum(found)} of {len(found)} proposals on words of four letters or more")
