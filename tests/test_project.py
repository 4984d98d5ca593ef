"""The manual's examples run, its links hold, and imports run one way."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "lomt_jax/weights/README.md"]
LAYERS = ["cli", "train", "eval", "recognize", "detect", "data", "geometry"]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_examples_run(page, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), {"__name__": "example"})
    assert capsys.readouterr().out


def test_links_hold():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            if file.startswith("https://"):
                continue
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (
                    anchor
                )


@pytest.mark.parametrize("layer", [*LAYERS, "optim"])
def test_imports_run_one_way(layer):
    above = LAYERS[: LAYERS.index(layer)] if layer in LAYERS else LAYERS
    files = [*(ROOT / layer).rglob("*.py"), *(ROOT / "lomt_jax" / layer).rglob("*.py")]
    modules = {
        n.module for f in files for n in ast.walk(ast.parse(f.read_text())) if isinstance(n, ast.ImportFrom)
    }
    assert modules and not {
        module.split(".")[1] for module in modules if module.startswith("lomt_jax.")
    } & set(above)


def test_help_loads_no_jax():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lomt_jax", "--help"], capture_output=True, text=True
    )
    assert "detect" in loaded.stdout and not re.search(r"\| +(jax|numpy)$", loaded.stderr, re.MULTILINE)
