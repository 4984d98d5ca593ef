"""The network's maps on disk, keyed by its program and weights, the size, and the image's bytes."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np
from flax import nnx
from jaxtyping import UInt8

from lomt_jax import devices
from lomt_jax.data.labels import Sample
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.scene import Maps, Scene
from lomt_jax.eval.compare.store import DAMAGED_ARCHIVE
from lomt_jax.runs.console import progress_bar
from lomt_jax.runs.files import write_whole
from lomt_jax.runs.identity import contents, fingerprint, program_of
from lomt_jax.runtime import cache_folder

FORMAT_VERSION = 5  # also of what happens to an image around the network, such as the closer look


def _folder(detector: Detector) -> Path:
    graph, state = nnx.split(cast(Any, detector.network))
    program = program_of(
        lambda state, x: nnx.merge(graph, state)(x), state, np.zeros((1, 32, 32, 3), np.uint8)
    )
    preset = detector.preset
    key = fingerprint((program.digest, state, preset.size, preset.enlargements, preset.zooms))
    return cache_folder() / f"maps-{FORMAT_VERSION}" / key


def _read(file: Path) -> tuple[UInt8[np.ndarray, "2 rows columns"], int] | None:
    with suppress(OSError, *DAMAGED_ARCHIVE), np.load(file) as saved:
        return saved["maps"], int(saved["size"])
    return None


def cached_scenes(detector: Detector, samples: Sequence[Sample]) -> Iterator[Scene]:
    """Scenes with their score map and mask at 8 bits, whether those were cached or not. Boxes never are."""
    if detector.preset.uses_boxes:
        yield from (scene for batch in detector.scenes(samples) for scene in batch)
        return
    folder = _folder(detector)
    files = [folder / f"{contents([sample.image])}-{int(sample.upright)}.npz" for sample in samples]
    absent = devices.on_any_process(np.array([_read(file) is None for file in files]))
    made = (scene for batch in detector.scenes(s for s, a in zip(samples, absent) if a) for scene in batch)
    with progress_bar() as bar:
        for file, sample, is_absent in bar.track(zip(files, samples, absent), len(files), description="maps"):
            if is_absent or (stored := _read(file)) is None:
                scene = next(made) if is_absent else next(detector.scenes([sample]))[0]
                maps = np.rint(np.stack(scene.maps[:2]) * 255).astype(np.uint8)
                np.savez_compressed(content := io.BytesIO(), maps=maps, size=max(scene.pixels.shape))
                with suppress(OSError):  # a cache that cannot be written only costs time
                    folder.mkdir(parents=True, exist_ok=True)
                    write_whole(file, content.getvalue())
            else:
                maps, scene = stored[0], Scene.of(sample.pixels(), stored[1])
            yield Scene(scene.original, scene.pixels, Maps(*(maps / np.float32(255))))
