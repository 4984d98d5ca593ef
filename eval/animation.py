"""Any optimizer closing on a word, frame by frame."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import jax
import numpy as np
import shapely
from jaxtyping import Float
from PIL import Image

from lomt_jax import optim
from lomt_jax.data.alphabet import fold
from lomt_jax.data.images import ImageSource, Pixels
from lomt_jax.data.pictures import only_page
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.patches import Patch
from lomt_jax.detect.presets import PRESETS, Preset, preset_named
from lomt_jax.detect.results import GREEN, Detections, draw_polygons
from lomt_jax.detect.shape_costs import exact_overlap
from lomt_jax.detect.shape_fit import ShapeProblem
from lomt_jax.detect.shape_models import Unfold
from lomt_jax.detect.starts import from_box
from lomt_jax.errors import InputError, choose
from lomt_jax.geometry.outlines import to_rungs
from lomt_jax.geometry.ribbon import NODES
from lomt_jax.geometry.types import Outlines, Polygon
from lomt_jax.recognize.reader import Reader
from lomt_jax.runs.user_code import is_reference

FRAMES = 20
MOST_DRAWN = 40  # candidates in a frame
MILLISECONDS, LAST_MILLISECONDS = 250, 1500
YELLOW = (255, 210, 0)

_FROM_BOX = replace(PRESETS["default"], start=from_box, model=Unfold())
SHAPE_PRESETS = {
    "ribbons": PRESETS["default"],
    "box": _FROM_BOX,
    "exact": replace(_FROM_BOX, cost=exact_overlap),
    "paper": PRESETS["paper"],
}


def shape_preset(part: str | Preset) -> Preset:
    if isinstance(part, Preset):
        return part
    return (
        preset_named(part)
        if is_reference(part)
        else choose("shape problem", part or "ribbons", SHAPE_PRESETS)
    )


class CloseUp:
    def __init__(self, pixels: Pixels, polygon: Polygon, width: int, height: int) -> None:
        self.zoom = np.min((width, height) / np.ptp(polygon, axis=0)) / 1.25
        centred = np.array([width, height]) / 2 - self.zoom * (polygon.min(0) + polygon.max(0)) / 2
        spare = (width, height) - self.zoom * np.array(pixels.shape[1::-1])
        self.shift = centred.clip(np.minimum(spare, 0), np.maximum(spare, 0))  # within the photo
        left, top = -self.shift / self.zoom
        region = (left, top, left + width / self.zoom, top + height / self.zoom)
        view = Image.fromarray(pixels).transform(
            (width, height), Image.Transform.EXTENT, region, Image.Resampling.BILINEAR
        )
        self.pixels = np.array(view)

    def draw(self, polygons: np.ndarray, colour: tuple[int, int, int], on: Pixels | None = None) -> Pixels:
        canvas = (self.pixels if on is None else on).copy()
        draw_polygons(canvas, polygons * self.zoom + self.shift, colour)
        return canvas


def showiness(outlines: Outlines) -> Float[np.ndarray, "instances"]:
    """High for large, curved words."""
    shapes = shapely.polygons(outlines)
    hollow = 1 - shapely.area(shapes) / shapely.area(shapely.convex_hull(shapes))
    return np.minimum(hollow, 0.5) * np.minimum(shapely.area(shapes) / shapely.length(shapes), 15)


def frames_of_fit(
    photo: Pixels,
    scale: Float[np.ndarray, "2"],
    patch: Patch,
    shape: ShapeProblem,
    optimizer: optim.Optimizer,
    evaluations: int,
    seed: int = 0,
) -> list[Image.Image]:
    """Each generation's candidates in yellow, and the best that has been shown in green."""
    options = {"key": jax.random.key(seed), "evaluations": evaluations, "history": FRAMES}
    found = jax.device_get(shape.search(optimizer, patch, watch=optim.Population, **options))
    generations = [found.first_seen, *map(optim.Population, *found.history.seen)]
    generations = [
        optim.Population(x[is_kept], values[is_kept])
        for x, values in generations
        if (is_kept := ~np.isnan(np.asarray(values))).any()
    ]
    generations.append(optim.Population(found.x[None], found.value[None]))
    x, values = map(np.concatenate, zip(*generations))
    outlines = np.array(jax.jit(jax.vmap(lambda x: patch.to_scene(shape.outline(x, patch))))(x)) * scale
    view, frames = CloseUp(photo, np.concatenate(outlines[[0, -1]]), 640, 400), []
    ends = np.cumsum([len(rows.x) for rows in generations])
    for first, end in zip(np.r_[0, ends], ends):
        best, swarm = outlines[[values[:end].argmin()]], outlines[first:end][:MOST_DRAWN]
        faint = cv2.addWeighted(view.draw(swarm, YELLOW), 0.6, view.pixels, 0.4, 0)
        frames.append(Image.fromarray(view.draw(best, GREEN, on=faint if end < len(x) else None)))
    return frames


def looping(frames: list[Image.Image]) -> dict[str, Any]:
    """Pillow's options for saving the first frame with the rest."""
    durations = [MILLISECONDS] * (len(frames) - 1) + [LAST_MILLISECONDS]
    return {"save_all": True, "append_images": frames[1:], "duration": durations, "loop": 0}


def animate(
    image: ImageSource,
    out: str | os.PathLike[str],
    optimizer: optim.Optimizer | str = "pso",
    *,
    word: str | tuple[float, float] | None = None,
    problem: str | Preset = "box",
    evaluations: int | None = None,
    seed: int = 0,
) -> None:
    """Write a .webp, .gif or .png. `word` is its text or a point on it; by default, the most curved one."""
    choose("kind of animation", Path(out).suffix.lower(), dict.fromkeys((".webp", ".gif", ".png")))
    optimizer = optim.by_name(optimizer) if isinstance(optimizer, str) else optimizer
    detector, photo = Detector.load(shape_preset(problem)), only_page(image).pixels
    ((scene,),) = detector.scenes([photo])
    if not (proposals := detector.proposals(scene)):
        raise InputError("the detector finds no text in this image")
    usual = replace(detector, preset=PRESETS["default"])
    outlines = usual.fit(usual.patches(scene, proposals)) * scene.to_original
    if isinstance(word, str):
        (found,) = Reader.load(detector=usual).with_texts(
            [Detections(outlines, np.ones(len(outlines)), photo)]
        )
        polygon = choose("word", fold(word), dict(zip(map(fold, found.texts or []), found.polygons)))
        word = tuple(to_rungs(polygon)[NODES // 2].mean(0))
    shapes = shapely.polygons(outlines)
    index = int(
        (showiness(outlines) if word is None else -shapely.distance(shapes, shapely.Point(word))).argmax()
    )
    preset, (patch,) = detector.preset, detector.patches(scene, [proposals[index]])
    fit = partial(frames_of_fit, photo, scene.to_original, patch, ShapeProblem(preset.cost, preset.model))
    frames = fit(optimizer, evaluations or preset.evaluations, seed)
    frames[0].save(out, **looping(frames))
