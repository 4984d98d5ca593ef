"""What `detect` and `read` print and write. Labels that a user may have corrected are never replaced."""

import filecmp
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from lomt_jax.data.formats.records import load_json
from lomt_jax.data.images import save_png
from lomt_jax.detect.exports import MAKER, to_coco, to_labelme
from lomt_jax.detect.results import Detections
from lomt_jax.errors import InputError
from lomt_jax.runs.console import messages
from lomt_jax.runs.files import write_whole

COMMON_IMAGES = (".jpg", ".jpeg", ".png")  # which every labelling tool opens


@dataclass(frozen=True, kw_only=True)
class Outputs:
    draw: Path | None = None
    crops: Path | None = None
    icdar: Path | None = None
    labelme: Path | None = None
    coco: Path | None = None
    as_json: bool = False
    _for_coco: list[tuple[str, dict[str, Any]]] = field(default_factory=list)

    def begin(self) -> None:
        if self.coco and self.coco.exists() and not _is_our_coco(self.coco):
            raise InputError(f"{self.coco}: exists, and was not written by --coco; choose another name")
        for folder in (self.draw, self.crops, self.icdar, self.labelme, self.coco and self.coco.parent):
            if folder:
                folder.mkdir(parents=True, exist_ok=True)

    def write(self, path: Path, name: str, found: Detections) -> None:
        name += f".page{found.page}" if found.page else ""
        if self.draw:
            save_png(found.draw(), self.draw / f"{name}.overlay.png")
        if self.crops:
            for number, crop in enumerate(found.crops()):
                save_png(Image.fromarray(crop), self.crops / f"{name}.crop{number}.png")
        if self.icdar:
            write_whole(self.icdar / f"res_{name}.txt", found.to_icdar())
        if self.labelme:
            _write_labelme(path, self.labelme / f"{name}.json", found)
        if self.coco:
            if found.page:  # COCO has no way to name a page
                save_png(Image.fromarray(found.image), page := self.coco.with_name(f"{name}.png"))
            image = os.path.relpath((page if found.page else path).resolve(), self.coco.parent.resolve())
            self._for_coco.append((Path(image).as_posix(), found.to_dict()))
        print(
            json.dumps({"image": str(path), **found.to_dict()}) if self.as_json else _as_text(path, found),
            flush=True,
        )

    def end(self) -> None:
        if self.coco:
            write_whole(self.coco, json.dumps(to_coco(self._for_coco)))


def _is_our_coco(file: Path) -> bool:
    try:
        return bool(load_json(file)["info"]["contributor"] == MAKER)
    except InputError, KeyError, TypeError:
        return False


def _write_labelme(source: Path, file: Path, found: Detections) -> None:
    """With a copy of the image, so that labelme opens the folder as it is."""
    is_common = source.suffix.lower() in COMMON_IMAGES
    image = file.with_suffix(source.suffix if is_common else ".png")
    is_taken = image.exists() and not (is_common and filecmp.cmp(source, image, shallow=False))
    if file.exists() or is_taken:
        messages.print(f"{file if file.exists() else image}: exists and is kept, so {source} is not exported")
        return
    if not is_common:
        save_png(Image.fromarray(found.image), image)
    elif not image.exists():
        write_whole(image, source.read_bytes())
    write_whole(file, json.dumps(to_labelme(found, image.name), indent=2))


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
