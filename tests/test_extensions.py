"""Each way to extend the package is one file of the user's own."""

import json
import runpy
import sys

import jax
import numpy as np
import pytest

from lomt_jax import optim
from lomt_jax.data.datasets import load_dataset
from lomt_jax.eval.protocols import tiou, total


def test_a_shape_model_and_cost(lomt, examples, scenes):
    def tightness(*options):
        lines = lomt("detect", *(s.image for s in samples), "--json", *options).out.splitlines()
        found = [[np.array(i["polygon"]) for i in json.loads(line)["instances"]] for line in lines]
        return total(tiou(sample.instances, polygons) for sample, polygons in zip(samples, found))

    samples = load_dataset(scenes).samples[:4]
    own, usual = tightness("--preset", f"{examples}/my_shape.py:make"), tightness()
    assert own.hmean > 0.6 and own.recall != usual.recall


def test_a_backbone_trains_and_detects_and_its_weights_run_no_code(lomt, examples, scenes, tmp_path):
    own = ["--backbone", f"{examples}/my_backbone.py:Plain"]
    command = [
        "train",
        "east",
        "--data",
        scenes,
        "--recipe",
        "tiny",
        "--crop",
        64,
        "--checkpoint-every",
        20,
        *own,
    ]
    assert [lomt(*command, "--steps", steps, "--out", tmp_path).status for steps in (20, 60)] == [0, 0]
    first, _, last = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    assert last["mask"] < first["mask"]
    assert lomt("detect", examples / "sign.png", "--weights", tmp_path, "--size", 64, *own).status == 0
    assert (
        "add --backbone my_file.py:Plain" in lomt("detect", examples / "sign.png", "--weights", tmp_path).err
    )


def test_a_data_set_format(lomt, examples):
    (report,) = json.loads(lomt("eval", f"{examples}/my_dataset.py:load", "--json").out)["datasets"]
    assert (report["dataset"], report["matched"], report["truths"]) == ("my table", 4, 4)


def test_an_ioh_function(examples):
    pytest.importorskip("ioh")
    problem = runpy.run_path(str(examples / "ioh_function.py"))["make"]()
    with jax.enable_x64():
        assert (
            optim.minimize(
                problem.cost, optim.cma_es(), problem.bounds, key=jax.random.key(0), evaluations=4000
            ).value
            < 1e-8
        )


def test_tuning_the_thresholds(examples, scenes, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(scenes), "10"])
    script = runpy.run_path(str(examples / "tune_thresholds.py"))
    found = {name: np.float32(value) for name, value in script["result"].x.items()}
    assert script["result"].value == pytest.approx(script["error"](found)) and script["result"].value < 0.4
