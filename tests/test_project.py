"""The manual's examples run, its links hold, and imports run one way."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "lomt_jax/weights/README.md"]
# Each may import only those after it.
LAYERS = ["cli", "train", "eval", "recognize", "detect", "weights", "nn", "data", "geometry"]
LAYERS += ["runtime", "devices", "traces", "optim", "runs", "errors"]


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


def modules():
    """Every source file, by its name inside the package."""
    files = [
        file for folder in ("lomt_jax", "optim", "train", "eval") for file in (ROOT / folder).rglob("*.py")
    ]
    names = (".".join(file.relative_to(ROOT).with_suffix("").parts) for file in files)
    return {re.sub(r"^lomt_jax\.|\.__init__$", "", name): file for name, file in zip(names, files)}


def imports_of(file):
    """In every spelling, and inside functions too."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            names = (
                ".".join(filter(None, (getattr(node, "module", ""), alias.name))) for alias in node.names
            )
            yield from (name.removeprefix("lomt_jax.") for name in names if name.startswith("lomt_jax."))


def test_every_module_has_a_layer_and_imports_run_one_way():
    sources = {name: file for name, file in modules().items() if name not in ("__init__", "__main__")}
    assert {name.split(".")[0] for name in sources} == set(LAYERS)
    for name, file in sources.items():
        allowed = LAYERS[LAYERS.index(name.split(".")[0]) :]
        assert {imported.split(".")[0] for imported in imports_of(file)} <= set(allowed), name


def test_the_shape_fit_imports_nothing_of_east():
    sources, reached, todo = modules(), set(), ["detect.any_map", "detect.shape_fit", "detect.mser"]
    while todo:
        name = todo.pop()
        if (name := name if name in sources else name.rpartition(".")[0]) not in reached:
            reached.add(name)
            todo += imports_of(sources[name])
    assert "detect.patches" in reached and not [
        name for name in reached if name.startswith(("detect.east", "nn"))
    ]


def test_no_module_sets_a_warning_filter():
    assert not [
        name for name, file in modules().items() if re.search("filterwarnings|simplefilter", file.read_text())
    ]


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {f"lomt_jax.{name}" for name, file in modules().items() if file.name == "__init__.py"}
    assert set(listed) == found - {"lomt_jax.__init__"} | {"lomt_jax"}


def test_help_loads_no_jax():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lomt_jax", "--help"], capture_output=True, text=True
    )
    assert "detect" in loaded.stdout and not re.search(r"\| +(jax|numpy)$", loaded.stderr, re.MULTILINE)
