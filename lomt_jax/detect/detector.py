"""The pipeline: maps, proposals, starting ribbons, the shape fit, and merging."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import Any, overload

import jax
import numpy as np
import shapely
from jaxtyping import Float

from lomt_jax import devices, optim
from lomt_jax import weights as stored
from lomt_jax.data.images import ImageSource, Loader, Pixels, load_image
from lomt_jax.data.prefetch import batches, prefetch
from lomt_jax.detect.east.closer_look import look_closer
from lomt_jax.detect.east.network import East
from lomt_jax.detect.merge import merge
from lomt_jax.detect.patches import Patch, make_patch
from lomt_jax.detect.presets import LINES, PRESETS, WORDS, Preset
from lomt_jax.detect.proposals import Proposal
from lomt_jax.detect.results import Detections
from lomt_jax.detect.scene import MapMaker, Scene
from lomt_jax.detect.shape_fit import ShapeFit, fit_shapes
from lomt_jax.errors import InputError, choose
from lomt_jax.geometry.reading_order import reading_order
from lomt_jax.geometry.ribbon import VERTICES

Outlines = Float[np.ndarray, "instances 14 2"]

BATCH_IMAGES = 8


@cache
def _shape_fitter(**settings: Any) -> devices.RowMap:
    def fit(shared: tuple, patches: Patch) -> ShapeFit:
        seed, optimizer = shared
        return fit_shapes(jax.random.key(seed), patches, optimizer, **settings)

    return devices.RowMap(fit, per_device=16 if jax.default_backend() == "cpu" else 256)


@dataclass(eq=False)
class Detector:
    preset: Preset
    network: East | None = None
    lines: bool = False
    seed: int = 0

    @cached_property
    def _map_maker(self) -> MapMaker | None:
        return None if self.network is None else MapMaker(self.network)

    def add_maps(self, scenes: list[Scene]) -> list[Scene]:
        if self._map_maker is None:
            return scenes
        scenes = self._map_maker(scenes)
        return [look_closer(scene, self._map_maker) for scene in scenes] if self.preset.zooms else scenes

    def with_preset(self, **changes: Any) -> "Detector":
        return replace(self, preset=replace(self.preset, **changes))

    def with_icmn(self, weights: str | os.PathLike[str] | None) -> "Detector":
        """With other weights for merging lines or words, whichever this detector finds."""
        if weights is None:
            return self
        name, usual = ("merge_lines", LINES) if self.lines else ("merge_words", WORDS)
        return self.with_preset(**{name: replace(getattr(self.preset, name) or usual, weights=weights)})

    @classmethod
    def load(
        cls,
        preset: str | Preset = "default",
        *,
        optimizer: optim.Optimizer | str | None = None,
        weights: str | os.PathLike[str] | None = None,
        size: int | None = None,
        lines: bool = False,
        evaluations: int | None = None,
        icmn: str | os.PathLike[str] | None = None,
        seed: int = 0,
    ) -> "Detector":
        """`size` is the long side that images are scaled to. `weights` and `icmn` replace shipped models."""
        chosen = choose("preset", preset, PRESETS) if isinstance(preset, str) else preset
        if isinstance(optimizer, str):
            optimizer = optim.by_name(optimizer)
        if not chosen.uses_network and (weights or optimizer):
            raise InputError(
                "this preset has no network and no shape fit, so it takes no weights or optimizer"
            )
        changes: dict[str, Any] = {"optimizer": optimizer, "size": size, "evaluations": evaluations}
        changes["zooms"] = None if size is None else False
        chosen = replace(chosen, **{name: value for name, value in changes.items() if value is not None})
        network = stored.load(East, weights or stored.shipped("east")) if chosen.uses_network else None
        return cls(chosen, network, lines, seed).with_icmn(icmn)

    @overload
    def __call__(self, images: ImageSource) -> Detections: ...
    @overload
    def __call__(self, images: list[Any] | tuple[Any, ...]) -> list[Detections]: ...
    def __call__(self, images: Any) -> Detections | list[Detections]:
        """A path, bytes, PIL image or RGB array; or a list of them, which gives a list."""
        if isinstance(images, list | tuple):
            return list(self.stream(images))
        return self.detect(self.add_maps([Scene.of(load_image(images), self.preset.size)]))[0]

    def stream(self, sources: Iterable[Any], load: Loader = load_image) -> Iterator[Detections]:
        """Results in order, in flat memory, with the stages of neighbouring images overlapped."""
        for scenes in self.scenes(sources, load):
            yield from self.detect(scenes)

    def scenes(self, sources: Iterable[Any], load: Loader = load_image) -> Iterator[list[Scene]]:
        """Batches of scaled images with their maps."""
        # With no batch to wait for, the network runs on the decoding threads, beside the later stages.
        maps_early = self._map_maker is not None and self._map_maker.images_at_once == 1

        def prepare(source: Any) -> Scene | None:
            if (pixels := load(source)) is None:
                return None
            scene = Scene.of(pixels, self.preset.size)
            return self.add_maps([scene])[0] if maps_early else scene

        ready = batches(prefetch(prepare, sources), BATCH_IMAGES * jax.device_count(), _pixels_held)
        return ready if maps_early else map(self.add_maps, ready)

    def detect(self, scenes: list[Scene]) -> list[Detections]:
        proposals = [self.preset.propose(scene) for scene in scenes]
        patches = (self._patch(scene, one) for scene, found in zip(scenes, proposals) for one in found)
        fitted = iter(self.fit(patches))
        outlines = [np.reshape(list(islice(fitted, len(found))), (-1, VERTICES, 2)) for found in proposals]
        return list(map(self.finish, scenes, proposals, outlines))

    def patches(self, scene: Scene, proposals: list[Proposal]) -> list[Patch]:
        return [self._patch(scene, proposal) for proposal in proposals]

    def _patch(self, scene: Scene, proposal: Proposal) -> Patch:
        return make_patch(proposal, self.preset.start(proposal, scene))

    def fit(self, patches: Iterable[Patch]) -> Outlines:
        preset = self.preset
        fitter = _shape_fitter(
            cost=preset.cost, model=preset.model, evaluations=preset.evaluations, stall=preset.stall
        )
        fit = fitter.stream(devices.replicate((np.uint32(self.seed), preset.optimizer)), patches)
        return np.zeros((0, VERTICES, 2)) if fit is None else fit.polygons

    def finish(self, scene: Scene, proposals: list[Proposal], outlines: Outlines) -> Detections:
        polygons, scores = outlines * scene.to_original, np.array([proposal.score for proposal in proposals])
        rule = self.preset.merge_lines if self.lines else self.preset.merge_words
        if rule is not None:
            polygons, scores = merge(polygons, scores, rule)
        order = reading_order(polygons)
        return Detections(_within(polygons[order], scene.original), scores[order], scene.original)


def _pixels_held(scene: Scene) -> int:
    return (scene.original.size + scene.pixels.size) // 3


def _within(polygons: Outlines, image: Pixels) -> Outlines:
    """Clipped to the image, unless that would flatten part of an outline onto the border."""
    clipped = polygons.clip(0, image.shape[1::-1])
    return np.where(shapely.is_valid(shapely.polygons(clipped))[:, None, None], clipped, polygons)
