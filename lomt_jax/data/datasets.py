"""Recognise a data set from its layout, and read one of its splits."""

import os
import re
import string
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from lomt_jax.data.formats import crop_list, tagsets
from lomt_jax.data.images import is_image
from lomt_jax.data.label_files import (
    by_image_key,
    image_key,
    is_label_file,
    read_label_files,
    without_points_and_lines,
)
from lomt_jax.data.labels import Dataset, Sample, Unit
from lomt_jax.data.orientation import as_labelled
from lomt_jax.data.tool_labels import TOOLS, ToolFiles, find_tool_files
from lomt_jax.errors import InputError
from lomt_jax.runs.user_code import is_reference, load_reference

Split = Literal["train", "validation", "test"]
LINE_SHARE = 0.3  # of a tool's transcriptions have a space, where it has labelled lines
CHARS74K_CLASSES = string.digits + string.ascii_uppercase + string.ascii_lowercase


@dataclass(frozen=True)
class Folders:
    """A split with one label file per image. Each field holds glob patterns, the preferred one first."""

    images: tuple[str, ...]
    labels: tuple[str, ...]
    quadrilaterals: bool = False
    fits: Callable[[Path], bool] = field(
        default=Path.exists, compare=False
    )  # where several data sets share these folder names

    def present(self, root: Path) -> bool:
        return (source := _label_source(root, self.labels)) is not None and self.fits(source)

    def _images(self, root: Path) -> list[str]:
        folders = [folder for pattern in self.images for folder in _glob(root, pattern) if folder.is_dir()]
        return [str(path) for folder in folders for path in folder.iterdir() if is_image(path)]

    def pair_up(self, root: Path) -> bool:
        """Whether some label file has an image of its name."""
        if (source := _label_source(root, self.labels)) is None or source.is_file():
            return source is not None
        keys = {image_key(name) for name in os.listdir(source) if is_label_file(name)}
        return not keys.isdisjoint(map(image_key, self._images(root)))

    def read(self, root: Path, skipped: Counter[str]) -> list[Sample]:
        source = _label_source(root, self.labels)
        assert source is not None
        labels, images = read_label_files(source, self.quadrilaterals), by_image_key(self._images(root))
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
    train: Folders | Index | CropList | ClassFolders | ToolFiles
    test: Folders | Index | CropList | ToolFiles | None  # None: it has no test split of its own
    unit: Unit = "word"
    size: int | None = None
    cropped: bool = False
    own_protocol: str | None = None
    note: str = ""
    is_users: bool = False


def _total_text(split: str) -> Folders:
    parents = ("txt_format", "Groundtruth/Polygon", "groundtruth_text/Groundtruth/Polygon", "Polygon")
    images = (f"Images/{split}", f"totaltext/Images/{split}", split)
    return Folders(images, (*(f"{parent}/{split}" for parent in parents), f"{split}/poly_gt_*"))


def _named(pattern: str) -> Callable[[Path], bool]:
    return lambda source: (
        source.is_dir()
        and all(re.fullmatch(pattern, image_key(name)) for name in os.listdir(source) if is_label_file(name))
    )


def _is_td500(source: Path) -> bool:
    """Its flags have become don't-care marks by now, which leaves no text."""
    return _named(r"img_\d{4}")(source) and not any(
        i.text for found in read_label_files(source).values() for i in found
    )


def _as_in_db(fits: Callable[[Path], bool], quadrilaterals: bool = False) -> tuple[Folders, Folders]:
    """DB gives every data set the same folders, so the files' names must tell them apart."""
    train, test = (Folders((f"{s}_images",), (f"{s}_gts",), quadrilaterals, fits) for s in ("train", "test"))
    return train, test


def _ctw1500(split: str) -> Folders:
    return Folders((f"{split}/text_image",), (f"{split}/text_label_curve",))


def _ctw1500_of_2020(split: str) -> Folders:
    own = f"ctw1500_{split}_labels"
    images = (f"{split}_images", f"ctw1500_{split}_images/{split}_images", f"{split}/text_image")
    labels = (own, f"{own}/{own}", f"{split}_labels/{'000????.txt' if split == 'test' else '????.xml'}")
    return Folders(images, (*labels, "gt_ctw1500") if split == "test" else labels)


def _icdar2003_scenes(parent: str, split: str = "") -> Index:
    return Index(
        tuple(f"{parent}{name}.xml" for name in ("segmentation", "words", "locations")), False, split
    )


def _icdar2003_crops(kind: str, split: str) -> Index:
    return Index((f"{kind}.xml",), cropped=True, folder_says=split)


def _own(folder: str) -> Folders:
    labels = (f"{folder}/labels", f"{folder}/gt", folder, f"{folder}_gts", f"{folder}_labels")
    return Folders((folder, f"{folder}/images", f"{folder}_images"), labels)


LAYOUTS = (
    Layout("CTW1500", _ctw1500("train"), _ctw1500("test"), "line"),
    Layout(
        "CTW1500",
        _ctw1500_of_2020("train"),
        _ctw1500_of_2020("test"),
        "line",
        note="these are the labels of 2020, whose scores cannot be compared with the first release's",
    ),
    Layout("Total-Text", _total_text("Train"), _total_text("Test"), own_protocol="deteval"),
    Layout("Total-Text", *_as_in_db(_named(r"img\d+")), own_protocol="deteval"),
    Layout("MSRA-TD500", *_as_in_db(_is_td500), "line", own_protocol="td500"),
    Layout("ICDAR 2015", *_as_in_db(_named(r"img_\d{1,3}|img_1000"), quadrilaterals=True), size=1280),
    Layout(
        "ICDAR 2015",
        Folders(("ch4_training_images",), ("ch4_training_localization_transcription_gt*",), True),
        Folders(("ch4_test_images",), ("Challenge4_Test_Task1_GT*", "Challenge4_Test_Task4_GT*"), True),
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
        own_protocol="icdar2013",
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
    Layout("listed crops", CropList("train"), CropList("test"), cropped=True, is_users=True),
    Layout("listed crops", CropList("."), CropList("."), cropped=True, is_users=True),
    Layout("polygon files", _own("train"), _own("test"), is_users=True),
    Layout("polygon files", _own("."), _own("."), is_users=True),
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
    """Read a split. `train` and `validation` are the two parts of the data set's own training split.

    `path` may be `my_file.py:load`, a function from "train" or "test" to a `Dataset`.
    """
    whole = "test" if split == "test" else "train"
    dataset = (
        load_reference(str(path))(whole) if is_reference(str(path)) else _read(Path(path), whole, need_images)
    )
    if not isinstance(dataset, Dataset):
        raise InputError(f"{path} must return a Dataset")
    return dataset if split == "test" else dataset.hold_out()[split == "validation"]


def _layout_of(root: Path) -> Layout:
    if not root.exists():
        raise InputError(f"{root}: no such folder")
    fitting = (x for x in LAYOUTS if x.train.present(root) or (x.test and x.test.present(root)))
    layout = next(fitting, None) if root.is_dir() else None
    # Tools leave text files too, which are named after no image.
    is_certain = layout and (
        not layout.is_users
        or layout.cropped
        or any(isinstance(part, Folders) and part.pair_up(root) for part in (layout.train, layout.test))
    )
    if not is_certain and (splits := find_tool_files(root)):
        return Layout(splits[0].tool.name, *splits, is_users=True)
    if layout is None:
        known = ", ".join(dict.fromkeys(each.name for each in (*LAYOUTS, *TOOLS)))
        raise InputError(f"{root}: not laid out as any of {known}")
    return layout


def _holds_lines(samples: list[Sample]) -> bool:
    texts = [instance.text for sample in samples for instance in sample.instances if instance.text]
    return sum(" " in text for text in texts) > LINE_SHARE * len(texts)


def _read(root: Path, split: str, need_images: bool) -> Dataset:
    layout = _layout_of(root)
    if split == "test" and layout.test is None:
        return _read(root, "train", need_images).hold_out()[1]
    source = layout.test if split == "test" else layout.train
    if source is None or not source.present(root):
        raise InputError(f"{root}: has no {split} split of {layout.name}")
    skipped: Counter[str] = Counter()
    samples = source.read(root, skipped)
    if need_images:
        missing = sum(sample.image is None for sample in samples)
        if missing == len(samples):
            raise InputError(f"{root}: no image goes with the {layout.name} labels")
        skipped += Counter({"label without an image": missing})
        samples = [sample for sample in samples if sample.image]
    notes = [layout.note] if layout.note else []
    if layout.is_users and not layout.cropped:
        samples = _as_labelled(samples, notes)
    if isinstance(source, ToolFiles) and _holds_lines(samples):
        layout = replace(layout, unit="line")
        notes.append("its transcriptions have spaces, so its labels are taken as lines")
    name = root.resolve().name if layout.is_users else layout.name
    dataset = Dataset(name, samples, layout.unit, layout.size, layout.cropped, layout.own_protocol, skipped)
    if split == "test" and layout.test == layout.train:
        notes.append(
            f"has no test split, so this includes the {len(dataset.hold_out()[0].samples)} images that "
            "`lomt train` would train on; --split validation leaves them out"
        )
    return replace(dataset, notes=tuple(notes))


def _as_labelled(samples: list[Sample], notes: list[str]) -> list[Sample]:
    pairs = list(map(as_labelled, samples))
    for upright, where in ((True, "the upright photo"), (False, "the stored pixels, which alone they fit")):
        if names := [sample.name for sample, is_turned in pairs if is_turned and sample.upright == upright]:
            notes.append(
                f"{len(names)} × EXIF rotation, as in {names[0]}: the labels are taken to lie on {where}"
            )
    return [sample for sample, _ in pairs]
