import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from flax import nnx
from safetensors.numpy import load_file

from lomt_jax import Reader
from lomt_jax.devices import AS_ACCELERATOR, RowMap, replicate
from lomt_jax.nn.layers import Conv


@pytest.mark.parametrize("count", [1, 4, 5, 17])
def test_any_number_of_rows_comes_back_in_order(count):
    scale, rows = RowMap(lambda factor, rows: factor * rows, 4), np.arange(2.0 * count).reshape(-1, 2)
    np.testing.assert_array_equal(scale(replicate(3.0), rows), 3 * rows)
    np.testing.assert_array_equal(scale.stream(replicate(3.0), iter(rows)), 3 * rows)


def run(scenes, out, devices=1, processes=1):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, Path(__file__).with_name("on_devices.py"), scenes, out]
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    started = [
        subprocess.Popen(
            command + [address, str(n)] * (processes > 1), env=environment, stdout=subprocess.PIPE
        )
        for n in range(processes)
    ]
    try:
        outputs = [process.communicate(timeout=400)[0] for process in started]
    finally:
        for process in started:
            process.kill()
    assert [process.returncode for process in started] == [0] * processes
    return json.loads(outputs[0].splitlines()[-1]), load_file(out / "train/weights.safetensors")


@pytest.fixture(scope="module")
def on_one_device(scenes, tmp_path_factory):
    return run(scenes, tmp_path_factory.mktemp("one"))


@pytest.mark.parametrize(("devices", "processes"), [(2, 1), (1, 2)])
def test_results_equal_one_devices(on_one_device, scenes, tmp_path, devices, processes):
    (expected, expected_weights), (found, weights) = on_one_device, run(scenes, tmp_path, devices, processes)
    assert found["devices"] == 2
    assert found["tiou"] == pytest.approx(expected["tiou"], abs=1e-3) and expected["tiou"] > 0
    np.testing.assert_allclose(found["costs"], expected["costs"], 1e-4)
    np.testing.assert_allclose(found["losses"], expected["losses"], 2e-4)
    # Adam scales a gradient that is only rounding error up to a whole step, so a few weights differ.
    differences = np.concatenate([np.abs(weights[name] - expected_weights[name]).ravel() for name in weights])
    assert np.mean(differences > 1e-3) < 1e-3


def test_a_cpu_that_takes_an_accelerators_branches_gives_the_same_results(lomt):
    ran = lomt("check", "--images", 2, "--cold")
    assert ran.status == 0 and ran.out.count("| ok") == 8, ran.out + ran.err


def test_an_accelerator_gets_large_batches_across_images_and_no_winograd(monkeypatch, with_winograd):
    assert Conv(64, 64, 3, rngs=nnx.Rngs(0)).uses_winograd()
    monkeypatch.setenv(AS_ACCELERATOR, "1")
    assert not Conv(64, 64, 3, rngs=nnx.Rngs(0)).uses_winograd()
    calls = []

    def run(self, model, strips):
        calls.append((self.size, len(strips)))
        sure = np.zeros((len(strips), 8, len(reader.recognizer.alphabet) + 2))
        sure[..., 1] = 1  # so that no crop gets a second look
        return sure

    monkeypatch.setattr(RowMap, "__call__", run)
    reader = Reader.load(crop="word")
    reader([np.eye(32, 90)] * 150)
    assert calls == [(170, 150)]
