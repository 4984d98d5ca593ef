"""Put outlines in the order in which they are read."""

import numpy as np
import shapely
from jaxtyping import Float

from lomt_jax.geometry.ribbon import NODES

MAX_SPACE = 2.0  # between the words of a line, in heights
MAX_OFFSET = 0.6  # of a word from its line or row, in heights
AGREEMENT = 0.8  # the length of the words' mean direction, from which the page is taken to be turned so


def _lines(centres: Float[np.ndarray, "words 7 2"], heights: Float[np.ndarray, "words"]) -> list[list[int]]:
    """Words chained end to start. A line may slant or bend."""
    starts, ends, onwards = centres[:, 0], centres[:, -1], centres[:, -1] - centres[:, -2]
    i, j = shapely.STRtree(shapely.points(starts)).query(shapely.points(ends), "dwithin", MAX_SPACE * heights)
    gaps = starts[j] - ends[i]
    aside = np.abs(gaps[:, 0] * onwards[i, 1] - gaps[:, 1] * onwards[i, 0]) / (np.hypot(*onwards[i].T) + 1e-9)
    in_line = (aside < MAX_OFFSET * heights[i]) & (((ends[j] - ends[i]) * onwards[i]).sum(1) > 0)
    following: dict[int, int] = {}
    followers = set()
    for _, first, second in sorted(zip(np.hypot(*gaps[in_line].T), i[in_line].tolist(), j[in_line].tolist())):
        if first not in following and second not in followers:
            following[first] = second
            followers.add(second)
    lines: list[list[int]] = []
    placed = set()
    # Followers come last, which matters only for words that close a ring.
    for word in sorted(range(len(centres)), key=followers.__contains__):
        lines += [] if word in placed else [[]]
        while word not in placed:
            placed.add(word)
            lines[-1].append(word)
            word = following.get(word, word)
    return lines


def _on_level_page(centres: Float[np.ndarray, "words 7 2"]) -> Float[np.ndarray, "words 7 2"]:
    chords = centres[:, -1] - centres[:, 0]
    dx, dy = chords.sum(0) / (np.hypot(*chords.T).sum() + 1e-9)
    return (
        centres @ np.array([[dx, -dy], [dy, dx]]) / turn
        if (turn := np.hypot(dx, dy)) > AGREEMENT
        else centres
    )


def reading_order(outlines: Float[np.ndarray, "instances 14 2"]) -> list[int]:
    """Rows from the top down, each from left to right, on the page as most of its words face."""
    centres = _on_level_page((outlines[:, :NODES] + outlines[:, : NODES - 1 : -1]) / 2)
    heights = np.hypot(*(outlines[:, NODES - 1] - outlines[:, NODES]).T)
    tops = centres[:, :, 1].min(1)
    rows: list[list[list[int]]] = []
    for line in sorted(_lines(centres, heights), key=lambda line: tops[line[0]]):
        first, word = rows[-1][0][0] if rows else line[0], line[0]
        if not rows or tops[word] - tops[first] > MAX_OFFSET * min(heights[word], heights[first]):
            rows.append([])
        rows[-1].append(line)
    return [
        word for row in rows for line in sorted(row, key=lambda line: centres[line[0], 0, 0]) for word in line
    ]
