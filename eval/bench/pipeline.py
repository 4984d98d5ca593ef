"""Detection and reading, beside RapidOCR at its defaults."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import cv2
import numpy as np

from lomt_jax.data.alphabet import fold
from lomt_jax.data.crops import labelled_crops
from lomt_jax.data.labels import Dataset, Sample
from lomt_jax.data.synthetic import render_page
from lomt_jax.detect.detector import BATCH_IMAGES, Detector
from lomt_jax.detect.scene import Scene
from lomt_jax.eval.bench.timing import Row, duration, in_turns, installed, once, warm
from lomt_jax.eval.protocols import iou, same_words, total
from lomt_jax.recognize.reader import Reader
from lomt_jax.runs.console import percent

SWT_IMAGES = 32
PAGE_WORDS = (250, 2000, 8000)


@cache
def _rapidocr() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})


def _beside_rapidocr(
    case: str,
    count: int,
    ours: Callable[[], Any],
    peer: Callable[[], Any],
    measure: str,
    judge: Callable[[Any], str],
) -> Row:
    """The judged pass also warms each up."""
    notes = f"{measure} {judge(ours())}"
    if not installed("rapidocr"):
        return Row(case, in_turns(ours)[0] / count, notes=notes)
    notes += f"; the peer's {judge(peer())}"
    seconds, theirs = in_turns(ours, peer)
    return Row(case, seconds / count, "RapidOCR", theirs / count, notes)


def _hmean(samples: list[Sample], found: list[Any]) -> str:
    return percent(total(iou(sample.instances, polygons) for sample, polygons in zip(samples, found)).hmean)


def detection(dataset: Dataset) -> Iterator[Row]:
    """From files to polygons."""
    detector, samples = Detector.load(), dataset.samples

    def ours() -> list[np.ndarray]:
        return [found.polygons for found in detector.stream(samples)]

    def peer() -> list[Any]:
        detect = partial(_rapidocr(), use_det=True, use_cls=False, use_rec=False)
        return [[] if (boxes := detect(str(s.image)).boxes) is None else boxes for s in samples]

    first, _ = once(ours)
    case, measure = f"detect, per image of {dataset.name}", "H-mean on words, where the peer finds lines:"
    yield _beside_rapidocr(case, len(samples), ours, peer, measure, partial(_hmean, samples))
    yield Row("  the first pass", first / len(samples), notes="with compiling, or loading from the cache")
    yield from _stages(detector, samples)


def _stages(detector: Detector, samples: list[Sample]) -> Iterator[Row]:
    seconds = Counter[str]()

    def timed(stage: str, work: Any, *arguments: Any) -> Any:
        spent, result = once(partial(work, *arguments))
        seconds[stage] += spent  # type: ignore[assignment]
        return result

    for first in range(0, len(samples), BATCH_IMAGES):
        batch = samples[first : first + BATCH_IMAGES]
        scenes = [
            timed("decoding and scaling", lambda s: Scene.of(s.pixels(), detector.preset.size), s)
            for s in batch
        ]
        timed("after the network", detector.detect, timed("network", detector.add_maps, scenes))
    for stage, spent in seconds.items():
        yield Row(f"  {stage}", spent / len(samples), notes=f"{spent / seconds.total():.0%} when run in turn")


def pages() -> Iterator[Row]:
    """Rendered pages of one size of print, from pixels to polygons."""
    detector = Detector.load()
    for count in PAGE_WORDS:
        page, words = render_page(count)
        seconds, found = warm(partial(detector, page), repeats=1)
        notes = f"{duration(seconds / count)} a word; {iou(words, found.polygons).matched} found"
        yield Row(f"detect, a page of {count} words", seconds, notes=notes)


def reading(dataset: Dataset) -> Iterator[Row]:
    """From labelled crops in memory to text. Both get the same grey crops."""
    crops = [crop for crop in labelled_crops(dataset) if fold(crop.text) and not crop.is_character]
    if not crops:
        return

    def accuracy(texts: list[str]) -> str:
        return f"{np.mean([fold(text) == fold(crop.text) for text, crop in zip(texts, crops)]):.1%}"

    def ours() -> list[str]:
        return [reading.text for reading in reader.read([crop.grey for crop in crops])]

    def peer() -> Any:
        from rapidocr.ch_ppocr_rec import TextRecInput

        if _rapidocr().text_rec is None:
            _rapidocr()(images[0], use_det=False, use_cls=False, use_rec=True)  # loads its recognizer
        return _rapidocr().text_rec(TextRecInput(img=images)).txts  # in batches, as its pipeline passes them

    reader, images = Reader.load(crop="word"), [cv2.cvtColor(crop.grey, cv2.COLOR_GRAY2BGR) for crop in crops]
    yield _beside_rapidocr(f"read, per word of {dataset.name}", len(crops), ours, peer, "accuracy", accuracy)


def photos(dataset: Dataset) -> Iterator[Row]:
    """From files to text."""
    reader, samples = Reader.load(), dataset.samples

    def ours() -> list[Any]:
        return [found.texts for found in reader.stream(samples)]

    def peer() -> list[Any]:
        read = partial(_rapidocr(), use_det=True, use_cls=True, use_rec=True)
        return [getattr(read(str(sample.image)), "txts", None) or () for sample in samples]

    def f1(texts: list[Any]) -> str:
        return percent(total(same_words(sample.instances, own) for sample, own in zip(samples, texts)).hmean)

    yield _beside_rapidocr(
        f"read, per image of {dataset.name}", len(samples), ours, peer, "F1 of exact words", f1
    )


def stroke_widths(dataset: Dataset) -> Iterator[Row]:
    """One photo at a time, from its file."""
    for size in (None, 1024):
        detector = Detector.load("swt", size=size)
        detector(dataset.samples[0].pixels())
        times = [once(partial(detector, sample.image))[0] for sample in dataset.samples[:SWT_IMAGES]]
        yield Row(
            f"swt at {detector.preset.size}, per image of {dataset.name}",
            float(np.mean(times)),
            notes=f"slowest {max(times):.2f} s",
        )
