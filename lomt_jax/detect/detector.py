"""The pipeline: maps, proposals, starting ribbons, the shape fit, and merging."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, overload

import jax
import numpy as np
import shapely

from lomt_jax import devices, optim
from lomt_jax.data.images import ImageSource, Pixels
from lomt_jax.data.pictures import Picture, only_page, pictures
from lomt_jax.data.prefetch import batches, on_successes, raising
from lomt_jax.detect.east.closer_look import look_closer
from lomt_jax.detect.east.maps import MapMaker
from lomt_jax.detect.east.network import East, MakeBackbone, load_east
from lomt_jax.detect.east.step_back import step_back
from lomt_jax.detect.merge import merge
from lomt_jax.detect.patches import Patch, make_patch
from lomt_jax.detect.presets import LINES, WORDS, Preset, preset_named
from lomt_jax.detect.regions import Proposal
from lomt_jax.detect.results import Detections
from lomt_jax.detect.scene import Scene
from lomt_jax.detect.shape_fit import Settings, ShapeProblem, fit_stream
from lomt_jax.errors import InputError
from lomt_jax.geometry.outlines import all_standing
from lomt_jax.geometry.reading_order import reading_order
from lomt_jax.geometry.ribbon import VERTICES
from lomt_jax.geometry.types import Outlines

BATCH_IMAGES, BATCH_IMAGES_ON_ACCELERATOR = 16, 32
Proposed = tuple[Scene, list[Proposal]]


@dataclass(eq=False)
class Detector:
    preset: Preset
    network: East | None = None
    lines: bool = False
    seed: int = 0

    @cached_property
    def _map_maker(self) -> MapMaker | None:
        return None if self.network is None else MapMaker(self.network, self.preset.uses_boxes)

    def add_maps(self, scenes: list[Scene]) -> list[Scene]:
        if self._map_maker is None:
            return scenes
        scenes = self._map_maker(scenes)
        if self.preset.enlargements:
            scenes = [self._map_maker.averaged(scene, self.preset.enlargements) for scene in scenes]
        for look_again in (look_closer, step_back) if self.preset.zooms else ():
            scenes = [look_again(scene, self._map_maker) for scene in scenes]
        return scenes

    def with_preset(self, **changes: Any) -> Detector:
        return replace(self, preset=replace(self.preset, **changes))

    def with_icmn(self, weights: str | os.PathLike[str] | None) -> Detector:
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
        backbone: str | MakeBackbone | None = None,
        size: int | None = None,
        lines: bool = False,
        evaluations: int | None = None,
        icmn: str | os.PathLike[str] | None = None,
        seed: int = 0,
    ) -> Detector:
        """`size` is the long side that images are scaled to. `weights` and `icmn` replace shipped models."""
        chosen = preset_named(preset) if isinstance(preset, str) else preset
        if isinstance(optimizer, str):
            optimizer = optim.by_name(optimizer)
        if not chosen.uses_network and (weights or optimizer):
            raise InputError(
                "this preset has no network and no shape fit, so it takes no weights or optimizer"
            )
        changes: dict[str, Any] = {"optimizer": optimizer, "size": size, "evaluations": evaluations}
        changes["zooms"] = None if size is None else False
        chosen = replace(chosen, **{name: value for name, value in changes.items() if value is not None})
        network = load_east(weights, backbone) if chosen.uses_network else None
        return cls(chosen, network, lines, seed).with_icmn(icmn)

    @overload
    def __call__(self, images: ImageSource) -> Detections: ...
    @overload
    def __call__(self, images: list[Any] | tuple[Any, ...]) -> list[Detections]: ...
    def __call__(self, images: Any) -> Detections | list[Detections]:
        """A path, bytes, PIL image or RGB array; or a list of them, which gives a list."""
        if isinstance(images, list | tuple):
            return list(self.stream(images))
        return self.detect(self.add_maps([self._scene(only_page(images))]))[0]

    def stream(self, sources: Iterable[Any], *, keep_going: bool = False) -> Iterator[Any]:
        """A result for each page, in order and in flat memory, with the stages of neighbours overlapped.

        With `keep_going`, a bad file gives its `InputError` in place of a result, and raises nothing.
        """
        results = chain.from_iterable(self.batches(sources))
        return results if keep_going else raising(results)

    def batches(self, sources: Iterable[Any]) -> Iterator[list[Detections | InputError]]:
        return (on_successes(self._outlined, batch) for batch in self._mapped(sources, self.parts))

    def scenes(self, sources: Iterable[Any]) -> Iterator[list[Scene]]:
        """Batches of scaled images with their maps."""
        return ([scene for scene, _ in raising(batch)] for batch in self._mapped(sources, lambda _: []))

    def _scene(self, picture: Picture) -> Scene:
        return replace(Scene.of(picture.pixels, self.preset.size), source=picture.source)

    def _mapped(
        self, sources: Iterable[Any], propose: Callable[[Scene], list[Proposal]]
    ) -> Iterator[list[Proposed | InputError]]:
        def proposed(scenes: list[Scene]) -> list[Proposed]:
            return [(scene, propose(scene)) for scene in self.add_maps(scenes)]

        if devices.is_lone_cpu():
            # With no batch to wait for, each image's own work runs on the thread that decodes it.
            ready = pictures(sources, lambda picture: proposed([self._scene(picture)])[0])
            return batches(ready, BATCH_IMAGES, lambda pair: _pixels_held(pair[0]))
        most = BATCH_IMAGES_ON_ACCELERATOR if devices.has_accelerator() else BATCH_IMAGES
        scaled = batches(
            pictures(sources, self._scene, devices.host_threads()), most * jax.device_count(), _pixels_held
        )
        return (on_successes(proposed, scenes) for scenes in scaled)

    def detect(self, scenes: list[Scene]) -> list[Detections]:
        return self._outlined([(scene, self.parts(scene)) for scene in scenes])

    def _outlined(self, batch: list[Proposed]) -> list[Detections]:
        fitted = iter(self.fit(self._patch(scene, one) for scene, found in batch for one in found))
        return [
            self.finish(scene, found, np.reshape(list(islice(fitted, len(found))), (-1, VERTICES, 2)))
            for scene, found in batch
        ]

    def proposals(self, scene: Scene) -> list[Proposal]:
        return self.preset.propose(scene)

    def parts(self, scene: Scene) -> list[Proposal]:
        """The proposals and, where lines are merged, the doubtful ones that the stage can offer too."""
        propose = self.preset.propose
        merges_lines = self.lines and self.preset.merge_lines
        return (getattr(propose, "with_doubtful", propose) if merges_lines else propose)(scene)

    def patches(self, scene: Scene, proposals: list[Proposal]) -> list[Patch]:
        return [self._patch(scene, proposal) for proposal in proposals]

    def _patch(self, scene: Scene, proposal: Proposal) -> Patch:
        return make_patch(proposal, self.preset.start(proposal, scene))

    def fit(self, patches: Iterable[Patch]) -> Outlines:
        preset = self.preset
        settings = Settings(ShapeProblem(preset.cost, preset.model), preset.evaluations, preset.stall)
        return fit_stream(patches, preset.optimizer, settings, self.seed).polygons

    def finish(self, scene: Scene, proposals: list[Proposal], outlines: Outlines) -> Detections:
        polygons, scores = outlines * scene.to_original, np.array([proposal.score for proposal in proposals])
        rule = self.preset.merge_lines if self.lines else self.preset.merge_words
        if rule is not None:
            doubtful = [index for index, proposal in enumerate(proposals) if proposal.is_doubtful]
            polygons, scores = merge(polygons, scores, rule, doubtful=doubtful)
        polygons = all_standing(polygons)
        order = reading_order(polygons)
        return Detections(
            _within(polygons[order], scene.original), scores[order], scene.original, source=scene.source
        )


def _pixels_held(scene: Scene) -> int:
    return (scene.original.size + scene.pixels.size) // 3


def _within(polygons: Outlines, image: Pixels) -> Outlines:
    """Clipped to the image, unless that would flatten part of an outline onto the border."""
    clipped = polygons.clip(0, image.shape[1::-1])
    return np.where(shapely.is_valid(shapely.polygons(clipped))[:, None, None], clipped, polygons)
