"""The pages of the user's sources, decoded ahead of their use. A bad one becomes its error."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from lomt_jax.data.images import Pixels, opened, orientation_of, to_pixels
from lomt_jax.data.labels import Sample
from lomt_jax.data.prefetch import prefetch
from lomt_jax.errors import InputError

# In other formats, further frames are an animation, layers, or a phone's depth map.
PAGED_FORMATS = ("TIFF", "DCX", "HEIF")
ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF", "FLI")
SUBFILE_TYPE = 254  # the TIFF tag whose lowest bit marks a thumbnail


class Source(NamedTuple):
    path: Path | None = None
    page: int | None = None  # from 1, in a file of several
    orientation: int = 1  # the EXIF rotation that was undone
    frames: int = 1  # of an animation, whose first one is taken


class Picture(NamedTuple):
    pixels: Pixels
    source: Source


def _frames_of_pages(source: Any) -> list[int | None]:
    """None stands for the frame at which the image opens."""
    if not isinstance(source, str | os.PathLike | bytes):
        return [None]
    with opened(source) as image:
        if image.format not in PAGED_FORMATS or (count := getattr(image, "n_frames", 1)) == 1:
            return [None]
        return [frame for frame in range(count) if not _is_thumbnail(image, frame)] or [None]


def _is_thumbnail(image: Image.Image, frame: int) -> bool:
    image.seek(frame)
    return bool(getattr(image, "tag_v2", {}).get(SUBFILE_TYPE, 0) & 1)


def _picture(source: Any, frame: int | None, page: int | None) -> Picture:
    if isinstance(source, Sample):
        return Picture(source.pixels(), Source(source.image))
    with opened(source) as image:
        if frame is not None:
            image.seek(frame)
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        orientation, pixels = orientation_of(image), to_pixels(image)
        frames = getattr(image, "n_frames", 1) if image.format in ANIMATED_FORMATS else 1
        return Picture(pixels, Source(path, page, orientation, frames))


def only_page(source: Any) -> Picture:
    first, *more = _frames_of_pages(source)
    if more:
        name = source if isinstance(source, str | os.PathLike) else "the image"
        raise InputError(f"{name}: has {1 + len(more)} pages; pass it in a list, for a result for each")
    return _picture(source, first, None)


def pictures[Result](
    sources: Iterable[Any], prepare: Callable[[Picture], Result], threads: int = 2
) -> Iterator[Result | InputError]:
    """`prepare` of every page of every source, in order. A source may also be a data set's sample."""

    def pages() -> Iterator[Callable[[], Picture] | InputError]:
        for source in sources:
            try:
                frames = _frames_of_pages(source)
            except InputError as error:
                yield error
                continue
            for page, frame in enumerate(frames, 1):
                yield partial(_picture, source, frame, page if len(frames) > 1 else None)

    def work(page: Callable[[], Picture] | InputError) -> Result | InputError:
        try:
            picture = page if isinstance(page, InputError) else page()
        except InputError as error:
            return error
        return picture if isinstance(picture, InputError) else prepare(picture)

    return prefetch(work, pages(), threads)
