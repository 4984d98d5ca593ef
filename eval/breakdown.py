"""Why detections fail: each unmatched label and detection gets one cause."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import shapely

from lomt_jax.data.labels import Instance
from lomt_jax.eval.protocols import Found, counted, match_in_order
from lomt_jax.geometry.polygons import intersections, ious

CAUSES = ("missed", "joined", "split", "loose", "false")


def error_causes(truth: Sequence[Instance], found: Found) -> Counter[str]:
    """Labels that are missed, joined to another, split, or outlined badly; and detections on no label."""
    cared, _, shapes = counted(truth, found)
    shared = intersections(cared, shapes)
    holds, lies_in = shared > 0.5 * shapely.area(cared)[:, None], shared > 0.5 * shapely.area(shapes)
    causes = Counter({"false": int(np.sum(shared.sum(0) < 0.2 * shapely.area(shapes)))})
    for row in set(range(len(cared))) - {row for row, _ in match_in_order(ious(cared, shapes) > 0.5)}:
        if (holds[row] & (holds.sum(0) > 1)).any():
            causes["joined"] += 1
        elif lies_in[row].sum() > 1:
            causes["split"] += 1
        else:
            causes["loose" if shared[row].sum() > 0.2 * cared[row].area else "missed"] += 1
    return causes
