"""The network's maps on disk, keyed by the weights, the size and the image's bytes."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from flax import nnx

from lomt_jax import devices
from lomt_jax.data.labels import Sample
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.scene import Maps, Scene
from lomt_jax.runs.console import progress_bar
from lomt_jax.runs.files import write_whole
from lomt_jax.runs.folder import fingerprint
from lomt_jax.runtime import cache_folder

FORMAT_VERSION = 2


def cached_scenes(detector: Detector, samples: Sequence[Sample]) -> Iterator[Scene]:
    """Scenes with their score map and mask, at 8 bits, whether those were cached or not."""
    folder = (
        cache_folder()
        / f"maps-{FORMAT_VERSION}"
        / fingerprint((nnx.state(detector.network), detector.preset.size, detector.preset.zooms))
    )
    folder.mkdir(parents=True, exist_ok=True)

    def file_of(sample: Sample) -> Path:
        assert sample.image is not None
        return folder / f"{hashlib.sha256(sample.image.read_bytes()).hexdigest()[:32]}.npz"

    files = list(map(file_of, samples))
    absent = devices.on_any_process(np.array([not file.exists() for file in files]))
    missing = {file: sample for file, sample, is_absent in zip(files, samples, absent) if is_absent}
    scenes = (scene for batch in detector.scenes(missing.values(), Sample.pixels) for scene in batch)
    with progress_bar() as bar:
        for file, scene in bar.track(zip(missing, scenes), len(missing), description="maps"):
            maps = np.rint(np.stack(scene.maps[:2]) * 255).astype(np.uint8)
            np.savez_compressed(content := io.BytesIO(), maps=maps, size=max(scene.pixels.shape))
            write_whole(file, content.getvalue())
    for file, sample in zip(files, samples):
        with np.load(file) as saved:
            (score, mask), size = saved["maps"] / np.float32(255), int(saved["size"])
        scene = Scene.of(sample.pixels(), size)
        yield Scene(scene.original, scene.pixels, Maps(score, mask, np.zeros(0), np.zeros(0)))
