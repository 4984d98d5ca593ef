"""Train the second paper's classifier with any optimizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
from flax import nnx

from lomt_jax import optim, weights
from lomt_jax.data.datasets import load_dataset
from lomt_jax.errors import InputError, choose
from lomt_jax.recognize import char_problem
from lomt_jax.recognize.char_net import CharNet
from lomt_jax.recognize.char_problem import ClassifierError, Examples, fitness, letters_of, with_classes
from lomt_jax.recognize.hog import HOGS, features
from lomt_jax.runs.console import messages
from lomt_jax.runs.folder import record_of
from lomt_jax.train.sources import training_part

CHUNK = 1_000_000
FORMAT_1_MAX_WEIGHT = 6.0  # run folders of format 1 were searched within this, and resume within it


@dataclass(frozen=True, kw_only=True)
class Recipe:
    hog: str = "paper"
    projected: int = 0  # linear discriminants to keep of the features, or 0 for the features themselves
    hidden: int = 10
    softmax: bool = False  # with cross-entropy, in place of sigmoids and Eq. 19's squared error
    per_class: int = char_problem.SAMPLES_PER_CLASS
    particles: int = 300
    generations: int = 100_000

    @property
    def evaluations(self) -> int:
        """What DGHPSO spends with its local search."""
        return self.particles * (1 + 3 * self.generations)


RECIPES = {
    "paper": Recipe(),  # Table 3
    "tuned": Recipe(
        hog="small", projected=36, hidden=0, softmax=True, per_class=300, particles=30, generations=16_000
    ),
}


def train_chars(
    data: Sequence[Path],
    out: Path,
    optimizer: optim.Optimizer | None = None,
    *,
    recipe: Recipe = RECIPES["paper"],
    evaluations: int | None = None,
    hog: str | None = None,
    per_class: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
) -> Path:
    """By default with DGHPSO at Table 3's settings. Returns the weights file."""
    choose("HOG", hog := hog or recipe.hog, HOGS)
    if not data:
        raise InputError("name at least one data set with --data")
    letters = letters_of([training_part(path) for path in data])
    network = CharNet(hog, recipe.hidden, recipe.projected, recipe.softmax, rngs=nnx.Rngs(0))
    if network.projection is not None:
        crops, labels = with_classes(letters)
        char_problem.fit_projection(network.projection, features(crops, hog), labels)

    def examples(crops: list[np.ndarray], labels: np.ndarray) -> Examples:
        return jax.device_put(Examples(network.inputs(features(crops, hog)), labels))  # type: ignore[arg-type]

    training = examples(*with_classes(letters, per_class or recipe.per_class))
    held_out = letters_of([load_dataset(data[0], "validation")])
    validation = examples(*with_classes(held_out)) if held_out else None
    cost, template = ClassifierError.of(network)

    def report(result: optim.Result) -> dict[str, float]:
        nnx.update(network, result.x)
        weights.save(network, out / weights.FILE_IN_RUN, np.float32)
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

    # Only a run that began in format 1 has that format's digest of its problem.
    narrow = (record := record_of(out)) is not None and "problem" in record.settings
    optim.minimize_in_chunks(
        cost,
        optimizer or optim.dghpso(particles=recipe.particles),
        char_problem.bounds_like(template, FORMAT_1_MAX_WEIGHT if narrow else char_problem.MAX_WEIGHT),
        key=jax.random.key(seed),
        evaluations=evaluations or recipe.evaluations,
        chunk=CHUNK,
        out=out,
        minutes=minutes,
        report=report,
        args=training,
        start_range=char_problem.STARTING_WEIGHTS,
    )
    return out / weights.FILE_IN_RUN
