"""Training the character classifier, as a problem for any optimizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from lomt_jax import optim
from lomt_jax.data.crops import LabelledCrop, labelled_crops
from lomt_jax.data.images import Grey
from lomt_jax.data.labels import Dataset
from lomt_jax.errors import InputError
from lomt_jax.recognize.char_net import CLASSES, class_of, squared_error

SAMPLES_PER_CLASS = 10  # Table 3's 430
STARTING_WEIGHTS = optim.Box(-1.0, 1.0)  # §3.2
MAX_WEIGHT = 6.0  # the paper gives none; in wider bounds, a swarm stalls where every sigmoid is flat


class Examples(NamedTuple):
    inputs: Float[Array, "examples ..."]
    labels: Int[Array, "examples"]


@dataclass(frozen=True)
class ClassifierError:
    """The squared error of a Flax module, as a function of its weights."""

    graph: nnx.GraphDef

    def __call__(self, weights: Any, examples: Examples) -> Float[Array, ""]:
        return squared_error(nnx.merge(self.graph, weights)(examples.inputs), examples.labels)

    def accuracy(self, weights: Any, examples: Examples) -> float:
        return float(np.mean(nnx.merge(self.graph, weights)(examples.inputs).argmax(-1) == examples.labels))


def bounds_like(weights: Any) -> optim.Box:
    return optim.Box(jax.tree.map(lambda w: np.full(w.shape, -MAX_WEIGHT, np.float32), weights), MAX_WEIGHT)


def letters_of(datasets: Sequence[Dataset]) -> list[LabelledCrop]:
    return [c for d in datasets for c in labelled_crops(d) if c.is_character and class_of(c.text) is not None]


def with_classes(
    letters: Sequence[LabelledCrop], per_class: int | None = None
) -> tuple[list[Grey], Int[np.ndarray, "n"]]:
    """Crops and their classes: all of them, or the same random few of each class every time."""
    if not letters:
        raise InputError("the data has no crops or boxes of single letters, as Chars74K and ICDAR 2003 have")
    labels = np.array([class_of(letter.text) for letter in letters], np.int32)
    chosen = np.arange(len(labels))
    if per_class is not None:
        shuffled = np.random.default_rng(0).permutation(chosen)
        chosen = np.concatenate([shuffled[labels[shuffled] == k][:per_class] for k in range(len(CLASSES))])
    return [letters[index].grey for index in chosen.tolist()], labels[chosen]
