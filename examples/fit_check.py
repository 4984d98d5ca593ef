"""Fit the weights with which the detector checks a doubtful proposal, on validation images.

python examples/fit_check.py total-text/ icdar2015/ icdar2003/ msra-td500/ born-digital/
"""

import sys

import numpy as np
import shapely
from scipy.optimize import minimize
from scipy.special import expit

from lomt_jax import Detector
from lomt_jax.data.datasets import load_dataset
from lomt_jax.detect.checking import WEIGHTS, Checked, evidence
from lomt_jax.eval.detection import suited_to
from lomt_jax.geometry.polygons import intersections, ious, to_shapes

check, rows, matches = Checked(), [], []
for dataset in (load_dataset(path, "validation") for path in sys.argv[1:]):
    detector = suited_to(Detector.load(), dataset)
    scenes = (scene for batch in detector.scenes(dataset.samples) for scene in batch)
    for sample, scene in zip(dataset.samples, scenes):
        doubtful = [proposal for proposal in check.propose(scene) if proposal.score < check.sure]
        shapes = to_shapes(detector.fit(detector.patches(scene, doubtful)) * scene.to_original)
        cared, ignored = (to_shapes([i.polygon for i in sample.instances if i.ignore == f]) for f in (0, 1))
        on_cared, on_ignored = (
            intersections(shapes, labels).max(1, initial=0) > shapely.area(shapes) / 2
            for labels in (cared, ignored)
        )
        is_right = on_cared if dataset.unit == "line" else ious(shapes, cared).max(1, initial=0) > 0.5
        rows.append(evidence(scene, doubtful)[~on_ignored])
        matches.append(is_right[~on_ignored])
x, y = np.concatenate(rows), np.concatenate(matches)


def loss(weights):  # cross-entropy, with a slight pull to zero
    logits = x @ weights
    value = np.sum(np.logaddexp(0, logits) - y * logits) + 0.005 * weights @ weights
    return value, x.T @ (expit(logits) - y) + 0.01 * weights


print(dict(zip(WEIGHTS, minimize(loss, np.zeros(x.shape[1]), jac=True).x.round(2).tolist())))
