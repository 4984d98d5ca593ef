"""Run a detector or reader over files, and write what was asked for. A bad file stops only itself."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, filterfalse
from pathlib import Path
from typing import Any

from lomt_jax.cli.outputs import Outputs
from lomt_jax.data.images import is_image
from lomt_jax.errors import InputError
from lomt_jax.runs.console import messages, progress_bar

NAMED = 3  # of the skipped files of each kind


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
    outputs.begin()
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
    outputs.end()
    return len(failures)
