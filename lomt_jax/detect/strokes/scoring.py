"""How much a chain of letters looks like text: a logistic model, where the paper gives no rule."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

if TYPE_CHECKING:
    from lomt_jax.detect.strokes.words import Regions

CLEAR_CONTRAST, CLEAR_HEIGHT = 80, 40  # from which a letter counts fully
USUAL_ASPECT, USUAL_SLENDERNESS = 0.7, 7  # width over height, and height over stroke

# Fitted to ICDAR 2003's training scenes by examples/fit_stroke_scores.py.
WEIGHTS = {
    "constant": -5.24,
    "evidence": 0.2,
    "letters": 1.24,
    "contrast": 0.13,
    "height": 0.46,
    "spread of widths": -2.74,
    "uneven heights": -3.67,
    "uneven strokes": -0.8,
    "uneven colours": -0.49,
    "odd aspect": -1.05,
    "odd slenderness": -0.48,
    "density": 0.48,
    "fill": 0.78,
    "found again": 1.06,
}


def _bars(line: Regions) -> np.ndarray:
    """As a fence's are."""
    width, height = line.size
    return (width < 1.8 * line.stroke + 2) | (line.area > 0.75 * (width - 2) * (height - 2))


def evidence(line: Regions) -> float:
    """Letters count for more when sharp, closed, even in stroke and not mere bars."""
    sharpness = np.minimum(line.contrast / CLEAR_CONTRAST, 1) * np.minimum(line.size[1] / CLEAR_HEIGHT, 1)
    shape = np.sqrt(line.enclosure) * (1 - line.spread)
    return float(np.sum(sharpness * shape * np.where(_bars(line), 0.25, 1)))


def traits(line: Regions, is_repeated: bool) -> dict[str, float]:
    (width, height), contrast = line.size, line.contrast.mean()
    return {
        "constant": 1,
        "evidence": np.log(evidence(line) + 0.05),
        "letters": np.log(min(len(width), 12)),
        "contrast": np.log(contrast),
        "height": np.log(height.mean()),
        "spread of widths": line.spread.mean(),
        "uneven heights": height.std() / height.mean(),
        "uneven strokes": line.stroke.std() / line.stroke.mean(),
        "uneven colours": np.log(line.colour.std(0).mean() / contrast + 0.02),
        "odd aspect": abs(np.log(np.mean(width / height) / USUAL_ASPECT)),
        "odd slenderness": abs(np.log(np.mean(height / line.stroke) / USUAL_SLENDERNESS)),
        "density": min(width.sum() / np.ptp(line.boxes[:, ::2]), 1.2),
        "fill": np.mean(line.area / width / height),
        "found again": is_repeated,  # at another size or in another channel
    }


def scores(lines: Sequence[dict[str, float]]) -> Float[np.ndarray, "lines"]:
    """The expected match of each line's words with their labels."""
    return 1 / (1 + np.exp([-sum(WEIGHTS[name] * value for name, value in line.items()) for line in lines]))
