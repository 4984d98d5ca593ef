"""Put outlines in the order in which they are read."""

import numpy as np
import shapely
from jaxtyping import Float

from lomt_jax.geometry.ribbon import NODES

MAX_SPACE = 2.0  # between the words of a line, in heights


def reading_order(outlines: Float[np.ndarray, "instances 14 2"]) -> list[int]:
    """Words chained end to start into lines, which may slant or bend; the lines from the top down."""
    centres = (outlines[:, :NODES] + outlines[:, : NODES - 1 : -1]) / 2
    starts, ends, onwards = centres[:, 0], centres[:, -1], centres[:, -1] - centres[:, -2]
    heights = np.hypot(*(outlines[:, NODES - 1] - outlines[:, NODES]).T)
    i, j = shapely.STRtree(shapely.points(starts)).query(shapely.points(ends), "dwithin", MAX_SPACE * heights)
    gaps = starts[j] - ends[i]
    aside = np.abs(gaps[:, 0] * onwards[i, 1] - gaps[:, 1] * onwards[i, 0]) / (np.hypot(*onwards[i].T) + 1e-9)
    in_line = (aside < 0.6 * heights[i]) & (((ends[j] - ends[i]) * onwards[i]).sum(1) > 0)
    following: dict[int, int] = {}
    followers = set()
    for _, first, second in sorted(zip(np.hypot(*gaps[in_line].T), i[in_line].tolist(), j[in_line].tolist())):
        if first not in following and second not in followers:
            following[first] = second
            followers.add(second)
    order: dict[int, None] = {}
    # Followers come last, which matters only for words that close a ring.
    for word in sorted(range(len(outlines)), key=lambda k: (k in followers, centres[k, :, 1].min())):
        while word not in order:
            order[word] = None
            word = following.get(word, word)
    return list(order)
