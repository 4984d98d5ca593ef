"""DGHPSO §2.3: stroke regions filtered to letters, linked into lines, and split into words."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from jaxtyping import Bool, Float, Int

from lomt_jax.data.images import Grey, Pixels, resize, to_grey
from lomt_jax.detect.regions import Proposal
from lomt_jax.detect.scene import Scene
from lomt_jax.detect.strokes.widths import Edges, join_strokes, stroke_widths
from lomt_jax.geometry.polygons import box_corners

Boxes = Float[np.ndarray, "boxes 4"]  # left, top, right, bottom
Numbers = Float[np.ndarray, "regions"]


class Regions(NamedTuple):
    boxes: Boxes
    area: Numbers
    stroke: Numbers  # mean width
    spread: Numbers  # the widths' deviation over their mean
    enclosure: Numbers  # the share of its border that lies on an edge
    colour: Float[np.ndarray, "regions 3"]
    contrast: Numbers  # against the rest of the box, in grey levels; positive for the expected polarity

    def __call__(self, which: Bool[np.ndarray, "regions"] | Int[np.ndarray, "some"]) -> "Regions":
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
    """The paper gives the height limits only. The rest were chosen on ICDAR 2003's training scenes."""

    edge_threshold: float = 45
    tolerance: float = 1.4  # between a ray's two gradients
    heights: tuple[float, float] = (10, 300)
    max_spread: float = 0.6
    max_aspect: float = 4
    max_slenderness: float = 22  # height over stroke width
    min_fill: float = 0.15
    min_contrast: float = 10
    height_ratio: float = 1.7
    stroke_ratio: float = 1.6
    colour_distance: float = 55
    max_gap: float = 1.0  # between linked letters, in heights
    misalignment: float = 0.15  # of their tops or their bottoms, in heights
    word_gap: tuple[float, float] = (1.8, 0.22)  # a × the line's median gap + b × its height
    clear: tuple[float, float] = (80, 40)  # the contrast and height from which a letter counts fully
    min_share: float = 0.35  # of the best line's evidence, which a line needs
    evidence_range: tuple[float, float] = (0.3, 2.0)  # but never less, or more, than this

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

    def evidence(self, line: Regions) -> float:
        """Letters count for more when sharp, closed, even in stroke and not mere bars, as a fence's are."""
        width, height = line.size
        is_bar = (width < 1.8 * line.stroke + 2) | (line.area > 0.75 * (width - 2) * (height - 2))
        sharpness = np.minimum(line.contrast / self.clear[0], 1) * np.minimum(height / self.clear[1], 1)
        shape = np.sqrt(line.enclosure) * (1 - line.spread)
        return float(np.sum(sharpness * shape * np.where(is_bar, 0.25, 1)))

    def words(self, line: Regions) -> list[Boxes]:
        gaps = line.boxes[1:, 0] - np.maximum.accumulate(line.boxes[:-1, 2])
        wide = gaps > self.word_gap[0] * max(np.median(gaps), 0) + self.word_gap[1] * np.median(line.size[1])
        return np.split(line.boxes, np.flatnonzero(wide) + 1)

    def from_regions(self, found: list[Regions]) -> list[tuple[float, Boxes]]:
        """Each word's score and letters."""
        lines = [line for regions in found for line in self.lines(self.letters(regions))]
        evidence = np.array([self.evidence(line) for line in lines])
        boxes = np.reshape([_around(line.boxes) for line in lines], (-1, 4))
        enough = np.clip(self.min_share * evidence.max(initial=0), *self.evidence_range)
        kept: list[int] = []
        # The gaps between letters are strokes of the other polarity, so only the best of a pile stays.
        for index in np.argsort(-evidence)[: np.count_nonzero(evidence > enough)]:
            own, others = boxes[[index]], boxes[kept]
            if (_shared_area(own, others) < 0.5 * np.minimum(_area(own), _area(others))).all():
                kept.append(index)
        return [(1 - np.exp(-evidence[k] / 2), word) for k in kept for word in self.words(lines[k])]

    def __call__(self, scene: Scene) -> list[Proposal]:
        if min(scene.pixels.shape[:2]) < self.heights[0]:
            return []
        # At half the size, blurred edges close and thick strokes come within a ray's reach.
        half = cv2.resize(scene.pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        coarse = [
            r._replace(boxes=2 * r.boxes, area=4 * r.area, stroke=2 * r.stroke) for r in self.regions(half)
        ]
        words = self.from_regions(self.regions(scene.pixels) + coarse)
        no_mask, origin = np.zeros((1, 1), np.float32), np.zeros(2)
        return [Proposal(score, no_mask, origin, box_corners(*_around(letters))) for score, letters in words]


def characters_of_word(crop: Grey) -> list[Grey]:
    """The letters of a level word, from left to right."""
    scaled = resize(crop, int(np.clip(64 * crop.shape[1] / crop.shape[0], 1, 4096)), 64)
    grey = np.pad(cv2.normalize(scaled, scaled, 0, 255, cv2.NORM_MINMAX), 8, mode="edge")
    finder = replace(StrokeWords(), heights=(18, 300))
    letters = max(
        map(finder.letters, finder.regions(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))), key=finder.evidence
    )
    boxes = letters.boxes[np.argsort(letters.boxes[:, 0])].astype(int)
    return [grey[top - 1 : bottom + 1, left - 1 : right + 1] for left, top, right, bottom in boxes]
