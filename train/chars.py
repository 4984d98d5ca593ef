"""Train the second paper's classifier with any optimizer."""

from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from flax import nnx

from lomt_jax import optim, weights
from lomt_jax.data.datasets import load_dataset
from lomt_jax.errors import InputError, choose
from lomt_jax.recognize import char_problem
from lomt_jax.recognize.char_net import HOGS, CharNet, features, fitness
from lomt_jax.recognize.char_problem import ClassifierError, Examples, letters_of, with_classes
from lomt_jax.runs.console import messages
from lomt_jax.train.sources import training_part

PARTICLES = 300
EVALUATIONS = PARTICLES + 100_000 * 3 * PARTICLES  # Table 3's generations, with DGHPSO's local search
CHUNK = 1_000_000


def train_chars(
    data: Sequence[Path],
    out: Path,
    optimizer: optim.Optimizer | None = None,
    *,
    evaluations: int = EVALUATIONS,
    hog: str = "paper",
    per_class: int = char_problem.SAMPLES_PER_CLASS,
    minutes: float | None = None,
    seed: int = 0,
) -> Path:
    """By default with DGHPSO at Table 3's settings. Returns the weights file."""
    choose("HOG", hog, HOGS)
    if not data:
        raise InputError("name at least one data set with --data")

    def examples(crops: list[np.ndarray], labels: np.ndarray) -> Examples:
        return jax.device_put(Examples(features(crops, hog), labels))  # type: ignore[arg-type]

    training = examples(*with_classes(letters_of([training_part(path) for path in data]), per_class))
    held_out = letters_of([load_dataset(data[0], "validation")])
    validation = examples(*with_classes(held_out)) if held_out else None
    graph, template = nnx.split(CharNet(hog, rngs=nnx.Rngs(0)))
    cost = ClassifierError(graph)

    def report(result: optim.Result) -> dict[str, float]:
        weights.save(nnx.merge(graph, result.x), out / weights.FILE_IN_RUN, np.float32)
        metrics = {
            "fitness": float(fitness(result.value)),
            "training_accuracy": cost.accuracy(result.x, training),
        }
        if validation is not None:
            metrics["validation_accuracy"] = cost.accuracy(result.x, validation)
        messages.print(
            f"{result.evaluations:,} evaluations: " + ", ".join(f"{k} {v:.4f}" for k, v in metrics.items())
        )
        return metrics

    optim.minimize_in_chunks(
        cost,
        optimizer or optim.dghpso(particles=PARTICLES),
        char_problem.bounds_like(template),
        key=jax.random.key(seed),
        evaluations=evaluations,
        chunk=CHUNK,
        out=out,
        minutes=minutes,
        report=report,
        args=training,
        start_range=char_problem.STARTING_WEIGHTS,
    )
    return out / weights.FILE_IN_RUN
