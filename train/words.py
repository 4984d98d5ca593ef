"""Train the default word reader."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from lomt_jax import weights
from lomt_jax.data.alphabet import DEFAULT_ALPHABET, FORMAT_1_ALPHABET, alphabet_of, as_typed
from lomt_jax.data.crops import LabelledCrop, labelled_crops
from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.images import to_grey
from lomt_jax.data.labels import Dataset
from lomt_jax.data.lettering import bundled_fonts
from lomt_jax.data.synthetic import random_background
from lomt_jax.errors import InputError
from lomt_jax.eval.recognition import evaluate_recognizer
from lomt_jax.nn.word_net import WordNet
from lomt_jax.recognize.spelling import extended
from lomt_jax.recognize.word_reader import WordRecognizer
from lomt_jax.runs.checkpoints import resumable_settings
from lomt_jax.runs.console import messages
from lomt_jax.runs.identity import fingerprint
from lomt_jax.train.loop import Losses, Task, Timetable, fit
from lomt_jax.train.muon import hold_then_fall, muon
from lomt_jax.train.sources import identity_of, training_part
from lomt_jax.train.texts import Texts
from lomt_jax.train.word_samples import Strips

GROUNDS_PER_DATASET = 150


def ctc_loss(network: WordNet, batch: tuple[Array, Array]) -> Losses:
    strips, labels = batch
    logits = network(strips)
    losses = optax.ctc_loss(logits, np.zeros(logits.shape[:2]), labels, (labels == 0).astype(float))
    # A label with more doubled letters than the frames can separate has no alignment at all.
    return {"ctc": (losses * (losses < 1e4)).sum() / (labels > 0).sum()}


def _crops_within(alphabet: str, dataset: Dataset, path: Path) -> list[LabelledCrop]:
    crops = [
        c._replace(text=as_typed(c.text, alphabet)) for c in labelled_crops(dataset, margin=0.3, height=60)
    ]
    if not crops:
        raise InputError(f"{path}: has no transcriptions")
    known = set(alphabet)
    if left_out := [crop.text for crop in crops if not known.issuperset(crop.text)]:
        lacking = "".join(sorted(set("".join(left_out)) - known))
        messages.print(
            f"{dataset.name}: left out {len(left_out)} of {len(crops)} labels, such as {left_out[0]!r}: "
            f"the alphabet lacks {lacking!r}"
        )
    return [crop for crop in crops if known.issuperset(crop.text)]


def _starting_network(start: str, seed: int) -> WordNet:
    if start == "random":
        return WordNet(rngs=nnx.Rngs(seed))
    return weights.load(WordNet, weights.shipped("words") if start == "shipped" else start)


def train_words(
    data: Sequence[Path],
    out: Path,
    *,
    steps: int = 7_000,
    minutes: float | None = None,
    start: str = "shipped",
    learning_rate: float = 3e-3,
    batch: int = 64,
    echo: int = 1,
    checkpoint_every: int = 500,
    fonts: Sequence[Path] = (),
    vocabulary: Sequence[str] = (),
    alphabet: str | None = None,
    seed: int = 0,
) -> Path:
    """Train on rendered words and the data sets' real crops. `batch` counts strips of 96 pixels.

    `start` is "shipped", "random" or a weights file. `alphabet` holds the symbols to learn, by default the
    start's; "default" names the usual ones. The first data set's validation part is scored.
    """
    datasets = [training_part(path) for path in data]
    symbols = alphabet and (DEFAULT_ALPHABET if alphabet == "default" else alphabet_of(alphabet))
    # A checkpoint holds every weight, so a run resumes whatever has become of the file it started from.
    begun_with = resumable_settings(out)
    network = _starting_network("random" if begun_with else start, seed)
    symbols = symbols or (begun_with.get("alphabet", FORMAT_1_ALPHABET) if begun_with else network.alphabet)
    real = [_crops_within(symbols, dataset, path) for path, dataset in zip(data, datasets)]
    known = _starting_network(str(out), seed) if begun_with and weights.locate(out).exists() else network
    labels = [crop.text for crops in real for crop in crops]
    network = network.with_symbols(symbols, extended(known.vocabulary, [*vocabulary, *labels]))
    rng = np.random.default_rng(seed)
    photos = [s.pixels() for d in datasets if not d.cropped for s in d.samples[:GROUNDS_PER_DATASET]]
    grounds = [to_grey(image) for image in photos or [random_background(rng, 320, 240) for _ in range(50)]]
    # Signs use other words than dictionaries do, so the labels' words are a third of the vocabulary.
    seen = sorted({crop.text.lower() for crops in real for crop in crops if not crop.is_character})
    words = [*vocabulary, *seen * max(len(vocabulary) // max(len(seen), 1) // 2, 1)]
    validation = load_dataset(data[0], "validation") if data else None

    def validate(network: WordNet) -> dict[str, float]:
        if not (validation and validation.samples):
            return {}
        return evaluate_recognizer(WordRecognizer(network), validation).accuracies()

    settings = {
        "start": start,
        "learning_rate": learning_rate,
        "batch": batch,
        "the vocabulary": fingerprint("\n".join(vocabulary).encode()),
        "alphabet": network.alphabet,
    }
    task = Task(
        model=network,
        loss=ctc_loss,
        batch=Strips(
            real, grounds, fonts or bundled_fonts(), Texts(words, network.alphabet), batch * 32 * 96
        ),
        optimizer=optax.chain(optax.clip_by_global_norm(5.0), muon(hold_then_fall(learning_rate, steps))),
        validate=validate,
        settings={"task": "words", **identity_of(datasets, fonts), **settings},
        echo=echo,
    )
    every = {"checkpoint_every": checkpoint_every, "validate_every": 4 * checkpoint_every}
    return fit(task, Timetable(steps=steps, minutes=minutes, **every), out, seed)
