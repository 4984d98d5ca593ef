import gc
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import quick

from lomt_jax import runtime
from lomt_jax.cli import YOUNG_OBJECTS, main
from lomt_jax.data.synthetic import write_dataset
from lomt_jax.nn import layers

ROOT = Path(__file__).parent.parent


def pytest_configure(config):
    """Each worker gets its own cores, or XLA's and BLAS's idle threads would spin on the others'."""
    gc.set_threshold(YOUNG_OBJECTS)
    if (worker := getattr(config, "workerinput", None)) and hasattr(os, "sched_setaffinity"):
        cores, number = sorted(os.sched_getaffinity(0)), int(worker["workerid"].removeprefix("gw"))
        os.sched_setaffinity(0, cores[number :: worker["workercount"]] or cores)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()  # parallel workers share their compiled programs
    os.environ["XDG_CACHE_HOME"] = str(
        (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    )
    runtime.speed_up()


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("LOMT_DATA"):
        pytest.skip("LOMT_DATA does not name the real data")
    return Path(os.environ["LOMT_DATA"])


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def stored():
    """What release 0.2.0 wrote, in each of its formats."""
    return ROOT / "tests/stored"


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "scenes"
    write_dataset(folder, 14, seed=3, width=400, height=272)
    return folder


@pytest.fixture(scope="session")
def detector():
    from lomt_jax import Detector

    return Detector.load()


@pytest.fixture
def with_winograd(monkeypatch):
    monkeypatch.setattr(layers, "WINOGRAD_CHANNELS", quick.WINOGRAD_CHANNELS)


@pytest.fixture
def lomt(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ending.value.code, out=out, err=err)

    return run
