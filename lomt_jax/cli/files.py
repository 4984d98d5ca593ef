"""Run a detector or reader over files, and write what was asked for. A bad file stops only itself."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, filterfalse
from pathlib import Path
from typing import Any

from PIL import Image

from lomt_jax.data.images import is_image, save_png
from lomt_jax.detect.results import Detections
from lomt_jax.errors import InputError
from lomt_jax.runs.console import messages, progress_bar
from lomt_jax.runs.files import write_whole

NAMED = 3  # of the skipped files of each kind


@dataclass(frozen=True)
class Outputs:
    draw: Path | None = None
    crops: Path | None = None
    icdar: Path | None = None
    as_json: bool = False

    def write(self, path: Path, name: str, found: Detections) -> None:
        name += f".page{found.page}" if found.page else ""
        if self.draw:
            save_png(found.draw(), self.draw / f"{name}.overlay.png")
        if self.crops:
            for number, crop in enumerate(found.crops()):
                save_png(Image.fromarray(crop), self.crops / f"{name}.crop{number}.png")
        if self.icdar:
            write_whole(self.icdar / f"res_{name}.txt", found.to_icdar())
        print(
            json.dumps({"image": str(path), **found.to_dict()}) if self.as_json else _as_text(path, found),
            flush=True,
        )


def _as_text(path: Path, found: Detections) -> str:
    page = f", page {found.page}" if found.page else ""
    lines = [f"{path}{page}: {len(found)} instance{'s' * (len(found) != 1)}"]
    for index, (polygon, score) in enumerate(zip(found.polygons, found.scores)):
        text = (
            ""
            if found.texts is None or found.text_scores is None
            else f"{found.texts[index]:<16}  {found.text_scores[index]:.2f}  "
        )
        lines.append(f"  {text}{score:.2f}  " + " ".join(f"{x:.0f},{y:.0f}" for x, y in polygon))
    return "\n".join(lines)


def output_names(images: Sequence[Path]) -> dict[Path, str]:
    """Each image's stem, numbered where its outputs would replace another image's, or an input."""
    stems = [image.stem.casefold() for image in images]
    taken = {stem.rpartition(marker)[0] for stem in stems for marker in (".overlay", ".crop", ".page")}
    reserved, names = set(stems), {}
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
    for image, stem in zip(images, stems):
        name = image.stem
        while name.casefold() in taken or (name != image.stem and name.casefold() in reserved):
            name = f"{image.stem}-{next(numbers[stem])}"
        names[image] = name
        taken.add(name.casefold())
    return names


def find_images(path: Path) -> list[Path]:
    """A file as given, or the images in and below a folder, in name order. The others are named."""
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.rglob("*") if not file.name.startswith(".") and not file.is_dir())
    skipped = defaultdict(list)
    for file in filterfalse(is_image, files):
        skipped[file.suffix.lower()].append(str(file.relative_to(path)))
    for names in skipped.values():
        more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
        messages.print(
            f"{path}: skipped {len(names)} × file that is not an image: {', '.join(names[:NAMED])}{more}"
        )
    return list(filter(is_image, files))


def process_files(stream: Callable[..., Iterator[Any]], paths: Sequence[Path], outputs: Outputs) -> int:
    """`stream` is a Detector's or a Reader's. Returns how many files, pages or folders failed."""
    listed = {path: find_images(path) for path in paths}
    failures = [f"{path}: holds no images" for path, images in listed.items() if not images]
    for failure in failures:
        messages.print(failure)
    names = output_names(list(dict.fromkeys(image for images in listed.values() for image in images)))
    for folder in filter(None, (outputs.draw, outputs.crops, outputs.icdar)):
        folder.mkdir(parents=True, exist_ok=True)
    with progress_bar(beside_results=True) as bar:
        for found in bar.track(stream(names, keep_going=True), len(names), description=""):
            if isinstance(found, InputError):
                failures.append(str(found))
                messages.print(str(found))
                continue
            path, frames = found.source.path, found.source.frames
            if frames > 1:
                messages.print(f"{path}: skipped {frames - 1} × later frame of an animation")
            outputs.write(path, names[path], found)
    return len(failures)
