"""Read a folder or zip of label files, one per image, in any known spelling."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from lomt_jax.data.formats import ctw1500, polygon_lines, td500, total_text
from lomt_jax.data.formats.fields import numbered_lines
from lomt_jax.data.images import suffixes
from lomt_jax.data.labels import Instance
from lomt_jax.errors import InputError
from lomt_jax.runs.files import decode

LABEL_SUFFIXES = {".txt", ".gt", ".mat", ".xml"}
MAX_ZIP_BYTES = 1_000_000_000


def image_key(file_name: str) -> str:
    """What an image and its label files share: `poly_gt_img1.txt`, `img1.jpg.txt` and `img1.JPG` → img1."""
    path = PurePosixPath(file_name.replace("\\", "/").lower())
    while path.suffix in suffixes() | LABEL_SUFFIXES:
        path = path.with_suffix("")
    key = re.sub(r"^(poly_gt_|gt_|res_)", "", path.name)
    return key.lstrip("0") or "0" if key.isdigit() else key  # CTW1500 has both 1001 and 0001001


def is_label_file(name: str) -> bool:
    path = PurePosixPath(name)
    return path.suffix.lower() in LABEL_SUFFIXES and not path.name.lower().startswith((".", "readme"))


def read_label_files(
    source: Path, quadrilaterals: bool = False, detections: bool = False
) -> dict[str, list[Instance]]:
    """The instances of each image, by `image_key`."""
    contents = _contents(source)
    texts = {
        name: decode(content, name)
        for name, content in contents.items()
        if not name.lower().endswith((".mat", ".xml"))
    }
    habits = polygon_lines.habits_of(texts.values(), quadrilaterals, detections)
    first_lines = [lines[0][1] for lines in map(numbered_lines, texts.values()) if lines]
    offsets = 2 * sum(map(ctw1500.is_offsets_line, first_lines)) >= max(len(first_lines), 1)

    def parse(name: str) -> list[Instance]:
        suffix = Path(name).suffix.lower()
        if suffix == ".mat":
            return total_text.parse_mat(contents[name], name)
        if suffix == ".xml":
            return ctw1500.parse_boxes(contents[name], name)
        if suffix == ".gt":
            return td500.parse_text(texts[name], name)
        if texts[name].lstrip().startswith("x:"):
            return total_text.parse_text(texts[name], name)
        if offsets:
            return ctw1500.parse_offsets(texts[name], name)
        return polygon_lines.parse_text(texts[name], name, habits)

    names = by_image_key(list(contents))
    labels = {key: parse(name) for key, name in names.items()}
    if detections or not has_difficult_flags(names.values(), labels.values()):
        return labels
    return {key: [Instance(i.polygon, ignore=i.text == "1") for i in found] for key, found in labels.items()}


def has_difficult_flags(names: Iterable[str], labels: Iterable[list[Instance]]) -> bool:
    """DB's edition of MSRA-TD500 has `IMG_0059.JPG.txt`, with four corners and then 0 or 1 on each line."""
    kinds = {(len(instance.polygon), instance.text) for found in labels for instance in found}
    return (
        bool(kinds) and kinds <= {(4, "0"), (4, "1")} and all(n.lower().endswith(".jpg.txt") for n in names)
    )


def by_image_key(names: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name in names:
        if (key := image_key(name)) in found:
            raise InputError(f"{found[key]} and {name} name the same image; keep one")
        found[key] = name
    return found


def without_points_and_lines(instances: list[Instance], skipped: Counter[str]) -> list[Instance]:
    kept = [instance for instance in instances if len(instance.polygon) >= 3]
    skipped += Counter({"polygon with fewer than three points": len(instances) - len(kept)})
    return kept


def _contents(source: Path) -> dict[str, bytes]:
    if source.is_dir():
        return {str(path): path.read_bytes() for path in sorted(source.iterdir()) if is_label_file(path.name)}
    try:
        with zipfile.ZipFile(source) as archive:
            members = [member for member in archive.infolist() if is_label_file(member.filename)]
            if sum(member.file_size for member in members) > MAX_ZIP_BYTES:
                raise InputError(f"{source}: unpacks to over the limit of {MAX_ZIP_BYTES:,} bytes")
            return {f"{source}/{member.filename}": archive.read(member) for member in members}
    except (OSError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{source}: not a folder or a readable zip: {error}") from error
