import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from lomt_jax import runtime
from lomt_jax.cli import main
from lomt_jax.data.synthetic import write_dataset

ROOT = Path(__file__).parent.parent
if not os.environ.get("LOMT_DATA"):  # without real data, compiling outweighs running
    os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {os.environ.get('XLA_FLAGS', '')}"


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
def lomt(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ending.value.code, out=out, err=err)

    return run
