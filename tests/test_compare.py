import csv
import json
from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy import stats

from lomt_jax import Detector, InputError, optim
from lomt_jax.data.datasets import load_dataset
from lomt_jax.eval.bench import commands
from lomt_jax.eval.compare import compare, comparison
from lomt_jax.eval.compare.map_cache import cached_scenes
from lomt_jax.eval.compare.methods import SWEEPS, parse_grids
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.eval.compare.problems import function_problem
from lomt_jax.eval.compare.statistics import holm, rank
from lomt_jax.eval.compare.trials import Runner, runs_at_once

SPHERE = replace(function_problem("sphere", 4), evaluations=400, particles=10)
STRAYING = """
import jax
from lomt_jax import optim

@optim.optimizer
class make:
    def init(self, key, evaluate, space):
        return space.sample(key, 10)

    def step(self, key, x, evaluate, progress):
        evaluate(x)
        return x + jax.random.normal(key, x.shape), {}
"""


def test_holm_and_ranks():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    costs = dict(zip("abc", np.random.default_rng(0).normal([[2], [0], [1]], 0.1, (3, 12))))
    found = rank(costs)
    assert found["mean_ranks"] == {"b": 1, "c": 2, "a": 3} and found["units"] == 12
    assert found["against_best"]["c"] == pytest.approx(2 * stats.wilcoxon(costs["b"], costs["c"]).pvalue)
    assert rank(dict.fromkeys("abc", np.ones(3)))["against_best"] == {"b": 1, "c": 1}


def test_every_method_sweeps_as_many_settings():
    assert {len(values) for grid in SWEEPS.values() for values in grid.values()} == {5}
    assert set(SWEEPS) == set(optim.NAMES) - {"random"}
    assert parse_grids(["a.py:b.c=1,2", "a.py:b.d=true"]) == {"a.py:b": {"c": [1, 2], "d": [1]}}


def test_a_memory_bound_changes_the_chunks_but_not_the_results():
    settings = [optim.pso(10, inertia=0.3), optim.pso(12), optim.pso(10, inertia=0.6)]
    assert runs_at_once(SPHERE, 10, memory=10_000) < runs_at_once(SPHERE, 10)
    small, large = (Runner(SPHERE, settings, 100, size)(SPHERE, settings, range(3)) for size in (2, 8))
    np.testing.assert_allclose([t.cost for t in small], [t.cost for t in large], 1e-3)
    assert small[0].cost.shape == (3, 1) and (small[0].cost != small[2].cost).any()


def test_a_batch_of_hybrids_evaluates_only_what_it_counts():
    seen = []

    def cost(x):
        jax.debug.callback(seen.append, x)
        return (x**2).sum()

    problem = Problem("counted", cost, optim.Box(-np.ones(2), np.ones(2)))
    settings = [optim.with_settings(optim.by_name("hybrid"), learning_rate=rate) for rate in (0.1, 0.2)]
    Runner(problem, settings, 200, 2)(problem, settings, [0])
    jax.effects_barrier()
    assert 2 * 100 < len(seen) <= 2 * 200


def test_an_interrupted_comparison_resumes_and_another_is_kept_out(tmp_path, monkeypatch):
    run, ran = comparison._run, []

    def interrupted(problem, method, budget):
        ran.append(method.name)
        if ran == ["pso", "de"]:
            raise KeyboardInterrupt
        return run(problem, method, budget)

    monkeypatch.setattr(comparison, "_run", interrupted)
    call = {"out": tmp_path, "seeds": 3, "grids": {"pso": {"inertia": [1.5, 0.5]}}}
    with pytest.raises(KeyboardInterrupt):
        compare(SPHERE, ["pso", "de"], **call)
    (problem,) = compare(SPHERE, ["pso", "de"], **call)["problems"]
    assert ran == ["pso", "de", "de", "random", "start"]
    assert problem["methods"]["pso"]["chosen"] == {"inertia": 0.5} and list(problem["methods"])[-2:] == [
        "random",
        "start",
    ]
    before = (tmp_path / "results.json").read_bytes()
    with pytest.raises(InputError, match="another run"):
        compare(SPHERE, ["pso"], **call)
    assert (tmp_path / "results.json").read_bytes() == before
    (tmp_path / "parts/0-1.npz").write_bytes(b"PK\x03\x04 cut short")
    assert "0-1.npz is damaged" in compare(SPHERE, ["pso", "de"], **call)["failures"]["de"]


def test_names_stay_text_in_the_page_and_the_table(tmp_path):
    compare(SPHERE, {"=<script>$x^$": optim.de(10)}, out=tmp_path, seeds=1)
    assert "<script>" not in (tmp_path / "report.html").read_text()
    assert "'=<script>$x^$" in [
        row["optimizer"] for row in csv.DictReader((tmp_path / "results.csv").read_text().splitlines())
    ]


def test_a_broken_optimizer_is_named_and_the_others_are_kept(lomt, examples, tmp_path):
    (tmp_path / "stray.py").write_text(STRAYING)
    ran = lomt(
        "compare",
        f"{examples}/my_problem.py:make",
        "--optimizers",
        f"{tmp_path}/stray.py:make,pso",
        "--out",
        tmp_path / "out",
    )
    assert ran.status == 1 and "stays in bounds" in ran.err
    (problem,) = json.loads((tmp_path / "out/results.json").read_text())["problems"]
    assert np.median(problem["methods"]["pso"]["cost_by_seed"]) == pytest.approx(0.01, abs=0.002)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--optimizers", "pos"], "pso, pso_tsa"),
        (["--set", "pso.inertai=1"], "inertia"),
        (["--set", "pso"], "--set takes"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(lomt, tmp_path, arguments, message):
    ran = lomt("compare", "shape", *arguments, "--out", tmp_path / "out")
    assert ran.status == 1 and message in ran.err and not (tmp_path / "out").exists()


def test_the_shape_report(lomt, scenes, tmp_path):
    ran = lomt(
        "compare", "shape", "--optimizers", "pso,adam", "--data", scenes, "--seeds", 2, "--out", tmp_path
    )
    (problem,) = json.loads((tmp_path / "results.json").read_text())["problems"]
    cost = {name: np.mean(method["cost_by_seed"]) for name, method in problem["methods"].items()}
    assert ran.status == 0 and max(cost["pso"], cost["adam"]) < cost["random"] < cost["start"]
    assert problem["unit"] == "images" and problem["tests"]["cost"]["units"] <= 14 < problem["instances"]
    assert min(problem["methods"]["pso"]["measures_by_seed"]["H-mean"]) > 0.7
    page = (tmp_path / "report.html").read_text()
    assert "image/webp" in page and page.count("<img") == page.count('src="data:') == 6


def test_maps_are_cached_by_weights_and_image(scenes, monkeypatch):
    detector, samples = Detector.load(), load_dataset(scenes).samples[:2]
    first, asked, scenes_of = list(cached_scenes(detector, samples)), [], Detector.scenes
    monkeypatch.setattr(
        Detector, "scenes", lambda self, todo, load: asked.append(len(todo)) or scenes_of(self, todo, load)
    )
    np.testing.assert_array_equal(list(cached_scenes(detector, samples))[1].maps.mask, first[1].maps.mask)
    detector.network.maps.bias[...] += 1
    list(cached_scenes(replace(detector), samples))
    assert asked == [0, 2]


def test_both_character_problems(tmp_path):
    grids = {"adam": {"learning_rate": [0.1]}}
    results = compare("chars", ["adam"], out=tmp_path, seeds=1, evaluations=4500, particles=10, grids=grids)
    for problem in results["problems"]:
        accuracy = {name: m["measures_by_seed"]["test accuracy"][0] for name, m in problem["methods"].items()}
        assert accuracy["adam"] > accuracy["start"] + 0.1
    assert [problem["name"] for problem in results["problems"]] == ["chars:hog", "chars:cnn"]


def test_bench_reports_a_speed_up_at_equal_quality(lomt, scenes):
    (row,) = json.loads(lomt("bench", "--only", "shape", "--data", scenes, "--images", 2, "--json").out)
    ours, theirs = (float(part.split()[-1]) for part in row["notes"].split(";")[:2])
    assert row["speed_up"] == row["peer_seconds"] / row["seconds"] and ours > theirs - 0.005


def test_bench_times_the_pipelines(lomt, scenes):
    ran = lomt("bench", "--only", "detect,read,swt", "--data", scenes, "--images", 1, "--json")
    rows = {row["case"].split()[0].strip(","): row["seconds"] for row in json.loads(ran.out)}
    assert {"detect", "network", "read", "swt"} <= rows.keys() and min(rows.values()) > 0


def test_bench_times_whole_commands_and_says_when_one_fails(lomt, monkeypatch):
    monkeypatch.setattr(commands, "COMMANDS", ["score scenes scenes"])
    (row,) = json.loads(lomt("bench", "--only", "commands", "--json").out)
    assert row["seconds"] > 0 and "the first time" in row["notes"]
    monkeypatch.setattr(commands, "COMMANDS", ["score scenes nowhere"])
    assert "nowhere: No such file" in lomt("bench", "--only", "commands").err
