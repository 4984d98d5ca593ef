"""A second, closer look at text that is too small for the first pass, as on a page or a screenshot."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import cv2
import numpy as np
from jaxtyping import Int, UInt8

from lomt_jax.data.images import Pixels, to_grey
from lomt_jax.detect.checking import legible
from lomt_jax.detect.east.maps import STRIDES
from lomt_jax.detect.east.network import MAP_STRIDE
from lomt_jax.detect.east.pieces import Pieces
from lomt_jax.detect.proposals import Components
from lomt_jax.detect.regions import distances_to
from lomt_jax.detect.scene import Maps, Scene

AddMaps = Callable[[list[Scene]], list[Scene]]

COMFORTABLE_HEIGHT = 22  # of a word, in pixels
LEAST_ZOOM = 1.5  # under this, a second pass is not worth its time
MAX_ENLARGEMENT = 1.6  # of a page, beyond its own pixels
WORDS_IN_PHOTO = 40  # small ones, which earn a photo a second pass
MAX_PHOTO_SIZE = 2048
WORDS_IN_PROBE, WORDS_READ, LEGIBLE_SHARE = 3, 16, 0.5
PROBE_PIXELS = 16_000_000  # a page is probed at most this finely
# Tiles compile once and bound memory, however large the page. This shape is also the commonest photo's.
TILE = np.array([512, 704])
MARGIN = 32  # of a tile, which only gives context
INK_CONTRAST = 20  # grey levels


def look_closer(scene: Scene, add_maps: AddMaps) -> Scene:
    """The scene at a size that suits its small print, or as it is if it has none."""
    now, full = max(scene.pixels.shape), max(scene.original.shape)
    if MAX_ENLARGEMENT * full <= LEAST_ZOOM * now:
        return scene
    is_page = _is_page(scene.original)
    size = is_page and full > LEAST_ZOOM * now and _size_for_page(scene, add_maps)
    size = min(size or _size_for_many_words(scene, is_page), full * (MAX_ENLARGEMENT if is_page else 1))
    if size <= LEAST_ZOOM * now:
        return scene
    close = Scene.of(scene.original, int(size))
    maps = maps_in_tiles(close.pixels, add_maps, with_boxes=scene.maps.angle is not None)
    return replace(scene, pixels=close.pixels, network_maps=_with_large_text(maps, scene.maps))


def _size_for_many_words(scene: Scene, is_page: bool) -> float:
    pieces = Pieces.of(scene.maps.score)
    heights = pieces.heights if is_page else pieces.heights[pieces.sure]  # a photo's doubtful ones are specks
    if len(heights) < WORDS_IN_PHOTO:
        return 0
    return min(max(scene.pixels.shape) * COMFORTABLE_HEIGHT / float(np.median(heights)), MAX_PHOTO_SIZE)


def _is_page(original: Pixels) -> bool:
    """Whether it is mostly one tone. Pixels are picked, since averaging would turn fine print grey."""
    step = int(np.sqrt(original.size / 30_000)) + 1
    tones = to_grey(original[::step, ::step])
    return bool(np.mean(np.abs(tones - np.median(tones)) < INK_CONTRAST) > 0.6)


def _size_for_page(scene: Scene, add_maps: AddMaps) -> float:
    """From one tile where the page is busiest: its print may be too fine for the first pass to see at all."""
    shape = np.array(scene.original.shape[:2])
    tile = _tile_shape(scene.original)
    window = np.minimum(tile * max(np.sqrt(shape.prod() / PROBE_PIXELS), 1), shape).astype(int)
    grey, step = to_grey(scene.pixels), scene.to_original[::-1]
    detail = cv2.absdiff(grey, cv2.blur(grey, (5, 5))).astype(np.float32)
    busy = cv2.blur(detail, np.ceil(window / step).astype(int)[::-1].tolist())
    corner = np.unravel_index(busy.argmax(), busy.shape) * step - window / 2
    top, left = corner.clip(0, shape - window).astype(int)
    scale = min(*tile / window, 1)
    part = Scene.of(scene.original[top : top + window[0], left : left + window[1]], int(window.max() * scale))
    (probe,) = add_maps([_tile(part.pixels, 0, 0, tile)])
    # A dark photo is mostly one tone too, and its lights look like words until they are read.
    words, pieces = Components()(probe), Pieces.of(probe.maps.score)
    is_read = legible(probe, words[:: len(words) // WORDS_READ + 1])
    if is_read.sum() < max(WORDS_IN_PROBE, LEGIBLE_SHARE * len(is_read)) or not pieces.sure.any():
        return 0
    return shape.max() * scale * COMFORTABLE_HEIGHT / float(np.median(pieces.heights[pieces.sure]))


def _tile_shape(pixels: Pixels) -> Int[np.ndarray, "2"]:
    """Upright for an upright image, which then needs fewer."""
    return TILE[::-1] if pixels.shape[0] > pixels.shape[1] else TILE


def _tile(pixels: Pixels, top: int, left: int, shape: Int[np.ndarray, "2"]) -> Scene:
    part = pixels[top : top + shape[0], left : left + shape[1]]
    below, beside = shape - part.shape[:2]
    whole = cv2.copyMakeBorder(part, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    return Scene(whole, whole)


def maps_in_tiles(pixels: Pixels, add_maps: AddMaps, with_boxes: bool = True) -> Maps:
    """Tiles overlap by two margins. Each overwrites the last one's margin, and leaves out its own."""
    shape, tile_shape = np.array(pixels.shape[:2]), _tile_shape(pixels)
    tops, lefts = (
        range(0, max(side - 2 * MARGIN, 1), span - 2 * MARGIN) for side, span in zip(shape, tile_shape)
    )
    depths = ((), (), (4,), ()) if with_boxes else ((), ())
    maps: list[Any] = [np.zeros((*-(-shape // s), *depth), np.float32) for s, depth in zip(STRIDES, depths)]
    for top in tops:
        tiles = {left: _tile(pixels, top, left, tile_shape) for left in lefts}
        inked = {left: tile for left, tile in tiles.items() if np.ptp(to_grey(tile.pixels)) > INK_CONTRAST}
        for left, tile in zip(inked, add_maps(list(inked.values()))):
            for whole, part, s in zip(maps, cast(Any, tile.maps), STRIDES):
                place = whole[top // s :, left // s :][: part.shape[0], : part.shape[1]]
                rows, columns = (
                    slice(MARGIN // s if start else 0, end) for start, end in zip((top, left), place.shape)
                )
                place[rows, columns] = part[rows, columns]
    return Maps(*maps)


def _with_large_text(close: Maps, first: Maps) -> Maps:
    """Headings stay as the first pass saw them, since they outgrow a tile's margins."""
    zoom = max(close.score.shape) / max(first.score.shape)
    labels, heights, _ = pieces = Pieces.of(first.score)
    region: UInt8[np.ndarray, "rows columns"] = np.zeros(labels.shape, np.uint8)
    for index in np.flatnonzero((heights > max(2 * MARGIN / zoom, COMFORTABLE_HEIGHT)) & pieces.sure):
        region |= distances_to(labels == index + 1) * MAP_STRIDE < 0.45 * heights[index]
    if not region.any():
        return close
    for fine, coarse, scale in zip(close, first, (1, 1, zoom, 1)):  # distances are in pixels
        if fine is not None and coarse is not None:
            inside = cv2.resize(region, size := fine.shape[1::-1]).view(bool)
            fine[inside] = scale * cv2.resize(coarse, size)[inside]
    return close
