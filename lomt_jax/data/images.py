"""Turn whatever the user has into upright RGB pixels."""

import io
import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps, UnidentifiedImageError

from lomt_jax.errors import InputError
from lomt_jax.runs.files import write_whole

Pixels = UInt8[np.ndarray, "height width 3"]
Grey = UInt8[np.ndarray, "height width"]
ImageSource = str | os.PathLike[str] | bytes | Image.Image | np.ndarray
Loader = Callable[[Any], Pixels | None]  # None skips the source

MAX_PIXELS = 80_000_000
SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif"}

# Pillow warns only above MAX_PIXELS, where the image is refused anyway.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL.Image")


def load_image(source: ImageSource, *, upright: bool = True) -> Pixels:
    """Decode a path, bytes, PIL image or array. Data set labels need `upright=False`: they ignore EXIF."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the image"
    try:
        if isinstance(source, Image.Image):
            return _pixels(source, upright)
        if isinstance(source, str | os.PathLike | bytes):
            with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
                return _pixels(image, upright)
        return _pixels(_from_array(np.asarray(source)), upright=False)
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: not an image in a known format") from error
    except (OSError, ValueError, SyntaxError, RuntimeError, Image.DecompressionBombError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise ValueError(f"an array must be height × width, with 1, 3 or 4 channels, not {array.shape}")
    return Image.fromarray(_eight_bits(array))


def _eight_bits(array: np.ndarray) -> UInt8[np.ndarray, "..."]:
    if array.dtype == np.uint8:
        return array
    white = 1 if array.dtype.kind in "fb" else 65535 if array.dtype.str[1:] == "u2" else 255
    if not ((array >= 0) & (array <= white)).all():
        raise ValueError(f"{array.dtype} pixels must lie between 0 and {white}")
    return np.rint(array * np.float32(255 / white)).astype(np.uint8)


def _pixels(image: Image.Image, upright: bool) -> Pixels:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise ValueError(f"{image.width}×{image.height} is outside the limit of 1 to {MAX_PIXELS:,} pixels")
    if upright and image.getexif().get(0x0112, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these instead of scaling
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = _on_contrasting_ground(image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _on_contrasting_ground(image: Image.Image) -> Image.Image:
    """White text on a transparent ground would vanish on white."""
    brightness = cv2.mean(np.asarray(image.convert("L")), np.asarray(image.getchannel("A")))[0]
    return Image.alpha_composite(
        Image.new("RGBA", image.size, "black" if brightness > 160 else "white"), image
    )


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
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Files as given, and the images in and below each folder, in name order."""
    found: list[Path] = []
    for path in paths:
        found += sorted(filter(is_image, path.rglob("*"))) if path.is_dir() else [path]
    return found
