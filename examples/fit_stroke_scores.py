"""Fit the weights with which the stroke-width detector scores a line, on ICDAR 2003's training scenes.

python examples/fit_stroke_scores.py icdar2003/
"""

import sys

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from lomt_jax.data.datasets import load_dataset
from lomt_jax.detect.presets import PRESETS
from lomt_jax.detect.scene import Scene
from lomt_jax.eval.protocols import icdar2003

preset, rows, matches = PRESETS["swt"], [], []
for sample in load_dataset(sys.argv[1], "train").samples:
    scene = Scene.of(sample.pixels(), preset.size)
    for line, traits in zip(*preset.propose.candidates(scene.pixels)):
        rows.append(traits)
        words = [box * scene.to_original for box in preset.propose.word_boxes(line)]
        matches.append(icdar2003(sample.instances, words).precision)
x, y = np.array([list(row.values()) for row in rows], float), np.array(matches)


def loss(weights):  # cross-entropy, with a slight pull to zero
    logits = x @ weights
    value = np.sum(np.logaddexp(0, logits) - y * logits) + 0.05 * weights @ weights
    return value, x.T @ (expit(logits) - y) + 0.1 * weights


print(dict(zip(rows[0], minimize(loss, np.zeros(x.shape[1]), jac=True).x.round(2).tolist())))
