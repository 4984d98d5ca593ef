"""Turn whatever the user has into upright RGB pixels."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps, UnidentifiedImageError

from lomt_jax.errors import InputError
from lomt_jax.runs.files import write_whole

Pixels = UInt8[np.ndarray, "height width 3"]
Grey = UInt8[np.ndarray, "height width"]
ImageSource = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_PIXELS = 80_000_000
ORIENTATION = 0x0112  # the EXIF tag
# Pillow knows these by name only, or hands them to another program to run.
_NOT_DECODED = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
GROUNDS = (255, 0, 128)  # for a transparent image, the preferred first
ENOUGH_CONTRAST = 50  # grey levels


@cache
def _register_heic() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()


@cache
def suffixes() -> frozenset[str]:
    _register_heic()
    known = Image.registered_extensions().items()
    return frozenset(suffix for suffix, kind in known if kind in Image.OPEN.keys() - _NOT_DECODED)


@contextmanager
def opened(source: ImageSource) -> Iterator[Image.Image]:
    """Whatever goes wrong with the image inside this block becomes one line that names it."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the image"
    _register_heic()
    try:
        if isinstance(source, str | os.PathLike | bytes):
            with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
                yield image
        else:
            yield source if isinstance(source, Image.Image) else _from_array(np.asarray(source))
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: not an image in a known format") from error
    except (
        OSError,
        ValueError,
        TypeError,
        EOFError,
        SyntaxError,
        RuntimeError,
        Image.DecompressionBombError,
    ) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def load_image(source: ImageSource, *, upright: bool = True) -> Pixels:
    """Decode a path, bytes, PIL image or array. Benchmarks need `upright=False`: their labels ignore EXIF."""
    with opened(source) as image:
        return to_pixels(image, upright)


def orientation_of(image: Image.Image) -> int:
    """EXIF's: 1 for pixels that are stored upright, up to 8."""
    orientation = image.getexif().get(ORIENTATION, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise ValueError(f"an array must be height × width, with 1, 3 or 4 channels, not {array.shape}")
    return Image.fromarray(_eight_bits(array))


def _eight_bits(array: np.ndarray) -> UInt8[np.ndarray, "..."]:
    if array.dtype == np.uint8:
        return array
    white = 1 if array.dtype.kind in "fb" else 255
    if array.dtype.str[1:] == "u2":  # cameras and scanners leave 10 or 12 bits unscaled in 16
        white = 2 ** max(int(array.max(initial=0)).bit_length(), 8) - 1
    if not ((array >= 0) & (array <= white)).all():
        raise ValueError(f"{array.dtype} pixels must lie between 0 and {white}")
    return np.rint(array * np.float32(255 / white)).astype(np.uint8)


def to_pixels(image: Image.Image, upright: bool = True) -> Pixels:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise ValueError(f"{image.width}×{image.height} is outside the limit of 1 to {MAX_PIXELS:,} pixels")
    if upright and orientation_of(image) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these instead of scaling
        values = np.asarray(image)
        is_16_bits = values.dtype.kind == "i" and 0 <= values.min() <= values.max() < 2**16  # as PGM opens
        image = Image.fromarray(_eight_bits(values.astype(np.uint16) if is_16_bits else values))
    if image.has_transparency_data:
        image = _on_contrasting_ground(image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _on_contrasting_ground(image: Image.Image) -> Image.Image:
    """The ground on which most edges show. Text is mostly edge, however large a logo beside it."""
    grey, alpha = np.asarray(image.convert("L")), np.asarray(image.getchannel("A"))
    edge = alpha > cv2.erode(alpha, np.ones((3, 3), np.uint8))
    tones = np.bincount(grey[edge], alpha[edge], 256)
    tone = max(GROUNDS, key=lambda ground: tones @ np.abs(np.arange(256) - ground).clip(max=ENOUGH_CONTRAST))
    return Image.alpha_composite(Image.new("RGBA", image.size, (tone, tone, tone, 255)), image)


def to_grey(pixels: Pixels) -> Grey:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing."""
    # Halving by area is fast in OpenCV, and leaves a step small enough for bilinear sampling.
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        pixels = cv2.resize(
            pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_AREA
        )
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)


def save_png(image: Image.Image, path: Path) -> None:
    image.save(content := io.BytesIO(), "png", compress_level=1)
    write_whole(path, content.getvalue())


def is_image(path: Path) -> bool:
    return path.suffix.lower() in suffixes() and not path.name.startswith(".")
