"""An image at the detector's scale, and the network's maps of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lomt_jax.data.images import Pixels, resize
from lomt_jax.data.pictures import Source
from lomt_jax.errors import InputError


class Maps(NamedTuple):
    """Probabilities, and the boxes' geometry for a preset that uses it."""

    score: Float[np.ndarray, "height/2 width/2"]
    mask: Float[np.ndarray, "height/2 width/2"]
    distances: Float[np.ndarray, "height/4 width/4 4"] | None = None
    angle: Float[np.ndarray, "height/4 width/4"] | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    original: Pixels
    pixels: Pixels
    network_maps: Maps | None = None
    source: Source = field(default_factory=Source)

    @classmethod
    def of(cls, original: Pixels, long_side: int) -> Scene:
        height, width = (
            max(round(side * long_side / max(original.shape[:2])), 1) for side in original.shape[:2]
        )
        return cls(original, resize(original, width, height))

    @property
    def maps(self) -> Maps:
        if self.network_maps is None:
            raise InputError("this stage needs a preset with a network")
        return self.network_maps

    @property
    def to_original(self) -> Float[np.ndarray, "2"]:
        return np.divide(self.original.shape[1::-1], self.pixels.shape[1::-1])
