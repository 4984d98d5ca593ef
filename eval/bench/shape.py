"""The shape fit, beside the same fit in plain NumPy and OpenCV."""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter

import cv2
import jax
import numpy as np
import shapely
from jaxtyping import Float

from lomt_jax import optim
from lomt_jax.data.labels import Dataset
from lomt_jax.detect.any_map import fit_mask
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.patches import COLUMNS, ROWS, Patch
from lomt_jax.detect.shape_costs import exact_overlap
from lomt_jax.eval.bench.timing import Row, once, warm
from lomt_jax.eval.compare.shape import Proposals
from lomt_jax.geometry.polygons import fill, ious, rectangle, to_shapes
from lomt_jax.geometry.ribbon import ALONG, MAX_TURN
from lomt_jax.optim.particle_swarm import MAX_SPEED

PROPOSALS = 256
SWARM = optim.pso(particles=20, inertia=0.5)


def plain_outline(x: Float[np.ndarray, "10"], patch: Patch) -> Float[np.ndarray, "14 2"]:
    """`shape_models.Bend` and `Ribbon.outline` once more, without JAX. The tests hold the two together."""
    start, half_width, square = patch.start, patch.start.half_widths[0], ALONG**2 - np.mean(ALONG**2)
    spacing = max(start.length + 0.7 * half_width * (x[0] + x[1]), start.length / 2) / 6
    bend = x[4] * ALONG + x[5] * square + x[6] * (2.5 * ALONG**3 - 1.5 * ALONG)
    headings = start.headings + min(half_width / start.length, 0.25) * (0.7 * x[3] + 2 * patch.curved * bend)
    widths = half_width * (1 + 0.2 * x[7] + 0.3 * x[8] * ALONG + 0.25 * patch.curved * x[9] * square)
    limit = min(0.8 * spacing / widths.max(), MAX_TURN)
    turned = np.concatenate([[0], np.diff(headings).clip(-limit, limit).cumsum()])
    headings = headings[3] + turned - turned[3]
    nodes = np.concatenate([[0], (spacing * np.exp(0.5j * (headings[1:] + headings[:-1]))).cumsum()])
    nodes += complex(*start.centre) + half_width * (0.35 * (x[1] - x[0]) + 0.3j * x[2]) - nodes.mean()
    if abs(headings[0] - headings[-1]) > np.pi:
        widths[[0, -1]] = np.minimum(widths[[0, -1]], 0.49 * abs(nodes[0] - nodes[-1]))
    up = -1j * widths * np.exp(1j * headings)
    return np.concatenate([nodes + up, (nodes - up)[::-1]]).view(float).reshape(-1, 2)


def plain_fit(patch: Patch, rng: np.random.Generator, iterations: int = 20) -> Float[np.ndarray, "14 2"]:
    # At twice the resolution, or the border pixels that OpenCV adds would cost this side its quality.
    mask = cv2.resize(np.asarray(patch.mask), (2 * COLUMNS, 2 * ROWS), interpolation=cv2.INTER_NEAREST)
    text = mask.sum()

    def cost(x: np.ndarray) -> float:
        inside = np.zeros(mask.shape, np.uint8)
        fill(inside, 2 * np.asarray(patch.to_mask(plain_outline(x, patch))), 1)  # type: ignore[arg-type]
        area = cv2.countNonZero(inside)
        shared = cv2.mean(mask, inside)[0] * area
        return float(1 - shared / (area + text - shared))

    x = rng.uniform(-1, 1, (SWARM.particles, 10))
    x[0], limit = 0, 2 * MAX_SPEED / 10**0.5
    velocity, best, best_costs = np.zeros_like(x), x.copy(), np.array([cost(row) for row in x])
    for _ in range(iterations):
        (r1, r2), leader = rng.random((2, *x.shape)), best[best_costs.argmin()]
        pulls = SWARM.c1 * r1 * (best - x) + SWARM.c2 * r2 * (leader - x)
        velocity = (SWARM.inertia * velocity + pulls).clip(-limit, limit)
        moved = 2 * (x + velocity).clip(-1, 1) - (x + velocity)
        x, velocity = moved, moved - x
        costs = np.array([cost(row) for row in x])
        better = costs < best_costs
        best[better], best_costs[better] = x[better], costs[better]
    return plain_outline(best[best_costs.argmin()], patch)


def shape_fit(dataset: Dataset) -> Iterator[Row]:
    detector = Detector.load(optimizer=SWARM, evaluations=420)
    stacked = jax.tree.map(itemgetter(slice(PROPOSALS)), Proposals.of(detector, [dataset]).patches)
    patches = [jax.tree.map(itemgetter(index), stacked) for index in range(len(stacked.cell))]
    seconds, polygons = warm(lambda: detector.fit(patches))
    rng = np.random.default_rng(0)
    plain_seconds, plain = once(lambda: np.array([plain_fit(patch, rng) for patch in patches]))
    ours = np.einsum("nvx,nax->nva", polygons - stacked.origin[:, None], stacked.axes)
    quality = [1 - jax.jit(jax.vmap(exact_overlap))(outlines, stacked).mean() for outlines in (ours, plain)]
    notes = f"IoU with the mask {quality[0]:.4f}; the peer's {quality[1]:.4f}; {len(patches)} proposals"
    yield Row(
        f"shape fit, per proposal of {dataset.name}",
        seconds / len(patches),
        "NumPy/OpenCV",
        plain_seconds / len(patches),
        notes,
    )


def mask_of(shapes: np.ndarray, height: int, width: int) -> Float[np.ndarray, "height width"]:
    """1 for the pixels whose centres lie in a shape."""
    mask = np.zeros((height, width), np.float32)
    for shape in shapes[~shapely.is_empty(shapes)]:
        left, top, right, bottom = np.clip(shape.bounds, 0, (width - 1, height - 1) * 2).astype(int)
        y, x = np.mgrid[top : bottom + 1, left : right + 1]
        mask[y, x] += shapely.contains_xy(shape, x + 0.5, y + 0.5)
    return mask.clip(max=1)


def masks(dataset: Dataset) -> Iterator[Row]:
    """`fit_mask` on full-size maps of the labels: one for each label, then one for each image, with boxes."""
    seconds, overlaps = np.zeros(2), ([], [])  # type: ignore[var-annotated]
    for index, sample in enumerate(dataset.samples):
        polygons = [instance.polygon for instance in sample.instances if not instance.ignore]
        labels, size = to_shapes(polygons), sample.pixels().shape[:2]
        boxes = [rectangle(polygon) for polygon in polygons]
        calls = [(0, labels[[k]], None) for k in range(len(labels))] + [(1, labels, boxes)]
        for case, shapes, given in calls:
            work = partial(fit_mask, mask_of(shapes, *size), boxes=given)
            spent, found = once(work) if index else warm(work, repeats=1)
            seconds[case] += spent
            overlaps[case].extend(ious(shapes, to_shapes(found.polygons)).max(1, initial=0))
    for title, spent, values in zip(
        ("a map for each label", "a map for each image, with boxes"), seconds, overlaps
    ):
        notes = f"{len(values) / spent:.0f} a second; mean IoU with the labels {np.mean(values):.3f}"
        yield Row(f"fit_mask, per instance of {dataset.name}: {title}", spent / len(values), notes=notes)
