"""The problems that come from images."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from lomt_jax import Detector
from lomt_jax.data.datasets import load_dataset
from lomt_jax.detect.shape_fit import ShapeProblem
from lomt_jax.detect.shape_models import Bend
from lomt_jax.eval.compare import compare
from lomt_jax.eval.compare.map_cache import cached_scenes
from lomt_jax.eval.compare.shape import shape_problem


def test_from_a_rectangle_the_optimizer_matters_and_new_labels_give_new_measures(lomt, scenes, tmp_path):
    data, out = shutil.copytree(scenes, tmp_path / "data"), tmp_path / "out"
    command = [
        "compare",
        "shape:box",
        "--optimizers",
        "pso",
        "--no-sweep",
        "--data",
        data,
        "--seeds",
        2,
        "--out",
        out,
    ]
    assert lomt(*command).status == 0
    (problem,) = json.loads((out / "results.json").read_text())["problems"]
    cost, tight = (
        {name: np.mean(pick(method)) for name, method in problem["methods"].items()}
        for pick in (lambda m: m["cost_by_seed"], lambda m: m["measures_by_seed"]["H-mean at 0.7"])
    )
    assert cost["pso"] / 0.75 < cost["random"] <= cost["start"] and tight["pso"] > tight["random"] + 0.04
    assert problem["unit"] == "images" and problem["tests"]["cost"]["units"] <= 14 < problem["instances"]
    assert next(iter(problem["tests"]["H-mean at 0.7"]["mean_ranks"])) == "pso"
    page = (out / "report.html").read_text()
    assert "image/webp" in page and page.count("<img") == page.count('src="data:') >= 5
    for labels in data.glob("*.txt"):
        labels.write_text("0,0,9,0,9,9,0,9,elsewhere")
    assert (
        "pso reached" in (said := lomt(*command).err)
        and "reused 2 of 2 seeds; its measures have changed" in said
    )
    assert (
        max(
            json.loads((out / "results.json").read_text())["problems"][0]["methods"]["pso"][
                "measures_by_seed"
            ]["H-mean"]
        )
        == 0
    )


def test_a_users_shape_model_is_measured_as_itself(scenes, examples):
    built_in = shape_problem([scenes], limit=3)
    own = shape_problem([scenes], limit=3, part=f"{examples}/my_shape.py:make")
    wide = replace(built_in, cost=ShapeProblem(model=Bend(width=0.9)))
    x = np.zeros((1, built_in.instances, 10), np.float32)
    x[..., 7] = -1
    overlaps = [problem.measure(x).by_seed["IoU with labels"][0] for problem in (built_in, wide)]
    assert overlaps[1] < 0.2 < 0.5 < overlaps[0] and wide.judge.model == wide.cost.model
    assert own.widths.tolist() == [False] * 4 + [True] and own.judge is None
    assert own.measure(0 * x[..., :5]).by_seed["H-mean"][0] > 0.7


def test_maps_are_cached_by_weights_and_image_and_a_bad_cache_only_costs_time(scenes, tmp_path, monkeypatch):
    detector, samples, asked, scenes_of = (
        Detector.load(),
        load_dataset(scenes).samples[:2],
        [],
        Detector.scenes,
    )
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(
        Detector, "scenes", lambda self, todo: scenes_of(self, (asked.append(s) or s for s in todo))
    )

    def masks_and_runs(detector=detector):
        asked.clear()
        return [scene.maps.mask.tolist() for scene in cached_scenes(detector, samples)], len(asked)

    masks, _ = masks_and_runs()
    assert masks_and_runs() == (masks, 0)
    damaged = next(tmp_path.rglob("*.npz"))
    damaged.write_bytes(damaged.read_bytes()[:100] + b"rot" + damaged.read_bytes()[103:])
    assert masks_and_runs() == (masks, 1) and masks_and_runs() == (masks, 0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(damaged))  # no folder can be made under a file
    assert masks_and_runs() == (masks, 2)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    detector.network.maps.bias[...] += 1
    assert masks_and_runs(replace(detector))[0] != masks


def test_both_character_problems(tmp_path):
    grids = {"adam": {"learning_rate": [0.1]}}
    results = compare("chars", ["adam"], out=tmp_path, seeds=1, evaluations=4500, particles=10, grids=grids)
    for problem in results["problems"]:
        accuracy = {name: m["measures_by_seed"]["test accuracy"][0] for name, m in problem["methods"].items()}
        assert accuracy["adam"] > accuracy["start"] + 0.1
    assert [problem["name"] for problem in results["problems"]] == ["chars:hog", "chars:cnn"]


def test_an_animation_shows_the_chosen_word_and_ends_on_it(lomt, examples, tmp_path):
    ran = lomt(
        "animate", examples / "sign.png", "--word", "Fresh", "--evaluations", 200, "--out", tmp_path / "a.png"
    )
    with Image.open(tmp_path / "a.png") as film:
        first = np.array(film.convert("RGB"), int)
        film.seek(film.n_frames - 1)
        last, frames = np.array(film.convert("RGB"), int), film.n_frames
    red, green = (np.argwhere(np.abs(last - colour).sum(-1) < 30) for colour in ((170, 48, 38), (0, 230, 90)))
    assert ran.status == 0 and frames == 11 and np.mean(first != last) > 0.05
    assert np.median(red, 0) == pytest.approx(green.mean(0), abs=40)
    assert (
        "bakery" in lomt("animate", examples / "sign.png", "--word", "nope", "--out", tmp_path / "a.gif").err
    )
