"""Fitted outlines on the photographs, and a swarm closing on a word."""

from operator import itemgetter
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from PIL import Image

from lomt_jax import optim
from lomt_jax.detect.results import GREEN
from lomt_jax.detect.shape_fit import ShapeProblem
from lomt_jax.eval import html_page
from lomt_jax.eval.animation import CloseUp, frames_of_fit, looping, showiness

if TYPE_CHECKING:
    from lomt_jax.eval.compare.shape import Proposals

EXAMPLES = 3


def illustrate(
    proposals: Proposals,
    shape: ShapeProblem,
    finals: dict[str, tuple[optim.Optimizer, Any]],
    evaluations: int,
) -> list[str]:
    polygons = {name: proposals.polygons(shape, x[0]) for name, (_, x) in finals.items()}
    best = next(iter(polygons.values()))
    chosen = np.argsort(-showiness(best / proposals.scale[:, None]))[:EXAMPLES]
    photos = [proposals.samples[proposals.image[index]].pixels() for index in chosen]
    views = [CloseUp(photo, polygons["start"][index], 250, 160) for photo, index in zip(photos, chosen)]
    figures = [html_page.element("h3", "Fitted outlines of three curved words")]
    for name, fitted in polygons.items():
        column = np.concatenate([view.draw(fitted[[index]], GREEN) for view, index in zip(views, chosen)])
        figures.append(html_page.figure(Image.fromarray(column), name, quality=88))
    swarms = [name for name, (optimizer, _) in finals.items() if getattr(optimizer, "particles", 1) != 1]
    if swarms:
        patch, scale = jax.tree.map(itemgetter(chosen[0]), (proposals.patches, proposals.scale))
        frames = frames_of_fit(photos[0], scale, patch, shape, finals[swarms[0]][0], evaluations)
        caption = f"{swarms[0]}: its candidates in yellow, and the best so far in green"
        figures += [
            html_page.element("h3", "The swarm closing on a word"),
            html_page.figure(frames[0], caption, "webp", **looping(frames)),
        ]
    return figures
