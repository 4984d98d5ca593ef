"""Recognise a data set from its layout, and read one of its splits."""

import os
import string
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lomt_jax.data.formats import crop_list, tagsets
from lomt_jax.data.images import is_image
from lomt_jax.data.label_files import by_image_key, is_label_file, read_label_files, without_points_and_lines
from lomt_jax.data.labels import Dataset, Sample, Unit
from lomt_jax.errors import InputError

Split = Literal["train", "validation", "test"]
CHARS74K_CLASSES = string.digits + string.ascii_uppercase + string.ascii_lowercase


@dataclass(frozen=True)
class Folders:
    """A split with one label file per image. Each field holds glob patterns, the preferred one first."""

    images: tuple[str, ...]
    labels: tuple[str, ...]
    quadrilaterals: bool = False

    def present(self, root: Path) -> bool:
        return _label_source(root, self.labels) is not None

    def read(self, root: Path, skipped: Counter[str]) -> list[Sample]:
        source = _label_source(root, self.labels)
        assert source is not None
        labels = read_label_files(source, self.quadrilaterals)
        folders = [folder for pattern in self.images for folder in _glob(root, pattern) if folder.is_dir()]
        images = by_image_key(
            [str(path) for folder in folders for path in folder.iterdir() if is_image(path)]
        )
        skipped += Counter({"image without a label file": len(images.keys() - labels.keys())})
        return [
            Sample(
                key, Path(images[key]) if key in images else None, without_points_and_lines(found, skipped)
            )
            for key, found in labels.items()
        ]


@dataclass(frozen=True)
class Index:
    """A split listed in one XML file."""

    patterns: tuple[str, ...]
    cropped: bool = False
    folder_says: str = ""  # "Train" or "Test", where only the folder's name tells the split

    def present(self, root: Path) -> bool:
        split = "Train" if "train" in root.resolve().name.lower() else "Test"
        return self.folder_says in ("", split) and any(_glob(root, pattern) for pattern in self.patterns)

    def read(self, root: Path, skipped: Counter[str]) -> list[Sample]:
        index = next(path for pattern in self.patterns for path in _glob(root, pattern))
        samples = tagsets.read_crops(index) if self.cropped else tagsets.read_scenes(index)
        return _with_images_found(samples)


@dataclass(frozen=True)
class CropList:
    """A folder of crops with a `gt.txt`."""

    folder: str

    def present(self, root: Path) -> bool:
        # Beside an image named gt, that file would be its polygons.
        return (root / self.folder / "gt.txt").is_file() and not any(
            map(is_image, (root / self.folder).glob("gt.*"))
        )

    def read(self, root: Path, skipped: Counter[str]) -> list[Sample]:
        return _with_images_found(crop_list.read_crops(root / self.folder / "gt.txt"))


def _with_images_found(samples: list[Sample]) -> list[Sample]:
    return [s if s.image and s.image.is_file() else replace(s, image=None) for s in samples]


class ClassFolders:
    """Chars74K: a folder of crops for each character."""

    def _folders(self, root: Path) -> list[Path]:
        parents = ("English/Img/GoodImg/Bmp/", "Img/GoodImg/Bmp/", "GoodImg/Bmp/", "Bmp/", "")
        return [folder for parent in parents for folder in _glob(root, f"{parent}Sample0[0-6][0-9]")]

    def present(self, root: Path) -> bool:
        return bool(self._folders(root))

    def read(self, root: Path, skipped: Counter[str]) -> list[Sample]:
        return [
            Sample(path.stem, path, text=CHARS74K_CLASSES[int(folder.name[-3:]) - 1])
            for folder in self._folders(root)
            for path in sorted(filter(is_image, folder.iterdir()))
        ]


@dataclass(frozen=True)
class Layout:
    name: str
    train: Folders | Index | CropList | ClassFolders
    test: Folders | Index | CropList | None  # None: it has no test split of its own
    unit: Unit = "word"
    size: int | None = None
    cropped: bool = False
    own_protocol: str | None = None


def _total_text(split: str) -> Folders:
    parents = ("txt_format", "Groundtruth/Polygon", "groundtruth_text/Groundtruth/Polygon", "Polygon")
    return Folders(
        (f"Images/{split}", f"{split.lower()}_images"),
        (*(f"{parent}/{split}" for parent in parents), f"{split.lower()}_gts"),
    )


def _ctw1500(split: str, newer_labels: str) -> Folders:
    return Folders((f"{split}/text_image", f"{split}_images"), (f"{split}/text_label_curve", newer_labels))


def _icdar2003_scenes(parent: str, split: str = "") -> Index:
    return Index(
        tuple(f"{parent}{name}.xml" for name in ("segmentation", "words", "locations")), False, split
    )


def _icdar2003_crops(kind: str, split: str) -> Index:
    return Index((f"{kind}.xml",), cropped=True, folder_says=split)


def _own(folder: str) -> Folders:
    return Folders((folder, f"{folder}/images"), (f"{folder}/labels", f"{folder}/gt", folder))


LAYOUTS = (
    Layout("CTW1500", _ctw1500("train", "ctw1500_train_labels"), _ctw1500("test", "gt_ctw1500"), "line"),
    Layout("Total-Text", _total_text("Train"), _total_text("Test"), own_protocol="deteval"),
    Layout(
        "ICDAR 2015",
        Folders(("ch4_training_images",), ("ch4_training_localization_transcription_gt*",), True),
        Folders(("ch4_test_images",), ("Challenge4_Test_Task1_GT*",), True),
        size=1280,
    ),
    Layout(  # its test labels are not public, so the validation images stand in
        "ICDAR 2017 MLT",
        Folders(("ch8_training_images*",), ("ch8_training_localization_transcription_gt*",), True),
        Folders(("ch8_validation_images",), ("ch8_validation_localization_transcription_gt*",), True),
        size=1024,
    ),
    Layout(
        "ICDAR 2013",
        Folders(("Challenge2_Training_Task12_Images",), ("Challenge2_Training_Task1_GT*",)),
        Folders(("Challenge2_Test_Task12_Images",), ("Challenge2_Test_Task1_GT*",)),
    ),
    Layout(
        "MSRA-TD500",
        Folders(("train",), ("train/*.gt",)),
        Folders(("test",), ("test/*.gt",)),
        "line",
        own_protocol="td500",
    ),
    Layout(
        "ICDAR 2003",
        _icdar2003_scenes("SceneTrialTrain/"),
        _icdar2003_scenes("SceneTrialTest/"),
        size=512,
        own_protocol="icdar2003",
    ),
    Layout(
        "ICDAR 2003",
        _icdar2003_scenes("", "Train"),
        _icdar2003_scenes("", "Test"),
        size=512,
        own_protocol="icdar2003",
    ),
    Layout(
        "ICDAR 2003 words", _icdar2003_crops("word", "Train"), _icdar2003_crops("word", "Test"), cropped=True
    ),
    Layout(
        "ICDAR 2003 characters",
        _icdar2003_crops("char", "Train"),
        _icdar2003_crops("char", "Test"),
        "char",
        cropped=True,
    ),
    Layout("SVT", Index(("train.xml",)), Index(("test.xml",)), size=1024, own_protocol="icdar2003"),
    Layout("Chars74K", ClassFolders(), None, "char", cropped=True),
    Layout("listed crops", CropList("train"), CropList("test"), cropped=True),
    Layout("listed crops", CropList("."), CropList("."), cropped=True),
    Layout("polygon files", _own("train"), _own("test")),
    Layout("polygon files", _own("."), _own(".")),
)


def _glob(root: Path, pattern: str) -> list[Path]:
    return [root] if pattern == "." else sorted(root.glob(pattern))


def _label_source(root: Path, patterns: tuple[str, ...]) -> Path | None:
    """The first zip, or folder with label files, that a pattern finds."""
    for path in (path for pattern in patterns for path in _glob(root, pattern)):
        if path.suffix == ".zip" or (path.is_dir() and any(map(is_label_file, os.listdir(path)))):
            return path
        if path.is_file() and is_label_file(path.name):
            return path.parent
    return None


def load_dataset(path: str | os.PathLike[str], split: Split = "test", *, need_images: bool = True) -> Dataset:
    """Read a split. `train` and `validation` are the two parts of the data set's own training split."""
    root = Path(path)
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    layout = next((x for x in LAYOUTS if x.train.present(root) or (x.test and x.test.present(root))), None)
    if layout is None:
        known = ", ".join(dict.fromkeys(layout.name for layout in LAYOUTS))
        raise InputError(f"{root}: not laid out as any of {known}")
    if split == "test" and layout.test is None:
        split = "validation"
    source = layout.test if split == "test" else layout.train
    if source is None or not source.present(root):
        raise InputError(f"{root}: has no {'test' if split == 'test' else 'train'} split of {layout.name}")
    skipped: Counter[str] = Counter()
    samples = source.read(root, skipped)
    if need_images:
        missing = sum(sample.image is None for sample in samples)
        if missing == len(samples):
            raise InputError(f"{root}: no image goes with the {layout.name} labels")
        skipped += Counter({"label without an image": missing})
        samples = [sample for sample in samples if sample.image]
    name = root.resolve().name if layout.name in ("polygon files", "listed crops") else layout.name
    dataset = Dataset(name, samples, layout.unit, layout.size, layout.cropped, layout.own_protocol, skipped)
    return dataset if split == "test" else dataset.hold_out()[split == "validation"]
