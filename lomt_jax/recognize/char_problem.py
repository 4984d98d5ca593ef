"""Training the character classifier, as a problem for any optimizer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from lomt_jax import devices, optim
from lomt_jax.data.crops import LabelledCrop, labelled_crops
from lomt_jax.data.images import Grey
from lomt_jax.data.labels import Dataset
from lomt_jax.errors import InputError
from lomt_jax.recognize.char_net import CLASSES, CharNet, class_of, logits_of, sigmoid

SAMPLES_PER_CLASS = 10  # Table 3's 430
STARTING_WEIGHTS = optim.Box(-1.0, 1.0)  # §3.2
MAX_WEIGHT = 50.0  # the paper gives none; within the limit on speed, a swarm stays clear of this
SHRINKAGE = 0.1  # of the scatter within classes, towards a sphere


class Examples(NamedTuple):
    inputs: Float[Array, "examples ..."]
    labels: Int[Array, "examples"]


def squared_error(outputs: Float[Array, "43 batch"], wanted: Float[Array, "43 batch"]) -> Float[Array, ""]:
    """Eq. 19's MSE, summed over the outputs: as a mean, answering all zeros would beat every table."""
    return jnp.sum((outputs - wanted) ** 2) / outputs.shape[1]


def fitness(error: Any) -> Any:
    return 1 / (1 + error)


def _one_at_a_time(function: Callable) -> Callable:
    """Under `vmap`, a loop: one particle's activations stay in a core's cache, and a swarm's do not."""
    looped = jax.custom_jvp(jax.custom_batching.sequential_vmap(function))
    looped.defjvp(lambda primals, tangents: jax.jvp(function, primals, tangents))
    return looped


@dataclass(frozen=True)
class ClassifierError:
    """The error of a Flax module that has `logits` and `softmax`, as a function of its weights."""

    graph: nnx.GraphDef

    @classmethod
    def of(cls, network: Any) -> tuple[ClassifierError, Any]:
        """With the weights to search, which leave out a fixed projection: examples come projected."""
        searched = nnx.clone(network)
        searched.projection = None
        graph, template = nnx.split(searched)
        return cls(graph), template

    def __call__(self, weights: Any, examples: Examples) -> Float[Array, ""]:
        network: Any = nnx.merge(self.graph, weights)
        wanted = jnp.float32(examples.labels == jnp.arange(len(CLASSES))[:, None])

        def error(logits: Array, wanted: Array) -> Float[Array, ""]:
            if network.softmax:
                return (jax.nn.logsumexp(logits, 0).sum() - jnp.sum(logits * wanted)) / logits.shape[1]
            return squared_error(sigmoid(logits), wanted)

        if devices.has_accelerator() or not isinstance(network, CharNet):
            return error(network.logits(examples.inputs), wanted)
        in_turn = _one_at_a_time(lambda kernels, x, wanted: error(logits_of(kernels, x), wanted))
        return in_turn(*jax.lax.optimization_barrier((*network.columns(examples.inputs), wanted)))

    def accuracy(self, weights: Any, examples: Examples) -> float:
        network: Any = nnx.merge(self.graph, weights)
        return float(np.mean(network.logits(examples.inputs).argmax(0) == examples.labels))


def bounds_like(weights: Any, limit: float = MAX_WEIGHT) -> optim.Box:
    return optim.Box(jax.tree.map(lambda w: np.full(w.shape, -limit, np.float32), weights), limit)


def fit_projection(
    layer: nnx.Linear, features: Float[np.ndarray, "n features"], labels: Int[np.ndarray, "n"]
) -> None:
    """Set a layer to Fisher's linear discriminants, with unit scatter within a class, and a constant 1."""
    from scipy.linalg import eigh

    _, member = np.unique(labels, return_inverse=True)
    means = np.stack([features[member == k].mean(0) for k in range(member.max() + 1)])
    within = np.cov(features - means[member], rowvar=False)
    within += (SHRINKAGE * np.trace(within) / len(within) + 1e-9) * np.eye(len(within))
    kernel = eigh(np.cov(means, rowvar=False, bias=True), within)[1][:, ::-1][:, : layer.out_features].copy()
    kernel[:, -1] = 0
    bias = np.r_[-features.mean(0) @ kernel[:, :-1], 1]
    layer.kernel[...], layer.bias[...] = jnp.asarray(kernel), jnp.asarray(bias)  # type: ignore[index]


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
