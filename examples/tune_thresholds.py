"""Tune the detector's thresholds for H-mean, which has no gradient, on a data set's validation images.

python examples/tune_thresholds.py total-text/ [EVALUATIONS]
"""

import sys

import jax

from lomt_jax import Detector, optim
from lomt_jax.data.datasets import load_dataset
from lomt_jax.detect.proposals import Components
from lomt_jax.eval.protocols import iou, total

samples, detector = load_dataset(sys.argv[1], "validation").samples, Detector.load()
scenes = [scene for batch in detector.scenes(samples) for scene in batch]  # the network runs once


def error(thresholds):
    propose = Components(**thresholds)
    outlines = ([p.contour() * scene.to_original for p in propose(scene)] for scene in scenes)
    return 1 - total(iou(sample.instances, found) for sample, found in zip(samples, outlines)).hmean


shipped = {"threshold": Components.threshold, "min_score": Components.min_score}
result = optim.minimize(
    optim.on_host(error),
    optim.pso(particles=5),
    optim.Box({"threshold": 0.2, "min_score": 0.5}, {"threshold": 0.8, "min_score": 0.95}),
    key=jax.random.key(0),
    evaluations=int(sys.argv[2]) if len(sys.argv) > 2 else 60,
    start=shipped,
)
print(
    f"H-mean {1 - error(shipped):.3f} as shipped, and {1 - result.value:.3f} with",
    jax.tree.map(float, result.x),
)
