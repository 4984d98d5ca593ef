"""The character problems: the second paper's classifier, and a small CNN, which it names as future work."""

import string
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from lomt_jax.data.crops import LabelledCrop
from lomt_jax.data.datasets import Split, load_dataset
from lomt_jax.data.images import Grey
from lomt_jax.data.labels import Dataset
from lomt_jax.data.lettering import bundled_fonts, pick, typeset
from lomt_jax.errors import InputError
from lomt_jax.eval.compare.problem import Measures, Problem
from lomt_jax.eval.recognition import evaluate_recognizer
from lomt_jax.recognize.char_net import CLASSES, CharNet, CharRecognizer
from lomt_jax.recognize.char_problem import (
    SAMPLES_PER_CLASS,
    STARTING_WEIGHTS,
    ClassifierError,
    Examples,
    bounds_like,
    fitness,
    letters_of,
    with_classes,
)
from lomt_jax.recognize.hog import features

SIDE = 16


class SmallCnn(nnx.Module):
    """Six 5×5 filters at stride 2, their magnitudes pooled to 3×3, and a sigmoid layer: 2,472 weights.

    It takes each image's windows ready cut, which makes the convolution one product for a whole swarm.
    """

    softmax = False

    def __init__(self, *, rngs: nnx.Rngs) -> None:
        self.filters = nnx.Linear(5 * 5, 6, use_bias=False, rngs=rngs)
        self.output = nnx.Linear(3 * 3 * 6, len(CLASSES), use_bias=False, rngs=rngs)

    def logits(self, windows: Float[Array, "batch 2 2 9 25"]) -> Float[Array, "43 batch"]:
        # Magnitudes make dark and light letters alike.
        pooled = sum(jnp.abs(self.filters(windows[:, i, j])) for i in (0, 1) for j in (0, 1)) / 4
        # The scale and offset start the outputs near one chance in 43.
        return self.output(jnp.reshape(pooled, (len(windows), -1)) / 5).T - 3


def _windows(crops: Sequence[Grey]) -> Float[np.ndarray, "crops 2 2 9 25"]:
    """The 6×6 windows of each 16×16 thumbnail, grouped by their place in a pooling cell."""
    images = np.array(
        [cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for crop in crops], np.float32
    )
    images = (images - images.mean((1, 2), keepdims=True)) / (images.std((1, 2), keepdims=True) + 2)
    windows = np.lib.stride_tricks.sliding_window_view(images, (5, 5), (1, 2))[:, ::2, ::2]
    return windows.reshape(-1, 3, 2, 3, 2, 25).transpose(0, 2, 4, 1, 3, 5).reshape(-1, 2, 2, 9, 25)


def _rendered_letters(seed: int) -> list[LabelledCrop]:
    rng, fonts, letters = np.random.default_rng(seed), bundled_fonts(), []
    for letter in string.ascii_letters * SAMPLES_PER_CLASS:
        line = typeset(letter, pick(rng, fonts))
        left, top, right, bottom = (line.boxes[0] + rng.integers(1, 5, 4) * (-1, -1, 1, 1)).astype(int)
        ink = line.ink[top:bottom, left:right]
        grey = (200 - 0.6 * ink + rng.normal(0, 8, ink.shape)).clip(0, 255).astype(np.uint8)
        letters.append(LabelledCrop(grey, letter, True, 0))
    return letters


def _splits(paths: Sequence[Path], split: Split) -> list[Dataset]:
    found = []
    for path in paths:
        try:
            found.append(load_dataset(path, split))
        except InputError:  # a data set may lack a split, but not both
            load_dataset(path, "train" if split == "test" else "test")
    return found


def _measure(
    cost: ClassifierError, training: Examples, tests: dict[str, Examples], words: list[Dataset], x: Any
) -> Measures:
    runs = [jax.tree.map(itemgetter((seed, 0)), x) for seed in range(len(jax.tree.leaves(x)[0]))]
    by_seed = {
        name: np.array([cost.accuracy(run, examples) for run in runs]) for name, examples in tests.items()
    }
    by_seed["fitness"] = np.array([fitness(cost(run, training)) for run in runs])
    for dataset in words:
        recognizer = CharRecognizer(nnx.merge(cost.graph, runs[by_seed["fitness"].argmax()]))
        right = evaluate_recognizer(recognizer, dataset).words_with_lexicon
        by_seed[f"{dataset.name} words, fittest seed"] = np.array([np.mean(right)])
    return Measures(by_seed)


def char_problems(parts: Sequence[str], data: Sequence[Path] = ()) -> list[Problem]:
    """The first data set with a training split trains. The others' test splits test, or else its own."""
    words: list[Dataset] = []
    if data:
        source = _splits(data, "train")[:1]
        training, validation = letters_of(source), letters_of(_splits(data, "validation")[:1])
        tested = _splits(data, "test")
        tested = [d for d in tested if d.name not in [s.name for s in source]] or tested
        words = [dataset for dataset in tested if any(sample.lexicon for sample in dataset.samples)]
        tests = {f"accuracy on {d.name}": letters for d in tested if (letters := letters_of([d]))}
    else:
        training, validation = _rendered_letters(0), _rendered_letters(1)
        tests = {"test accuracy": _rendered_letters(2)}
    models: dict[str, tuple[nnx.Module, Callable, int, str]] = {
        "hog": (CharNet(rngs=nnx.Rngs(0)), features, 90_300, "The 36-10-43 network on HOG features"),
        "cnn": (SmallCnn(rngs=nnx.Rngs(0)), _windows, 9_300, "A small CNN on 16×16 pixels"),
    }
    problems = []
    for part in parts:
        model, inputs_of, evaluations, title = models[part]
        cost, template = ClassifierError.of(model)

        def examples(
            letters: list[LabelledCrop], per_class: int | None = None, inputs_of: Callable = inputs_of
        ) -> Examples:
            crops, labels = with_classes(letters, per_class)
            return Examples(inputs_of(crops), jnp.asarray(labels))

        args = examples(training, SAMPLES_PER_CLASS)
        problem = Problem(
            f"chars:{part}",
            cost,
            bounds_like(template),
            args,
            start_range=STARTING_WEIGHTS,
            evaluations=evaluations,
            particles=300 if part == "hog" else 50,
            measure=partial(
                _measure,
                cost,
                args,
                {k: examples(v) for k, v in tests.items()},
                words if part == "hog" else [],
            ),
            choose_by_measure=True,
            description=f"{title}, trained on {len(args.labels)} {'real' if data else 'rendered'} "
            "letters. The cost is the squared error, and fitness is 1 / (1 + cost). "
            "Settings are chosen by accuracy on validation letters.",
        )
        held_out = partial(_measure, cost, args, {"validation accuracy": examples(validation)}, [])
        problems.append(replace(problem, validation=replace(problem, measure=held_out)))
    return problems
