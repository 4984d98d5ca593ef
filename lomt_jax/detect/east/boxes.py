"""EAST's own proposals: rotated boxes."""

from dataclasses import dataclass

import numpy as np

from lomt_jax.detect.east.network import BOX_STRIDE, MAP_STRIDE
from lomt_jax.detect.east.nms import locality_aware_nms
from lomt_jax.detect.regions import Proposal, window_between
from lomt_jax.detect.scene import Scene
from lomt_jax.errors import InputError
from lomt_jax.geometry.polygons import rotation


@dataclass(frozen=True)
class RotatedBoxes:
    """As in LOMT §3.1: a box from each confident pixel, then locality-aware NMS."""

    threshold: float = 0.9
    overlap: float = 0.2

    def __call__(self, scene: Scene) -> list[Proposal]:
        maps, step = scene.maps, BOX_STRIDE // MAP_STRIDE
        if maps.distances is None or maps.angle is None:
            raise InputError("these maps were made for a preset that uses no boxes")
        score = maps.score[::step, ::step]
        rows, columns = np.nonzero(score >= self.threshold)
        top, right, bottom, left = maps.distances[rows, columns].T
        corners = np.stack([-left, -top, right, -top, right, bottom, -left, bottom], -1).reshape(-1, 4, 2)
        pixels = (np.stack([columns, rows], -1) + 0.5) * BOX_STRIDE
        boxes = pixels[:, None] + corners @ rotation(maps.angle[rows, columns])
        white = maps.mask > 0.5
        proposals = []
        for box, confidence in zip(*locality_aware_nms(boxes, score[rows, columns], self.overlap)):
            margin = 0.5 * np.linalg.norm(box[1:3] - box[:2], axis=1).min()
            window = window_between(
                (box.min(0) - margin) / MAP_STRIDE, (box.max(0) + margin) / MAP_STRIDE, white.shape
            )
            proposals.append(
                Proposal.in_window(confidence, white[window], window, MAP_STRIDE, box.astype(float))
            )
        return proposals
