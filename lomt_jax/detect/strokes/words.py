"""DGHPSO §2.3: stroke regions filtered to letters, linked into lines, and split into words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from jaxtyping import Bool, Float, Int

from lomt_jax.data.images import Grey, Pixels, resize, to_grey
from lomt_jax.detect.regions import Proposal
from lomt_jax.detect.scene import Scene
from lomt_jax.detect.strokes import scoring
from lomt_jax.detect.strokes.widths import Edges, join_strokes, stroke_widths
from lomt_jax.geometry.polygons import box_corners

Boxes = Float[np.ndarray, "boxes 4"]  # left, top, right, bottom
Numbers = Float[np.ndarray, "regions"]

LETTER_MARGIN = 3  # pixels, in a word 64 high; labelled letters have a little room too


class Regions(NamedTuple):
    boxes: Boxes
    area: Numbers
    stroke: Numbers  # mean width
    spread: Numbers  # the widths' deviation over their mean
    enclosure: Numbers  # the share of its border that lies on an edge
    colour: Float[np.ndarray, "regions 3"]
    contrast: Numbers  # against the rest of the box, in grey levels; positive for the expected polarity

    def __call__(self, which: Bool[np.ndarray, "regions"] | Int[np.ndarray, "some"]) -> Regions:
        return Regions(*(field[which] for field in self))

    @property
    def size(self) -> Float[np.ndarray, "2 regions"]:
        return (self.boxes[:, 2:] - self.boxes[:, :2]).T


def stroke_regions(pixels: Pixels, edges: Edges, dark_text: bool, tolerance: float) -> Regions:
    widths = stroke_widths(edges, dark_text, tolerance=tolerance)
    rows, columns = np.nonzero(widths)
    label = join_strokes(widths)[rows, columns] - 1
    area = np.bincount(label)

    def mean(values: np.ndarray) -> Numbers:
        return np.bincount(label, values) / area

    corners = np.full((4, len(area)), max(widths.shape))
    for corner, values in zip(corners, (columns, rows, -columns, -rows)):
        np.minimum.at(corner, label, values)
    (left, top), (right, bottom) = corners[:2] - 1, 2 - corners[2:]  # with the edges
    values = widths[rows, columns]
    stroke, colour = mean(values), np.stack([mean(channel) for channel in pixels[rows, columns].T], -1)
    sums = cv2.integral(pixels, sdepth=cv2.CV_64F)
    in_box = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    around = (in_box - colour * area[:, None]) / ((right - left) * (bottom - top) - area)[:, None]
    spread = np.sqrt(np.maximum(mean(values**2) - stroke**2, 0)) / stroke
    contrast = (around - colour) @ (0.299, 0.587, 0.114) * (1 if dark_text else -1)
    square = np.ones((3, 3), np.uint8)
    on_edge = cv2.dilate(edges.mask, square)[rows, columns] > 0
    on_border = cv2.erode(widths, square)[rows, columns] == 0
    enclosure = mean(on_border & on_edge) / np.maximum(mean(on_border), 1e-9)
    boxes = np.stack([left, top, right, bottom], -1).astype(float)
    return Regions(boxes, area, stroke, spread, enclosure, colour, contrast)


def _touching(first: Boxes, second: Boxes) -> Int[np.ndarray, "2 pairs"]:
    """From a tree, since a page has too many letters to try every pair."""
    return shapely.STRtree(shapely.box(*second.T)).query(shapely.box(*first.T))


def _area(boxes: Boxes) -> Numbers:
    return (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(1)


def _shared_area(first: Boxes, second: Boxes) -> Numbers:
    return _area(np.c_[np.maximum(first, second)[:, :2], np.minimum(first, second)[:, 2:]])


def _ratio(first: Numbers, second: Numbers) -> Numbers:
    return np.maximum(first, second) / np.minimum(first, second)


def _around(boxes: Boxes) -> Float[np.ndarray, "4"]:
    return np.r_[boxes[:, :2].min(0), boxes[:, 2:].max(0)]


@dataclass(frozen=True)
class StrokeWords:
    """The paper limits only the heights. These limits were chosen on ICDAR 2003's training scenes."""

    edge_threshold: float = 45
    tolerance: float = 1.4  # between a ray's two gradients
    heights: tuple[float, float] = (10, 450)
    max_spread: float = 0.6
    max_aspect: float = 4
    max_slenderness: float = 22  # height over stroke width
    min_fill: float = 0.15
    min_contrast: float = 10
    height_ratio: float = 2.0
    stroke_ratio: float = 2.0
    colour_distance: float = 65
    max_gap: float = 1.4  # between linked letters, in heights
    misalignment: float = 0.2  # of their tops or their bottoms, in heights
    word_gap: tuple[float, float] = (1.8, 0.22)  # a × the line's median gap + b × its height
    padding: float = 0.015  # around a word, in its heights
    min_evidence: float = 0.1
    min_share: float = 0.65  # of the best line's score, which a line needs
    score_range: tuple[float, float] = (0.15, 0.45)  # but never less, or more, than this

    def regions(self, pixels: Pixels) -> list[Regions]:
        """For dark text, and for light."""
        edges = Edges.of(to_grey(pixels), self.edge_threshold)
        return [stroke_regions(pixels, edges, dark_text, self.tolerance) for dark_text in (True, False)]

    def letters(self, regions: Regions) -> Regions:
        width, height = regions.size
        regions = regions(
            (regions.spread < self.max_spread)
            & (height >= self.heights[0])
            & (np.maximum(width, height) <= self.heights[1])
            & (width < self.max_aspect * height)
            & (height < self.max_slenderness * regions.stroke)
            & (regions.area > self.min_fill * width * height)
            & (regions.contrast > self.min_contrast)
        )
        boxes, areas = regions.boxes, _area(regions.boxes)
        i, j = _touching(boxes, boxes)
        holds = (_shared_area(boxes[i], boxes[j]) > 0.8 * areas[j]) & (areas[i] > areas[j])
        dropped = np.bincount(i[holds], minlength=len(boxes)) > 2  # a frame around letters
        dropped[j[holds & ~dropped[i]]] = True  # a piece inside a letter
        return regions(~dropped)

    def lines(self, letters: Regions) -> list[Regions]:
        """Chains of letters of like size, stroke and colour, each from left to right."""
        from scipy.sparse import coo_array, csgraph

        letters = letters(np.argsort(letters.boxes[:, 0]))
        (left, top, right, bottom), height = letters.boxes.T, letters.size[1]
        reach = np.outer(self.max_gap * self.height_ratio * height, [0, 0, 1, 0])
        i, j = _touching(letters.boxes + reach, letters.boxes)
        taller = np.maximum(height[i], height[j])
        alike = (
            (i < j)
            & (left[j] - right[i] < self.max_gap * taller)
            & (np.minimum(abs(top[i] - top[j]), abs(bottom[i] - bottom[j])) < self.misalignment * taller)
            & (_ratio(height[i], height[j]) < self.height_ratio)
            & (_ratio(letters.stroke[i], letters.stroke[j]) < self.stroke_ratio)
            & (np.linalg.norm(letters.colour[i] - letters.colour[j], axis=1) < self.colour_distance)
        )
        count, line = csgraph.connected_components(
            coo_array((alike[alike], (i[alike], j[alike])), (len(left), len(left)))
        )
        return [letters(line == k) for k in np.flatnonzero(np.bincount(line, minlength=count) > 1)]

    def word_boxes(self, line: Regions) -> list[Float[np.ndarray, "4 2"]]:
        gaps = line.boxes[1:, 0] - np.maximum.accumulate(line.boxes[:-1, 2])
        wide = gaps > self.word_gap[0] * max(np.median(gaps), 0) + self.word_gap[1] * np.median(line.size[1])
        boxes = map(_around, np.split(line.boxes, np.flatnonzero(wide) + 1))
        return [
            box_corners(*box + self.padding * (box[3] - box[1]) * np.array([-1, -1, 1, 1])) for box in boxes
        ]

    def candidates(self, pixels: Pixels) -> tuple[list[Regions], list[dict[str, float]]]:
        """The lines of every view, with their traits."""
        lines = []
        for factor, view in _views(pixels):
            for found in self.regions(view):
                scaled = found._replace(
                    boxes=factor * found.boxes, area=factor**2 * found.area, stroke=factor * found.stroke
                )
                lines += [
                    line
                    for line in self.lines(self.letters(scaled))
                    if scoring.evidence(line) > self.min_evidence
                ]
        boxes = np.reshape([_around(line.boxes) for line in lines], (-1, 4))
        i, j = _touching(boxes, boxes)
        shared = _shared_area(boxes[i], boxes[j])
        repeated = set(i[(i != j) & (shared > 0.7 * (_area(boxes[i]) + _area(boxes[j]) - shared))].tolist())
        return lines, [scoring.traits(line, index in repeated) for index, line in enumerate(lines)]

    def __call__(self, scene: Scene) -> list[Proposal]:
        if min(scene.pixels.shape[:2]) < self.heights[0]:
            return []
        lines, traits = self.candidates(scene.pixels)
        scores, boxes = scoring.scores(traits), np.reshape([_around(line.boxes) for line in lines], (-1, 4))
        enough = np.clip(self.min_share * scores.max(initial=0), *self.score_range)
        kept: list[int] = []
        # The gaps between letters are strokes of the other polarity, so only the best of a pile stays.
        for index in np.argsort(-scores)[: np.count_nonzero(scores > enough)]:
            own, others = boxes[[index]], boxes[kept]
            if (_shared_area(own, others) < 0.5 * np.minimum(_area(own), _area(others))).all():
                kept.append(index)
        no_mask, origin = np.zeros((1, 1), np.float32), np.zeros(2)
        return [Proposal(scores[k], no_mask, origin, box) for k in kept for box in self.word_boxes(lines[k])]


def _views(pixels: Pixels) -> Iterator[tuple[int, Pixels]]:
    """Each with the factor that it was shrunk by.

    In a smaller one, blurred edges close and thick strokes come within a ray's reach. In the colour
    differences, letters show that are as bright as their ground.
    """
    half, quarter = (
        cv2.resize(pixels, None, fx=share, fy=share, interpolation=cv2.INTER_AREA) for share in (0.5, 0.25)
    )
    yield from ((1, pixels), (2, half), (4, quarter))
    for channel in cv2.split(cv2.cvtColor(half, cv2.COLOR_RGB2YCrCb))[1:]:
        yield 2, cv2.cvtColor(cv2.addWeighted(channel, 2, channel, 0, -128), cv2.COLOR_GRAY2RGB)


def characters_of_word(crop: Grey) -> list[Grey]:
    """The letters of a level word, from left to right."""
    scaled = resize(crop, int(np.clip(64 * crop.shape[1] / crop.shape[0], 1, 4096)), 64)
    grey = np.pad(cv2.normalize(scaled, scaled, 0, 255, cv2.NORM_MINMAX), 8, mode="edge")
    finder = replace(StrokeWords(), heights=(18, 300))
    letters = max(
        map(finder.letters, finder.regions(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))), key=scoring.evidence
    )
    boxes = letters.boxes[np.argsort(letters.boxes[:, 0])].astype(int) + LETTER_MARGIN * np.array(
        [-1, -1, 1, 1]
    )
    return [grey[top:bottom, left:right] for left, top, right, bottom in boxes.clip(0)]
