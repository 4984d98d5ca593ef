import json

from lomt_jax.eval import bench
from lomt_jax.eval.bench import commands
from lomt_jax.eval.bench.timing import Row


def test_a_row_says_how_many_times_faster_ours_is():
    assert Row("case", 0.002, "peer", 0.01).cells() == ["case", "2.0 ms", "peer", "10.0 ms", "5.0×", ""]
    assert Row("case", 2).to_dict()["speed_up"] is None


def test_the_shape_fit_is_timed_at_its_peers_quality(lomt, scenes):
    (row,) = json.loads(lomt("bench", "--only", "shape", "--data", scenes, "--images", 2, "--json").out)
    ours, theirs = (float(part.split()[-1]) for part in row["notes"].split(";")[:2])
    assert ours > theirs - 0.005 > 0.7


def test_bench_times_the_pipelines(lomt, scenes):
    ran = lomt("bench", "--only", "detect,read,photos,swt,masks", "--data", scenes, "--images", 1, "--json")
    rows = {row["case"].split()[0].strip(","): row for row in json.loads(ran.out)}
    assert {"detect", "network", "read", "swt"} <= rows.keys() and min(
        row["seconds"] for row in rows.values()
    ) > 0
    assert float(rows["fit_mask"]["notes"].split()[-1]) > 0.85


def test_bench_times_whole_commands_and_says_when_one_fails(lomt, monkeypatch):
    monkeypatch.setattr(commands, "COMMANDS", ["score scenes scenes"])
    (row,) = json.loads(lomt("bench", "--only", "commands", "--json").out)
    assert row["seconds"] > 0 and "the first time" in row["notes"]
    monkeypatch.setattr(commands, "COMMANDS", ["score scenes nowhere"])
    assert "nowhere: No such file" in lomt("bench", "--only", "commands").err


def test_children_run_before_this_process_takes_a_devices_memory(monkeypatch):
    for name in ("optim", "commands"):
        monkeypatch.setitem(bench.WITHOUT_DATA, name, lambda name=name: [Row(name, 1)])
    assert [row.case for row in bench.run(["optim", "commands"])] == ["commands", "optim"]
