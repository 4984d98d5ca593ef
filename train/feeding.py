"""Training batches, made ahead of their steps and placed on the devices."""

import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import cv2
import numpy as np
from loky import ProcessPoolExecutor

from lomt_jax import devices, runtime
from lomt_jax.data.prefetch import prefetch

Draw = Callable[[np.random.Generator], Any]

REMEMBERED = 200  # batches, of which a step may take one again
WORTH_PROCESSES = 500  # batches; they take seconds to start
_WORKER_ENVIRONMENT = {"JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def _numbered(draw: Draw, seed: int, number: int) -> Any:
    return draw(np.random.default_rng([seed, number]))


@cache
def _set_up_worker(folder: Path) -> Callable[[int], Any]:
    cv2.setNumThreads(0)
    runtime.keep_freed_memory()
    return pickle.loads((folder / "maker").read_bytes())


def _write_batch(folder: Path, number: int) -> Path:
    with (path := folder / str(number)).open("wb") as file:
        pickle.dump(_set_up_worker(folder)(number), file, pickle.HIGHEST_PROTOCOL)
    return path


@contextmanager
def _in_processes(make: Callable[[int], Any]) -> Iterator[Callable[[int], Any]]:
    """`make`, free of Python's lock. Batches come back as files, since the pool's one pipe is too slow."""
    # Unlike Python's own pool, loky's does not run the user's script again in each process.
    pool = ProcessPoolExecutor(devices.host_threads(), env=_WORKER_ENVIRONMENT)
    with TemporaryDirectory() as folder, pool:
        Path(folder, "maker").write_bytes(cloudpickle.dumps(make))

        def fetch(number: int) -> Any:
            path = pool.submit(_write_batch, Path(folder), number).result()
            with path.open("rb") as file:
                batch = pickle.load(file)
            path.unlink()
            return batch

        yield fetch


def feed(draw: Draw, seed: int, steps: range, echo: int = 1) -> Generator[Any]:
    """A batch for each step, which depends on the seed and the step alone.

    Only one step in `echo` takes a new batch, and the others a recent one: data echoing (Choi et al. 2019).
    """
    recent: deque[Any] = deque(maxlen=(remembered := REMEMBERED if echo > 1 else 1))
    numbers = range(max(steps.start // echo - remembered + 1, 0), -(-steps.stop // echo))
    make = partial(_numbered, draw, seed)
    is_hungry = devices.has_accelerator() and len(numbers) >= WORTH_PROCESSES
    with _in_processes(make) if is_hungry else nullcontext(make) as fetch:
        # Twice the workers, so that each has its next batch to start on.
        ahead = devices.host_threads() * (2 if is_hungry else 1)
        for number, batch in zip(numbers, prefetch(lambda n: devices.split(fetch(n)), numbers, ahead)):
            recent.append(batch)
            for step in range(max(number * echo, steps.start), min((number + 1) * echo, steps.stop)):
                any_one = np.random.default_rng([seed, step, 1]).integers(len(recent))
                yield recent[any_one if step % echo else -1]
