"""LOMT §3.2.1: a start through the characters, which are maximally stable extremal regions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from lomt_jax.data.images import resize, to_grey
from lomt_jax.detect.regions import Proposal
from lomt_jax.detect.scene import Scene
from lomt_jax.detect.starts import Start, from_pixels
from lomt_jax.geometry.centerline import Centerline, fit_centerline
from lomt_jax.geometry.outlines import around, to_rungs
from lomt_jax.geometry.polygons import box_corners
from lomt_jax.geometry.ribbon import resample

WORKING_HEIGHT = 32  # text is scaled to this, since MSER's limits are in pixels
LEAST_SIZE = 0.35  # of a character's longer side, in text heights: an x-height letter under a padded label
STAND_IN_REACH = 1.2  # in half-widths
PITCH = 0.6  # of letters that touch, in text heights

Ink = Float[np.ndarray, "pixels 2"]


def _channels(colour: UInt8[np.ndarray, "rows columns 3"]) -> Iterator[UInt8[np.ndarray, "rows columns"]]:
    """Grey, then the two colour differences, in which letters as bright as their ground still show."""
    yield to_grey(colour)
    for channel in cv2.split(cv2.cvtColor(colour, cv2.COLOR_RGB2YCrCb))[1:]:
        yield cv2.normalize(channel, channel, 0, 255, cv2.NORM_MINMAX)


def _regions(image: np.ndarray, own: np.ndarray, height: float) -> list[Ink]:
    """Those of one polarity on the text, joined, since MSER finds each again at many thresholds."""
    mser = cv2.MSER.create(delta=4, min_area=12, max_area=int(0.7 * own.sum()) + 13, min_diversity=0.0)
    mser.setPass2Only(True)
    ink = np.zeros_like(own)
    for region, box in zip(*mser.detectRegions(image)):
        x, y = np.transpose(region)
        if max(box[2:]) >= LEAST_SIZE * height and own[y, x].mean() > 0.9:
            ink[y, x] = 1
    count, labels = cv2.connectedComponents(ink, connectivity=4)
    rows, columns = np.nonzero(labels)
    points, label = np.stack([columns, rows], -1) + 0.5, labels[rows, columns]
    return [letter for k in range(1, count) for letter in _apart(points[label == k], height)]


def _apart(ink: Ink, height: float) -> list[Ink]:
    """Letters that touch are one long region, which is cut at their usual pitch."""
    centred = ink - ink.mean(0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    if (length := np.ptp(along)) < 1.3 * height:
        return [ink]
    count = round(length / PITCH / height)
    piece = np.minimum((along - along.min()) / length * count, count - 1).astype(int)
    return [ink[piece == k] for k in np.unique(piece)]


def _area_spanned(letters: list[Ink]) -> float:
    return sum(cv2.contourArea(cv2.convexHull(ink.astype(np.float32))) for ink in letters)


def find_characters(proposal: Proposal, scene: Scene) -> Iterator[list[Ink]]:
    """For each colour channel in turn, the pixels of each character in the polarity that spans more text."""
    own = proposal.own_pixels()
    height = 2 * proposal.stride * cv2.distanceTransform(np.pad(own, 1), cv2.DIST_L2, 3).max()
    if not height:
        return
    extent = np.array(own.shape[::-1]) * proposal.stride
    corners = np.array([proposal.origin, proposal.origin + extent]) * scene.to_original
    (left, top), (right, bottom) = corners.astype(int)
    zoom = min(WORKING_HEIGHT / height, 4)
    size = np.maximum(extent * zoom, 4).astype(int)
    colour = resize(scene.original[top : bottom + 1, left : right + 1], *size)
    own = cv2.dilate(cv2.resize(own, size.tolist()), np.ones((3, 3), np.uint8))
    for channel in _channels(colour):
        letters = max(
            (_regions(image, own, float(height * zoom)) for image in (channel, 255 - channel)),
            key=_area_spanned,
        )
        yield [proposal.origin + ink * extent / size for ink in letters]


def _boxes(letters: list[Ink], centerline: Centerline) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each letter's centre, its axes along and across the centerline, and its size along those."""
    line = resample(centerline.nodes, 25)
    onwards = np.gradient(line, axis=0)
    onwards /= np.linalg.norm(onwards, axis=1, keepdims=True) + 1e-9
    rows = []
    for ink in letters:
        dx, dy = onwards[np.linalg.norm(line - ink.mean(0), axis=1).argmin()]
        local = ink @ (axes := np.array([[dx, dy], [-dy, dx]])).T
        rows.append(((local.min(0) + local.max(0)) / 2 @ axes, axes, np.ptp(local, axis=0)))
    centres, frames, sizes = map(np.array, zip(*rows))
    return centres, frames, sizes


@dataclass(frozen=True)
class FromCharacters:
    """A centerline through the characters' centres, as wide as holds the area of the proposal's text.

    Where MSER does not span that text, the mask gives the centerline too, and six even pieces of its
    ribbon stand in for the characters.
    """

    min_characters: int = 3
    min_span: float = 0.9  # of the length of the proposal's text
    end_room: float = 0.12  # that a label leaves beyond the last letters, in the tall letters' heights
    reach: float = 0.4  # of a character's extent beyond its ink, in the same unit

    def __call__(self, proposal: Proposal, scene: Scene) -> Start:
        fallback = from_pixels(proposal)
        if (start := self.through_characters(proposal, scene, fallback)) is not None:
            return start
        rungs = to_rungs(around(fallback.centerline, STAND_IN_REACH * fallback.half_width))
        return fallback._replace(characters=np.array([[a[0], b[0], b[1], a[1]] for a, b in pairwise(rungs)]))

    def through_characters(self, proposal: Proposal, scene: Scene, text: Start) -> Start | None:
        length = text.centerline.length
        for letters in find_characters(proposal, scene):
            if len(letters) < self.min_characters:
                continue
            size = float(np.median([np.ptp(ink, axis=0).max() for ink in letters]))
            rough = fit_centerline(np.array([ink.mean(0) for ink in letters]), size / 2, size / 8)
            centres, frames, sizes = _boxes(letters, rough)
            height = float(np.percentile(sizes[:, 1], 75))
            centerline = fit_centerline(
                centres, float(np.median(sizes[:, 0])) / 2 + self.end_room * height, height / 8
            )
            if centerline.length >= self.min_span * length and height > 0:
                sizes = np.maximum(sizes, (0, height)) + 2 * self.reach * height
                boxes = centres[:, None] + (box_corners(-0.5, -0.5, 0.5, 0.5) * sizes[:, None]) @ frames
                return Start(centerline, text.half_width * length / centerline.length, boxes)
        return None
