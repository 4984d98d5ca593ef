"""Detect, straighten and read."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Literal, overload

import numpy as np

from lomt_jax import devices
from lomt_jax import weights as stored
from lomt_jax.data.images import Grey, ImageSource, to_grey
from lomt_jax.data.pictures import Picture, only_page, pictures
from lomt_jax.data.prefetch import batches, on_successes, prefetch, raising
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.results import Detections
from lomt_jax.errors import InputError, choose
from lomt_jax.geometry.outlines import from_quadrilateral
from lomt_jax.geometry.polygons import box_corners
from lomt_jax.nn.word_net import WordNet
from lomt_jax.recognize.char_net import CharNet, CharRecognizer
from lomt_jax.recognize.decoding import NOTHING, Reading, best_character
from lomt_jax.recognize.doubts import is_text
from lomt_jax.recognize.in_context import read_in_context
from lomt_jax.recognize.lexicon import Lexicon
from lomt_jax.recognize.looks import Look, Recognizer, is_blank, look_at_crops
from lomt_jax.recognize.word_reader import WordRecognizer
from lomt_jax.runs.console import messages

Crop = Literal["word", "char"]
Words = str | os.PathLike[str] | Iterable[str]

# The detector's preset, the shipped weights, and what they are loaded into.
READERS: dict[str, tuple[str, str, Any, Any]] = {
    "default": ("default", "words", WordNet, WordRecognizer),
    "accurate": ("accurate", "words", WordNet, WordRecognizer),
    "lomt": ("lomt", "words", WordNet, WordRecognizer),
    "dghpso": ("swt", "chars", CharNet, CharRecognizer),
    "paper": ("swt", "chars", CharNet, CharRecognizer),
    "tuned": ("swt", "chars-tuned", CharNet, CharRecognizer),
}
CROPS_AT_ONCE, CROPS_ON_ACCELERATOR = 64, 1024


def load_recognizer(preset: str = "default", weights: str | os.PathLike[str] | None = None) -> Recognizer:
    _, name, network, recognizer = choose("preset", preset, READERS)
    return recognizer(stored.load(network, weights or stored.shipped(name)))


def within(lexicon: Lexicon | None, look: Look) -> Reading:
    return look.reading if lexicon is None or look.frames is None else lexicon.best(look.frames)


def transcribed(found: Detections, looks: list[Look], lexicon: Lexicon | None, keep_all: bool) -> Detections:
    readings = [within(lexicon, look) for look in looks]
    kept = [k for k, word in enumerate(zip(found.scores, looks, readings)) if keep_all or is_text(*word)]
    found = replace(found, polygons=found.polygons[kept], scores=found.scores[kept])
    return _with_readings(found, [readings[k] for k in kept])


def read_characters(recognizer: Recognizer, crops: Sequence[Grey]) -> list[Reading]:
    pairs = zip(crops, recognizer.characters(crops))
    return [
        NOTHING if is_blank(crop) else best_character(frames, recognizer.alphabet) for crop, frames in pairs
    ]


@dataclass(eq=False)
class Reader:
    recognizer: Recognizer
    detector: Detector | None  # None takes each whole image as one word or character
    crop: Crop = "word"
    lexicon: Lexicon | None = None
    keep_illegible: bool = False

    @classmethod
    def load(
        cls,
        preset: str = "default",
        *,
        crop: Crop | None = None,
        lexicon: Words | None = None,
        weights: str | os.PathLike[str] | None = None,
        size: int | None = None,
        detector: Detector | None = None,
        keep_illegible: bool = False,
    ) -> Reader:
        """`lexicon` is a file or a list of words. `weights` are the recognizer's."""
        if crop not in (None, "word", "char"):
            raise InputError(f"crop must be word or char, not {crop!r}")
        if crop == "char" and lexicon is not None:
            raise InputError("a lexicon holds words, so it cannot be used on character crops")
        recognizer = load_recognizer(preset, weights)
        words = None if lexicon is None else _lexicon(lexicon, recognizer.alphabet)
        return cls(
            recognizer,
            None if crop else detector or Detector.load(READERS[preset][0], size=size),
            crop or "word",
            words,
            keep_illegible,
        )

    @overload
    def __call__(self, images: ImageSource) -> Detections: ...
    @overload
    def __call__(self, images: list[Any] | tuple[Any, ...]) -> list[Detections]: ...
    def __call__(self, images: Any) -> Detections | list[Detections]:
        """Takes what a `Detector` takes. The result's `texts` go with its `polygons`."""
        if isinstance(images, list | tuple):
            return list(self.stream(images))
        return self.with_texts([self.detector(images) if self.detector else _whole(only_page(images))])[0]

    def stream(self, sources: Iterable[Any], *, keep_going: bool = False) -> Iterator[Any]:
        """As `Detector.stream`. The words of neighbouring images are read together."""
        most = CROPS_ON_ACCELERATOR if devices.has_accelerator() else CROPS_AT_ONCE
        found = (
            batches(pictures(sources, _whole), most, lambda whole: whole.image.size // 3)
            if self.detector is None
            else self.detector.batches(sources)
        )
        read = partial(on_successes, self.with_texts)
        # Decoding is Python's work, which leaves a core free to find the next batch's words.
        is_overlapped = self.detector is not None and devices.is_lone_cpu()
        results = chain.from_iterable(prefetch(read, found, 1) if is_overlapped else map(read, found))
        return results if keep_going else raising(results)

    def with_texts(self, batch: list[Detections]) -> list[Detections]:
        if self.detector is None:
            readings = self.read([to_grey(found.image) for found in batch])
            return [_with_readings(found, [reading]) for found, reading in zip(batch, readings)]
        keep_all = self.keep_illegible or self.detector.lines or not self.recognizer.is_calibrated
        return [
            transcribed(found, looks, self.lexicon, keep_all)
            for found, looks in read_in_context(self.recognizer, batch, as_words=not self.detector.lines)
        ]

    def read(self, crops: Sequence[Grey]) -> list[Reading]:
        """Grey crops, each of one word or character."""
        if self.crop == "char":
            return read_characters(self.recognizer, crops)
        return [within(self.lexicon, look) for look in look_at_crops(self.recognizer, crops)]


def _with_readings(found: Detections, readings: list[Reading]) -> Detections:
    return replace(found, texts=[r.text for r in readings], text_scores=np.array([r.score for r in readings]))


def _whole(picture: Picture) -> Detections:
    outline = from_quadrilateral(box_corners(0, 0, *picture.pixels.shape[1::-1]))
    return Detections(outline[None], np.ones(1), picture.pixels, source=picture.source)


def _lexicon(words: Words, alphabet: str) -> Lexicon:
    lexicon = (
        Lexicon.read(words, alphabet) if isinstance(words, str | os.PathLike) else Lexicon(words, alphabet)
    )
    if lexicon.unreadable:
        count, example = len(lexicon.unreadable), lexicon.unreadable[0]
        messages.print(f"lexicon: left out {count} outside the reader's alphabet, such as {example!r}")
    return lexicon
