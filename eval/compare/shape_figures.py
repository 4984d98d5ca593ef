"""Fitted outlines on the photographs, and a swarm closing on a word."""

from operator import itemgetter
from typing import TYPE_CHECKING, Any

import cv2
import jax
import numpy as np
from jaxtyping import Array, Float
from PIL import Image

from lomt_jax import optim
from lomt_jax.detect.patches import Patch
from lomt_jax.detect.results import GREEN, draw_polygons
from lomt_jax.detect.shape_fit import ShapeProblem
from lomt_jax.eval import html_page

if TYPE_CHECKING:
    from lomt_jax.eval.compare.shape import Proposals

EXAMPLES = 3
FRAMES = 21
YELLOW = (255, 210, 0)


class _CloseUp:
    def __init__(self, pixels: np.ndarray, polygon: np.ndarray, width: int, height: int) -> None:
        self.zoom = np.min((width, height) / np.ptp(polygon, axis=0)) / 1.25
        self.shift = np.array([width, height]) / 2 - self.zoom * (polygon.min(0) + polygon.max(0)) / 2
        matrix = np.c_[self.zoom * np.eye(2), self.shift + (self.zoom - 1) / 2]
        self.pixels = cv2.warpAffine(pixels, matrix, (width, height))

    def draw(self, *layers: tuple[np.ndarray, tuple[int, int, int]]) -> np.ndarray:
        canvas = self.pixels.copy()
        for polygons, colour in layers:
            draw_polygons(canvas, polygons * self.zoom + self.shift, colour)
        return canvas


def _record(optimizer: optim.Optimizer, patch: Patch, evaluations: int) -> tuple[np.ndarray, np.ndarray]:
    """Every outline that one run evaluates, in order, with its cost."""
    shape, seen = ShapeProblem(), []

    def cost(x: Float[Array, "dimensions"], patch: Patch) -> Array:
        value = shape(x, patch)
        jax.debug.callback(lambda *row: seen.append(row), patch.to_scene(shape.outline(x, patch)), value)
        return value

    key = jax.random.key(0)
    jax.block_until_ready(
        optim.minimize(
            cost, optimizer, shape.bounds, key=key, evaluations=evaluations, args=patch, start=shape.start
        )
    )
    jax.effects_barrier()
    outlines, values = map(np.array, zip(*seen))
    return outlines, values


def illustrate(
    proposals: "Proposals", finals: dict[str, tuple[optim.Optimizer, Any]], evaluations: int
) -> list[str]:
    start = proposals.patches.start
    polygons = {name: proposals.polygons(x[0]) for name, (_, x) in finals.items()}
    bent, large = np.minimum(np.ptp(start.headings, axis=1), 2), np.minimum(start.half_widths[:, 0], 20)
    chosen = np.argsort(-bent * large)[:EXAMPLES]
    photos = [proposals.samples[proposals.image[index]].pixels() for index in chosen]
    views = [_CloseUp(photo, polygons["start"][index], 250, 160) for photo, index in zip(photos, chosen)]
    figures = [html_page.element("h3", "Fitted outlines of three curved words")]
    for name, fitted in polygons.items():
        column = np.concatenate([view.draw((fitted[[index]], GREEN)) for view, index in zip(views, chosen)])
        figures.append(html_page.figure(Image.fromarray(column), name, quality=88))

    swarms = [name for name, (optimizer, _) in finals.items() if getattr(optimizer, "particles", 1) > 1]
    if swarms:
        index = chosen[0]
        outlines, costs = _record(
            finals[swarms[0]][0], jax.tree.map(itemgetter(index), proposals.patches), evaluations
        )
        outlines = outlines * proposals.scale[index]
        view = _CloseUp(photos[0], polygons["start"][index], 640, 400)
        frames = [
            Image.fromarray(
                view.draw((outlines[rows[-40:]], YELLOW), (outlines[[costs[: rows[-1] + 1].argmin()]], GREEN))
            )
            for rows in np.array_split(np.arange(len(costs)), min(FRAMES, len(costs)))
        ]
        caption = f"{swarms[0]}: its candidates in yellow, and the best so far in green"
        animation = {"save_all": True, "append_images": frames[1:], "duration": 250, "loop": 0}
        figures += [
            html_page.element("h3", "The swarm closing on a word"),
            html_page.figure(frames[0], caption, "webp", **animation),
        ]
    return figures
