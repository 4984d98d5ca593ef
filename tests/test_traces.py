import os
import subprocess
import sys
from dataclasses import dataclass

import jax
import numpy as np
import pytest

from lomt_jax import traces
from lomt_jax.optim.compiling import Exact
from lomt_jax.runs import user_code

TRACED = []


@dataclass(frozen=True)
class Times:
    factor: float

    def __call__(self, x):
        return self.factor * x


@dataclass(frozen=True)
class Plus:
    factor: float

    def __call__(self, x):
        return self.factor + x


def apply(call):
    TRACED.append(call.static)
    return call.static(call.tree)


@pytest.fixture
def folder(tmp_path):
    TRACED.clear()
    with traces.kept_in(tmp_path):
        yield tmp_path


def test_each_class_setting_and_shape_is_traced_once_and_keeps_its_own_program(folder):
    cases = [(f, np.arange(n, dtype=np.float32)) for f in (Times(2), Times(3), Plus(2)) for n in (3, 4)]
    for _ in range(2):
        kept = traces.Kept(apply)
        for function, x in cases:
            np.testing.assert_array_equal(kept(Exact(x, function)), function(x))
    assert len(TRACED) == len(list(folder.iterdir())) == len(cases)


@pytest.mark.parametrize("left", [0, 10, 300])
def test_a_damaged_trace_is_made_again(folder, left):
    call = Exact(np.ones(2, np.float32), Times(2))
    traces.Kept(apply)(call)
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes()[:left])
    assert [traces.Kept(apply)(call).tolist() for _ in range(2)] == [[2, 2]] * 2 and len(TRACED) == 2


def test_an_edit_to_the_source_is_traced_anew(folder, monkeypatch):
    for source in ("before", "after", "after"):
        monkeypatch.setattr(traces, "contents", lambda files, source=source: source)
        traces._code.cache_clear()
        traces.Kept(apply)(Exact(np.ones(2, np.float32), Times(2)))
    traces._code.cache_clear()
    assert len(TRACED) == 2


def test_nothing_is_kept_outside_a_command_or_once_a_users_file_has_run(tmp_path, monkeypatch):
    monkeypatch.setattr(user_code, "_loaded", {})
    monkeypatch.setattr(jax, "device_count", lambda: 1)
    (tmp_path / "mine.py").write_text("x = 1")
    assert not traces.are_kept()
    with traces.kept_in(tmp_path):
        assert traces.are_kept()
        user_code.load_reference(f"{tmp_path}/mine.py:x")
        assert not traces.are_kept()


def test_a_second_process_reads_the_same_from_the_first_ones_traces(tmp_path, examples):
    def read():
        command = [sys.executable, "-m", "lomt_jax", "read", examples / "sign.png", "--json"]
        printed = subprocess.check_output(command, env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)})
        return printed, {file: file.stat().st_mtime_ns for file in tmp_path.glob("lomt_jax/traced/*")}

    printed, files = first = read()
    assert b"bakery" in printed.lower() and files and read() == first
