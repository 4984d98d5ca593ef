"""Whole `lomt` processes, as a user starts them."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

from lomt_jax.data.labels import Dataset
from lomt_jax.data.synthetic import write_dataset
from lomt_jax.errors import InputError
from lomt_jax.eval.bench.timing import Row

# On three rendered scenes. OUT is a new folder each time, so that nothing is resumed.
COMMANDS = (
    "--help",
    "detect scenes/scene0.png --draw OUT",
    "read scenes/scene0.png",
    "score scenes scenes",
    "eval scenes",
    "compare functions:sphere --optimizers pso,adam --out OUT",
    "train east --data scenes --steps 2 --out OUT",
)
GROWTH = 10


class Process(NamedTuple):
    seconds: float
    megabytes: int  # at its peak; 0 on a system without /proc

    @property
    def memory(self) -> str:
        return f"{self.megabytes} MB" if self.megabytes else ""


def run_lomt(arguments: list[str], folder: Path, **environment: str) -> Process:
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as errors:
        command, variables = [sys.executable, "-m", "lomt_jax", *arguments], os.environ | environment
        process = subprocess.Popen(
            command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, stderr=errors
        )
        while process.poll() is None:
            # A child's ru_maxrss would start from this process's own.
            with contextlib.suppress(OSError, IndexError):
                peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])
            time.sleep(0.01)
        if process.returncode:
            errors.seek(0)
            raise InputError(f"lomt {' '.join(arguments)} failed: {errors.read().strip()}")
    return Process(time.perf_counter() - began, peak * 1024 // 10**6)


def commands() -> Iterator[Row]:
    """Each one twice, with a cache of its own that starts empty."""
    with tempfile.TemporaryDirectory() as folder:
        write_dataset(Path(folder, "scenes"), 3)
        for number, command in enumerate(COMMANDS):
            cache = str(Path(folder, f"cache{number}"))
            first, second = (
                run_lomt(
                    command.replace("OUT", f"out{number}-{turn}").split(), Path(folder), XDG_CACHE_HOME=cache
                )
                for turn in range(2)
            )
            yield Row(
                f"lomt {command}",
                second.seconds,
                notes=f"{first.seconds:.1f} s the first time; {second.memory}",
            )


def folders(dataset: Dataset) -> Iterator[Row]:
    """A folder of the data set's images, and one with ten copies of each."""
    images = [sample.image for sample in dataset.samples if sample.image]
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, GROWTH):
            for copy, (index, image) in product(range(copies), enumerate(images)):
                shutil.copyfile(image, Path(folder, f"{copy}-{index}{image.suffix}"))
            if copies == 1:
                run_lomt(["detect", "."], Path(folder))  # compiles
            process = run_lomt(["detect", "."], Path(folder))
            yield Row(
                f"lomt detect, {copies * len(images)} images of {dataset.name}",
                process.seconds,
                notes=process.memory,
            )
