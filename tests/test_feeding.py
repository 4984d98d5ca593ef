import os
from collections import Counter

import numpy as np
import pytest

from lomt_jax.devices import AS_ACCELERATOR
from lomt_jax.train import feeding


def fed(steps, echo, seed=5):
    batches = feeding.feed(lambda rng: rng.integers(2**30, size=8), seed, steps, echo)
    return [int(batch[0]) for batch in map(np.asarray, batches)]


def test_without_echoes_each_step_has_its_own_draw():
    assert fed(range(3, 9), 1) == [
        np.random.default_rng([5, s]).integers(2**30, size=8)[0] for s in range(3, 9)
    ]


@pytest.mark.parametrize("start", [1, 4, 37, 100])
def test_echoes_repeat_only_recent_batches_and_resume_exactly(monkeypatch, start):
    monkeypatch.setattr(feeding, "REMEMBERED", 6)
    unbroken, fresh = fed(range(122), 4), fed(range(31), 1)
    assert unbroken[::4] == fresh and len(unbroken) == 122
    ages = Counter(step // 4 - fresh.index(batch) for step, batch in enumerate(unbroken))
    assert ages.keys() == set(range(6))
    assert fed(range(start, 122), 4) == unbroken[start:]


def test_an_accelerator_gets_the_same_batches_from_other_processes(monkeypatch):
    def draw(rng):
        return {"values": rng.random((8, 3), np.float32), "process": np.full(8, os.getpid())}

    by_threads = list(feeding.feed(draw, 1, range(12), 2))
    monkeypatch.setenv(AS_ACCELERATOR, "1")
    monkeypatch.setattr(feeding, "WORTH_PROCESSES", 6)
    monkeypatch.setattr(feeding.devices, "host_threads", lambda: 2)
    for here, there in zip(by_threads, feeding.feed(draw, 1, range(12), 2), strict=True):
        np.testing.assert_array_equal(here["values"], there["values"])
        assert here["process"][0] == os.getpid() != there["process"][0]
