"""Run the same work on the CPU and on the accelerator, each in a process of its own, and compare."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from lomt_jax import devices, optim, runtime
from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.synthetic import write_dataset
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.shape_costs import exact_overlap, overlap
from lomt_jax.detect.shape_fit import SWARM, fit_shapes
from lomt_jax.errors import InputError
from lomt_jax.eval.bench.timing import once, warm
from lomt_jax.eval.protocols import spotting, tiou, total
from lomt_jax.recognize.char_net import CharNet
from lomt_jax.recognize.char_problem import ClassifierError, Examples
from lomt_jax.recognize.reader import Reader
from lomt_jax.runs.console import messages
from lomt_jax.train.east import RECIPES, train_east

Work = Callable[[], Any]
TRAINING_STEPS = 10


class Check(NamedTuple):
    name: str
    difference: float  # the largest, between the two processes' numbers
    tolerance: float
    cpu_seconds: float
    seconds: float

    @property
    def passed(self) -> bool:
        return self.difference <= self.tolerance


def _workloads(folder: Path) -> Iterator[tuple[str, float, Work]]:
    """Each with the difference that is allowed. A GPU runs the networks in TF32, but never a cost."""
    detector, samples = Detector.load(), load_dataset(folder).samples
    reader, truth = Reader.load(detector=detector), [sample.instances for sample in samples]

    def seen() -> list:
        return [scene for batch in detector.scenes(samples) for scene in batch]

    yield "the network's maps", 0.05, lambda: [scene.maps.mask[::4, ::4] for scene in seen()]
    yield (
        "detection: TIoU",
        0.03,
        lambda: total(tiou(t, f.polygons) for t, f in zip(truth, detector.stream(samples))).hmean,
    )
    yield (
        "reading: end-to-end H-mean",
        0.05,
        lambda: total(spotting(t, f.polygons, f.texts) for t, f in zip(truth, reader.stream(samples))).hmean,
    )

    key = jax.random.key(0)
    patches = devices.stack(
        [p for scene in seen() for p in detector.patches(scene, detector.proposals(scene))]
    )
    yield "shape fit: mean cost", 0.005, lambda: fit_shapes(key, patches, SWARM, overlap).costs.mean()
    yield (
        "the same by point-in-polygon masks",
        0.005,
        lambda: fit_shapes(key, patches, SWARM, exact_overlap, evaluations=100).costs.mean(),
    )

    rng, (cost, weights) = np.random.default_rng(0), ClassifierError.of(CharNet(rngs=nnx.Rngs(0)))
    examples = Examples(rng.random((430, 36), np.float32), np.arange(430) % 43)  # type: ignore[arg-type]
    draws = {
        "key": key,
        "evaluations": 3000,
        "args": examples,
        "start": weights,
        "watch": lambda _, costs: costs,
    }
    yield (
        "3,000 classifier costs",
        1e-4,
        lambda: optim.minimize(cost, optim.random_search(300), optim.Box(-1, 1), **draws).history.seen,
    )

    def campaign() -> Any:
        with jax.enable_x64():
            cost, bounds, args = optim.bbob.make(10, 10)

            def run(key: jax.Array) -> jax.Array:
                return optim.minimize(
                    cost, optim.cma_es(), bounds, key=key, evaluations=10_000, args=args
                ).value

            return np.asarray(jax.vmap(run)(jax.random.split(key, 16)))

    yield "CMA-ES in double precision, 16 runs", 1e-8, campaign

    def training() -> float:
        with tempfile.TemporaryDirectory() as out:
            train_east(
                [folder], Path(out), replace(RECIPES["default"], steps=TRAINING_STEPS, batch=4, crop=128)
            )
            return json.loads(Path(out, "metrics.jsonl").read_text())["mask"]

    yield f"{TRAINING_STEPS} steps of training, with their set-up: loss", 0.02, training


def _measured(folder: Path, cold: bool, **environment: str) -> dict[str, Any]:
    command = [sys.executable, "-m", __name__, str(folder), *["--cold"] * cold]
    ran = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if ran.returncode:
        raise InputError(f"the check failed to run: {ran.stderr.strip()}")
    return json.loads(ran.stdout.splitlines()[-1])


def check_device(images: int = 16, cold: bool = False) -> tuple[str, list[Check]]:
    """The second device's name, and the checks. Without an accelerator, the CPU takes its branches."""
    with tempfile.TemporaryDirectory() as folder:
        write_dataset(Path(folder), images, width=704, height=512)
        messages.print("running on the CPU")
        first = _measured(
            Path(folder), cold, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="1", **{devices.AS_ACCELERATOR: "0"}
        )
        messages.print("running as on an accelerator")
        second = _measured(
            Path(folder), cold, CUDA_VISIBLE_DEVICES=_first_gpu(), **{devices.AS_ACCELERATOR: "1"}
        )
    checks = []
    for name, (tolerance, seconds, values) in first["work"].items():
        _, other_seconds, others = second["work"][name]
        checks.append(
            Check(name, float(np.abs(np.subtract(values, others)).max()), tolerance, seconds, other_seconds)
        )
    return second["device"], checks


def _first_gpu() -> str:
    return os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]


def _measure(folder: Path, cold: bool) -> None:
    runtime.speed_up()
    found = {}
    for name, tolerance, work in _workloads(folder):
        seconds, result = once(work) if cold else warm(work, repeats=1)
        found[name] = tolerance, seconds, np.ravel(result).tolist()
    print(json.dumps({"device": jax.devices()[0].device_kind, "work": found}))


if __name__ == "__main__":
    _measure(Path(sys.argv[1]), "--cold" in sys.argv)
