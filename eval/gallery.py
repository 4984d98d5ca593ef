"""A page of the images on which a detector does worst."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from lomt_jax.data.labels import Sample
from lomt_jax.detect.results import GREEN, Detections, draw_polygons
from lomt_jax.detect.scene import Scene
from lomt_jax.eval import html_page
from lomt_jax.eval.protocols import Scores
from lomt_jax.runs.files import write_whole

RED, GREY = (255, 60, 60), (170, 170, 170)


class Gallery:
    def __init__(self, images: int = 12) -> None:
        self.images = images
        self.worst: dict[str, list[tuple[float, str]]] = defaultdict(list)

    def offer(self, dataset: str, sample: Sample, found: Detections, scores: Scores) -> None:
        worst = self.worst[dataset]
        if scores.errors <= (worst[-1][0] if len(worst) == self.images else 0):
            return
        scene = Scene.of(found.image, 550)
        canvas = np.array(scene.pixels)
        for ignore, colour in ((True, GREY), (False, RED)):
            labels = [i.polygon / scene.to_original for i in sample.instances if i.ignore == ignore]
            draw_polygons(canvas, labels, colour)
        draw_polygons(canvas, found.polygons / scene.to_original, GREEN)
        caption = f"{sample.name}: precision {scores.precision:.0%}, recall {scores.recall:.0%}"
        worst.append((scores.errors, html_page.figure(Image.fromarray(canvas), caption, quality=85)))
        worst[:] = sorted(worst, reverse=True)[: self.images]

    def save(self, folder: Path) -> None:
        body = [html_page.element("p", "Detections are green, labels red, and don't-care regions grey.")]
        for dataset, worst in self.worst.items():
            body += [html_page.element("h2", dataset), *(figure for _, figure in worst)]
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(folder / "gallery.html", html_page.page("The images with most errors", body))
