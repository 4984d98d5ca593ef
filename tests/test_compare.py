import csv
import itertools
import json
import shutil
import subprocess
from dataclasses import replace
from typing import ClassVar

import jax
import numpy as np
import optax
import pytest
from scipy import stats

from lomt_jax import InputError, optim
from lomt_jax.eval.compare import compare, figures, statistics, tables
from lomt_jax.eval.compare.methods import Method, parse_grids
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.eval.compare.problems import function_problem
from lomt_jax.eval.compare.statistics import holm, rank
from lomt_jax.eval.compare.trials import Judge, Runner, runs_at_once
from lomt_jax.runs.folder import locked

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


def test_wilcoxon_equals_scipys_with_and_without_ties():
    rng = np.random.default_rng(0)
    for first in (rng.normal(0.5, 1, 20), rng.integers(-2, 5, 8) * 1.0, rng.normal(0.2, 1, 80)):
        assert statistics.wilcoxon(first, 0 * first) == pytest.approx(
            stats.wilcoxon(first[first != 0]).pvalue
        )
    assert [statistics.verdict(np.full(n, c), np.zeros(n)) for n, c in ((6, -1), (6, 1), (5, -1))] == [
        "+",
        "−",
        "=",
    ]


def test_a_small_tables_friedman_p_equals_the_count_over_every_ranking():
    table = np.array([[1, 1, 2, 1], [2, 3, 1, 2], [3, 2, 3, 3]])
    every = np.array(list(itertools.product(itertools.permutations((1, 2, 3)), repeat=4)))
    exact = np.mean((every.sum(1) ** 2).sum(1) >= (table.sum(1) ** 2).sum())
    assert statistics.friedman(table) == pytest.approx(exact, abs=0.01)
    assert abs(stats.friedmanchisquare(*table).pvalue - exact) > 0.015


def test_critical_differences_cliques_and_running_times():
    assert statistics.critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)  # Demšar 2006, §3.2.2
    assert figures.cliques([1, 1.5, 2.2, 4], 1) == [(0, 1), (1, 2)]
    hits = np.array([[10, 40, np.inf], [30, np.inf, np.inf]])
    assert statistics.expected_running_times(hits, np.array([100, 90])).tolist() == [20, 130, np.inf]


@optim.optimizer
class Swept(optim.de):
    sweep: ClassVar = {"crossover": (0.1, 0.9)}


def test_ours_sweep_five_settings_and_a_users_sweep_only_what_their_class_declares():
    def tried(name, given=None, particles=None):
        return [optimizer for _, optimizer in Method(name, given, None).candidates(SPHERE, particles)]

    assert {len(tried(name)) for name in optim.NAMES if name != "random"} == {5}
    assert tried("mine", optim.de(scale=0.3)) == [optim.de(scale=0.3)]
    assert [o.crossover for o in tried("mine", Swept()) + tried("mine", Swept(crossover=0.5))] == [
        0.1,
        0.9,
        0.5,
    ]
    sizes = [
        tried(*case)[0].particles
        for case in (("de",), ("x", optim.de(7)), ("x", optim.de(7), 9), ("lshade",))
    ]
    assert sizes == [10, 7, 9, None]
    assert parse_grids(["a.py:b.c=1,2", "a.py:b.d=true,clip"]) == {"a.py:b": {"c": [1, 2], "d": [1, "clip"]}}


def test_a_memory_bound_changes_the_chunks_but_not_the_results():
    settings = [optim.pso(10, inertia=0.3), optim.pso(12), optim.pso(10, inertia=0.6)]
    assert runs_at_once(SPHERE, 10, memory=10_000) < runs_at_once(SPHERE, 10)
    runs = list(itertools.product(settings, range(3)))
    small, large = (
        [t.cost[0] for t, _ in Runner(SPHERE, settings, 100, size)(SPHERE, runs)] for size in (2, 8)
    )
    np.testing.assert_allclose(small, large, 1e-3)
    assert len(set(small)) == 9


def test_each_run_has_its_own_key_and_is_judged_on_its_own_instance_and_seed():
    def cost(x, data):
        return ((x - data[0] - data[1]) ** 2).sum()

    def judge(x, data):
        return abs(x - data[0] - data[1]).sum()

    centres, box, swarm = np.arange(3.0), optim.Box(np.zeros(2), 9), optim.random_search(5)
    problem = Problem("own", cost, box, centres, groups=np.arange(3), judge=judge, args_of_seed=np.float32)
    runner = Runner(problem, [swarm], 10, 4, Judge(problem, 4))
    for seed, (trials, _) in zip((4, 1), runner(problem, [(swarm, 4), (swarm, 1)])):
        for instance, centre in enumerate(centres):
            key, data = jax.random.fold_in(jax.random.key(seed), instance), (centre, np.float32(seed))
            x = optim.minimize(cost, swarm, box, key=key, evaluations=10, args=data).x
            np.testing.assert_allclose(trials.x[instance], x, 1e-5)
            assert trials.cost[instance] == pytest.approx(float(judge(x, data)), 1e-4)


def test_a_batch_of_hybrids_evaluates_only_what_it_counts():
    seen = []

    def cost(x):
        jax.debug.callback(seen.append, x)
        return (x**2).sum()

    problem = Problem("counted", cost, optim.Box(-np.ones(2), np.ones(2)))
    settings = [optim.with_settings(optim.by_name("hybrid"), learning_rate=rate) for rate in (0.1, 0.2)]
    Runner(problem, settings, 200, 2)(problem, [(setting, 0) for setting in settings])
    jax.effects_barrier()
    assert 2 * 100 < len(seen) <= 2 * 200


@pytest.fixture
def made(monkeypatch):
    """Every run that is really made, as its optimizer's class and its seed. Figures are left out."""
    runs, call = [], Runner.__call__

    def counted(self, problem, todo):
        runs.extend((type(optimizer).__name__, seed) for optimizer, seed in todo)
        return call(self, problem, todo)

    monkeypatch.setattr(Runner, "__call__", counted)
    monkeypatch.setattr(figures, "curves_figure", lambda *_, **__: "")
    return runs


def costs_of(results, name):
    return results["problems"][0]["methods"][name]["cost_by_seed"]


def test_more_seeds_and_methods_extend_a_comparison_and_nothing_is_lost(tmp_path, made, capsys):
    call = {"out": tmp_path, "sweep": False, "grids": {"pso": {"inertia": [1.5, 0.5]}}}
    first = compare(SPHERE, ["pso"], seeds=2, **call)
    assert first["problems"][0]["methods"]["pso"]["chosen"] == {"inertia": 0.5}
    before = (tmp_path / "results.json").read_bytes()
    made.clear()
    compare(SPHERE, ["pso"], seeds=2, **call)
    assert not made and not (tmp_path / "earlier").exists()
    second = compare(SPHERE, ["de", "pso"], seeds=3, **call)
    assert made == [("de", 0), ("de", 1), ("de", 2), ("pso", 2), ("random_search", 2), ("unoptimized", 2)]
    assert (
        costs_of(second, "pso")[:2] == costs_of(first, "pso")
        and "reused 2 of 3 seeds" in capsys.readouterr().err
    )
    assert (tmp_path / "earlier/1/results.json").read_bytes() == before
    for part in (tmp_path / "parts").iterdir():
        part.write_bytes(part.read_bytes()[:200])
    again = compare(SPHERE, ["de"], out=tmp_path, seeds=3, sweep=False)
    assert costs_of(again, "de") == costs_of(second, "de") and "is damaged" in capsys.readouterr().err
    with locked(tmp_path), pytest.raises(InputError, match="in use"):
        compare(SPHERE, ["de"], out=tmp_path)


def test_an_edited_cost_data_or_gradient_method_is_run_again_and_said_so(tmp_path, made, capsys, monkeypatch):
    monkeypatch.setattr(optim, "check_contract", lambda optimizer: None)
    offset = [0.0]

    def run(centre=0.5, factory=optax.adam):
        problem = Problem("p", cost, optim.Box([0], [1]), args=centre, evaluations=100)
        mixed = optim.hybrid(optim.de(), optim.gradient(factory, learning_rate=0.1))
        made.clear()
        return costs_of(compare(problem, {"mixed": mixed}, out=tmp_path, seeds=1), "mixed")[
            0
        ], capsys.readouterr().err

    def cost(x, centre):
        return (x[0] - centre) ** 2 + offset[0]

    assert run()[0] < 0.01
    assert "mixed reached" in run(factory=optax.sgd)[1] and made == [("hybrid", 0)]
    value, said = run(centre=3.0, factory=optax.sgd)
    assert value == pytest.approx(4) and "since the data changed" in said
    offset[0] = 7.0
    value, said = run(centre=3.0, factory=optax.sgd)
    assert value == pytest.approx(11) and "since the code changed" in said


def test_an_edit_to_a_module_that_an_optimizer_imports_is_noticed(tmp_path, made, monkeypatch):
    monkeypatch.setattr(optim, "check_contract", lambda optimizer: None)
    (tmp_path / "mine.py").write_text(
        "import spot\n" + STRAYING.replace("evaluate(x)", "evaluate(0 * x + spot.X)")
    )
    name, problem, found = (
        f"{tmp_path}/mine.py:make",
        Problem("p", np.sum, optim.Box([0], [9]), evaluations=40),
        [],
    )
    for place in (2, 3):
        (tmp_path / "spot.py").write_text(f"X = {place}")
        found += costs_of(compare(problem, [name], out=tmp_path / "out", seeds=1), name)
    assert found == [2, 3]


def test_a_python_cost_is_called_just_as_often_as_is_counted_and_its_edits_are_noticed(tmp_path, made):
    calls, offset = [], [0.0]
    cost = optim.on_host(lambda x: calls.append(x) or float(x @ x) + offset[0])
    problem, options = (
        Problem("host", cost, optim.Box([-1, -1], [1, 1]), evaluations=100),
        {"seeds": 3, "sweep": False},
    )
    first = compare(problem, ["lshade"], out=tmp_path, **options)
    assert len(calls) == 3 * (100 + 100 + 1)
    made.clear()
    assert (
        costs_of(compare(problem, ["lshade"], out=tmp_path, **options), "lshade") == costs_of(first, "lshade")
        and not made
    )
    offset[0] = 5.0
    assert min(costs_of(compare(problem, ["lshade"], out=tmp_path, **options), "lshade")) > 5


def test_a_comparison_of_format_1_opens_with_a_warning_and_is_never_mixed_in(lomt, stored, tmp_path, made):
    out = shutil.copytree(stored / "comparison-1", tmp_path / "out")
    old = json.loads((out / "results.json").read_text())
    ran = lomt("report", out)
    assert ran.status == 0 and "Rerun this" in ran.err and f"{np.mean(costs_of(old, 'pso')):.4g}" in ran.out
    assert (out / "remade/results.csv").read_bytes() == (out / "results.csv").read_bytes()
    compare("functions:sphere", ["pso"], out=out, seeds=2, evaluations=200, sweep=False)
    assert ("pso", 0) in made
    for file in (stored / "comparison-1").rglob("*.*"):
        assert (
            out / "earlier/1" / file.relative_to(stored / "comparison-1")
        ).read_bytes() == file.read_bytes()


def test_bbob_gives_a_papers_material_that_can_be_remade(lomt, tmp_path):
    options = ["--dimensions", 2, "--optimizers", "cma_es", "--no-sweep", "--evaluations", 600, "--seeds", 6]
    ran = lomt("compare", "bbob:1,8", *options, "--out", tmp_path)
    assert ran.status == 0 and "0/0/2" in ran.out and "it takes 7 for" in ran.err
    sphere = json.loads((tmp_path / "curves.json").read_text())["f1 Sphere, 2-D"]
    hits, costs = (np.array(sphere["cma_es"][part]) for part in ("hits", "hit costs"))
    assert (costs <= optim.bbob.TARGETS).all() and (np.diff(hits) >= 0).all()  # 1e-8 takes double precision
    assert sphere["cma_es"]["diversity"][0][10] < sphere["random"]["diversity"][0][10] / 10
    with jax.enable_x64():  # each seed has an instance of its own
        cost, bounds, args = optim.bbob.make(1, 2, instance=4)
        key = jax.random.fold_in(jax.random.key(3), 0)
        alone = optim.minimize(cost, optim.random_search(40), bounds, key=key, evaluations=600, args=args)
        assert sphere["random"]["cost"][3][-1] == pytest.approx(float(alone.value))
    times = list(csv.DictReader((tmp_path / "tables/bbob-2-d-ert.csv").read_text().splitlines()))
    assert float(times[50]["ert"]) == pytest.approx(hits[:, -1].mean())
    exported = json.loads((tmp_path / "ioh/1-cma-es/IOHprofiler_f1_sphere.json").read_text())["scenarios"][0]
    runs = (tmp_path / "ioh/1-cma-es" / exported["path"]).read_text().split("evaluations raw_y")[1:]
    spent, best = np.loadtxt(runs[0].splitlines()).T
    assert len(runs) == len(exported["runs"]) == 6 and spent[best <= 1e-8][0] == hits[0, -1]
    assert (
        all(run.split()[0] == "1" for run in runs) and best[0] == sphere["cma_es"]["first cost"][0] > best[1]
    )
    shutil.rmtree(tmp_path / "parts"), shutil.rmtree(tmp_path / "figures")
    assert "2/0/0" in lomt("report", tmp_path, "--reference", "random").out
    kinds = {file.stem.split("-")[-1] for file in (tmp_path / "figures").glob("*.pdf")}
    assert kinds == {"ranks", "ecdf", "cost", "diversity", "restarts", "size", "time"}


def test_latex_keeps_names_as_text(tmp_path):
    table = tables.to_latex((["a_b", r"\input{x}"], [["[50% & $#^~]", "Büche ± 群"]]))
    assert r"a\_b & \textbackslash{}input\{x\}" in table and r"50\% \& \$\#" in table
    if shutil.which("pdflatex"):
        (tmp_path / "t.tex").write_text(
            rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}", "utf-8"
        )
        subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True, capture_output=True)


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
        (["--reference", "adamw"], "unknown reference"),
        (["--dimensions", "5"], "no use for --dimensions"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(lomt, tmp_path, arguments, message):
    ran = lomt("compare", "shape", *arguments, "--out", tmp_path / "out")
    assert ran.status == 1 and message in ran.err and not (tmp_path / "out").exists()
