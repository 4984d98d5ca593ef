"""Find the files that a labelling tool saved, the split of each, and the images that they name."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from lomt_jax.data.formats import coco, labelme, paddle
from lomt_jax.data.images import is_image
from lomt_jax.data.label_files import without_points_and_lines
from lomt_jax.data.labels import Sample
from lomt_jax.errors import InputError
from lomt_jax.runs.files import decode

SPLITS = {"train": r"train(ing)?", "test": r"test(ing)?", "valid": r"val(id|idation)?"}


@dataclass(frozen=True)
class Tool:
    name: str
    suffix: str
    sign: str  # a pattern that its files hold, and others do not
    read: Callable[[Path], list[Sample]]
    preferred: str = ""  # a pattern for the name of the file to take, where it saves several for a split

    def wrote(self, file: Path) -> bool:
        is_candidate = file.suffix.lower() == self.suffix and not file.name.startswith(".") and file.is_file()
        return is_candidate and re.search(self.sign, decode(file.read_bytes(), file)) is not None


LABELME = Tool("labelme", ".json", r'"shapes"\s*:', labelme.read)
TOOLS = (
    LABELME,
    Tool("COCO JSON", ".json", r'"(annotations|data_list)"\s*:', coco.read, "textspotting|textdet|instances"),
    Tool("PaddleOCR", ".txt", r"\t\[\s*(\]|\{)", paddle.read, "label"),
)


@dataclass(frozen=True)
class ToolFiles:
    """Those of one split."""

    tool: Tool
    files: tuple[Path, ...]

    def present(self, root: Path) -> bool:
        return bool(self.files)

    def read(self, root: Path, skipped: Counter[str]) -> list[Sample]:
        samples: dict[Path | str, Sample] = {}
        for file in self.files if self.tool is LABELME else [self._chosen()]:
            for sample in self.tool.read(file):
                image = _image_named(sample.name, file, root if root.is_dir() else root.parent)
                instances = without_points_and_lines(sample.instances, skipped)
                name = image.name if image and self.tool is LABELME else sample.name
                if (image or name) in samples:
                    raise InputError(f"{file}: {image or name} is labelled twice; keep one")
                samples[image or name] = replace(sample, name=name, image=image, instances=instances)
        folders = {sample.image.parent for sample in samples.values() if sample.image}
        if self.tool is LABELME:
            others = sum(is_image(path) and path not in samples for f in folders for path in f.iterdir())
            skipped += Counter({"image without a label file": others})
        return list(samples.values())

    def _chosen(self) -> Path:
        for word in ("" if len(self.files) == 1 else self.tool.preferred).split("|"):
            if len(named := [file for file in self.files if word in file.name.lower()]) == 1:
                return named[0]
        raise InputError(f"{self.files[0]} and {self.files[1]} could each be the labels; name one of them")


def _image_named(name: str, file: Path, root: Path) -> Path | None:
    """By its whole path from a usual folder, or else by less of it, since folders get moved and renamed."""
    subset = file.stem.partition("_")[2]  # CVAT's
    homes = dict.fromkeys([file.parent, root, file.resolve().parent.parent])
    folders = [home / below for home in homes for below in ("", f"images/{subset}", "images", "imgs")]
    path = PurePosixPath(name)
    tails = (PurePosixPath(*path.parts[k:]) for k in range(len(path.parts)))
    places = (folder / tail for tail in tails for folder in folders)
    renamed = file.with_suffix(path.suffix) if is_image(Path(name)) else None  # with its labelme file
    found = next((place for place in places if is_image(place) and place.is_file()), renamed)
    return found.resolve() if found and found.is_file() else None


def _split_of(file: Path, root: Path, tool: Tool) -> str | None:
    place = file.relative_to(root)
    words = str(place.parent if tool is LABELME else place).lower()
    return next(
        (split for split, word in SPLITS.items() if re.search(rf"(?<![a-z]){word}(?![a-z])", words)), None
    )


def find_tool_files(root: Path) -> tuple[ToolFiles, ToolFiles] | None:
    """The training and the test split, which are equal where the files name none. `root` may be one file."""
    for depth in ("*", "*/*") if root.is_dir() else ("",):
        for tool in TOOLS:
            if not (files := tuple(filter(tool.wrote, sorted(root.glob(depth)) if depth else [root]))):
                continue
            train, test, valid = (
                tuple(file for file in files if depth and _split_of(file, root, tool) == split)
                for split in SPLITS
            )
            if len(files) == 1 or not (train or test or valid):
                return (ToolFiles(tool, files),) * 2
            return ToolFiles(tool, train), ToolFiles(tool, test or valid)
    return None
