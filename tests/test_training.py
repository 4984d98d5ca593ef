import json
import re
import shutil
from dataclasses import replace

import jax
import numpy as np
import pytest
import shapely
from flax import nnx
from PIL import Image
from safetensors.numpy import load_file

from lomt_jax import InputError, Reader, weights
from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.labels import Instance
from lomt_jax.data.lettering import bundled_fonts, typeset
from lomt_jax.detect.east.boxes import RotatedBoxes
from lomt_jax.detect.east.network import East, EastOutput
from lomt_jax.detect.presets import WORDS
from lomt_jax.detect.proposals import Components
from lomt_jax.detect.scene import Maps, Scene
from lomt_jax.eval.merging import evaluate_merging
from lomt_jax.eval.protocols import iou
from lomt_jax.geometry.polygons import box_corners, rotation
from lomt_jax.nn.resnet import BACKBONES
from lomt_jax.nn.word_net import WordNet
from lomt_jax.runs.checkpoints import Checkpoints
from lomt_jax.runs.folder import locked
from lomt_jax.train.augment import random_crop
from lomt_jax.train.east import RECIPES, make_optimizer, starting_network, train_east
from lomt_jax.train.east_targets import east_loss, make_targets
from lomt_jax.train.imitation import Imitation, inherit
from lomt_jax.train.patterns import with_pattern

TINY = replace(RECIPES["tiny"], steps=60, checkpoint_every=20, crop=64)


def log_of(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def test_perfect_maps_give_back_the_labels():
    words = [
        Instance(box_corners(-60, -15, 60, 15) @ rotation(angle) + place)
        for angle, place in ((0.3, 80), (1.3, 180))
    ]
    targets, pixels = make_targets(words, 256), np.zeros((256, 256, 3), np.uint8)
    inner = np.where(targets.box_weight.repeat(2, 0).repeat(2, 1) > 0, targets.score, 0)
    scene = Scene(pixels, pixels, Maps(inner, targets.mask, targets.distances, targets.angle))
    assert iou(words, [p.box() for p in RotatedBoxes()(scene)], 0.95).hmean == 1
    assert iou(words, [p.contour() for p in Components()(scene)], 0.85).hmean == 1


@pytest.mark.parametrize(
    "instances", [[], [Instance(box_corners(8, 8, 40, 40), ignore=True)]], ids=["empty", "don't care"]
)
def test_no_text_gives_no_nan_and_dont_care_gives_no_loss(instances):
    output = EastOutput(np.ones((32, 32)), np.ones((32, 32)), np.ones((16, 16, 4)), np.ones((16, 16)))
    targets = make_targets(instances, 64)
    loss, gradients = jax.jit(jax.value_and_grad(lambda output: sum(east_loss(output, targets).values())))(
        output
    )
    assert np.isfinite(loss) and all(np.isfinite(part).all() for part in gradients)
    for part in gradients[:2]:
        assert part[-1, -1] > 0 and part[4:20, 4:20].any() == (not instances)


def test_augmented_labels_stay_on_their_pixels():
    polygon, pixels = box_corners(300, 300, 500, 380), np.zeros((900, 900, 3), np.uint8)
    pixels[300:380, 300:500] = 255
    for seed in range(20):
        crop, (moved,) = random_crop(np.random.default_rng(seed), pixels, [Instance(polygon)], 400, 256)
        inside = shapely.contains_xy(shapely.Polygon(moved.polygon), *np.mgrid[:256, :256][::-1] + 0.5)
        assert ((crop[..., 2] > 160) != inside).sum() <= 0.05 * inside.sum() + 20


def test_a_resumed_run_equals_an_unbroken_one(scenes, tmp_path):
    whole = train_east([scenes], tmp_path / "whole", TINY)
    assert [entry["step"] for entry in log_of(whole.parent)] == [20, 40, 60]
    assert (
        log_of(whole.parent)[-1]["mask"] < log_of(whole.parent)[0]["mask"]
        and "hmean" in log_of(whole.parent)[-1]
    )

    killed = shutil.copytree(whole.parent, tmp_path / "killed")
    (killed / "checkpoints/60").rename(killed / "checkpoints/60.orbax-checkpoint-tmp")
    (killed / "weights.safetensors").unlink()
    assert train_east([scenes], killed, TINY).read_bytes() == whole.read_bytes()
    assert log_of(killed) == log_of(whole.parent)

    with pytest.raises(InputError, match="another run"):
        train_east([scenes], killed, TINY, seed=1)
    for file in (killed / "checkpoints/60").rglob("*"):
        if file.is_file():
            file.write_bytes(b"damaged")
    with pytest.raises(InputError, match="damaged checkpoint"):
        train_east([scenes], killed, TINY)


def test_half_precision_trains_nearly_as_full_precision_does(scenes, tmp_path):
    recipe = replace(TINY, steps=3, crop=64, echo=2)
    full, half = (
        log_of(train_east([scenes], tmp_path / str(h), replace(recipe, half_precision=h)).parent)[-1]["mask"]
        for h in (False, True)
    )
    assert half != full and half == pytest.approx(full, rel=0.02)


def test_a_run_with_other_data_is_refused_by_what_differs(scenes, tmp_path):
    data, out = shutil.copytree(scenes, tmp_path / "data"), tmp_path / "run"
    train_east([data], out, TINY, minutes=0)
    (data / "scene0.txt").write_text((scenes / "scene0.txt").read_text().replace("1", "2", 1))
    with pytest.raises(InputError, match=r"the labels of data set 1 \(data\) changed"):
        train_east([data], out, TINY)
    shutil.copy(scenes / "scene1.png", data / "scene0.png")
    with pytest.raises(InputError, match="the images of data set 1"):
        train_east([data], out, TINY)
    with locked(out), pytest.raises(InputError, match="in use"):
        train_east([data], out, TINY)


def test_a_run_folder_of_format_1_resumes(lomt, scenes, stored, tmp_path):
    out = shutil.copytree(stored / "icmn-run-1", tmp_path / "run")
    ran = lomt("train", "icmn", "--data", scenes, "--out", out, "--steps", 20, "--real-images", 0)
    assert "resuming at step 20" in ran.err and "cannot confirm the images" in ran.err
    before, after = (load_file(folder / "weights.safetensors") for folder in (stored / "icmn-run-1", out))
    jax.tree.map(np.testing.assert_array_equal, before, after)


def test_minutes_stop_a_run_with_a_checkpoint(lomt, scenes, tmp_path):
    ran = lomt(
        "train",
        "east",
        "--data",
        scenes,
        scenes,
        "--out",
        tmp_path,
        "--recipe",
        "tiny",
        "--crop",
        64,
        "--minutes",
        0,
    )
    assert ran.status == 0 and log_of(tmp_path)[-1]["step"] == 1 and (tmp_path / "checkpoints/1").is_dir()
    assert dict(weights.load(East, tmp_path).config)["backbone"] == "tiny"


def test_a_run_resumes_after_the_shipped_weights_have_changed_their_backbone(scenes, tmp_path):
    train_east([scenes], tmp_path, TINY, minutes=0)
    record = json.loads((tmp_path / "run.json").read_text())
    record["settings"]["start"] = "shipped"
    del record["settings"]["teacher"]  # as 0.1.0 wrote it
    (tmp_path / "run.json").write_text(json.dumps(record))
    resumed = train_east([scenes], tmp_path, replace(TINY, backbone=None, start="shipped"), minutes=0)
    assert (
        log_of(tmp_path)[-1]["step"] == 2 and dict(weights.load(East, resumed).config)["backbone"] == "tiny"
    )


def test_a_cheaper_front_learns_to_imitate_its_teacher_and_the_rest_is_kept(scenes, tmp_path, monkeypatch):
    monkeypatch.setitem(BACKBONES, "cheap", replace(BACKBONES["tiny"], pools=False))
    weights.save(East("tiny", rngs=nnx.Rngs(5)), teacher := tmp_path / "teacher.safetensors")
    recipe = replace(TINY, backbone="cheap", teacher=str(teacher), steps=40)
    before, after = load_file(teacher), load_file(train_east([scenes], tmp_path / "run", recipe))
    first, last = log_of(tmp_path / "run")
    assert last["stride 8"] < 0.8 * first["stride 8"]
    changed = [name for name in before if (before[name] != after[name]).any()]
    assert changed and all(re.match(r"backbone\.(stem|stages\.[01])", name) for name in changed)
    with pytest.raises(InputError, match="no layer that fits"):
        train_east([scenes], tmp_path / "wider", replace(recipe, backbone="resnet18"))


def test_pruning_drops_the_channels_that_others_repeat_and_keeps_the_features(monkeypatch):
    monkeypatch.setitem(BACKBONES, "slim", replace(BACKBONES["tiny"], inner=(16, 8, 16, 32)))
    teacher, student = East("tiny", rngs=nnx.Rngs(5)), East("slim", rngs=nnx.Rngs(6))
    rng = np.random.default_rng(0)
    for stage in teacher.backbone.stages[1:3]:
        first, second = stage[0].convs
        width = first.kernel.shape[-1]
        first.kernel[...] = first.kernel[...][..., rng.permutation(width) // 2] * rng.uniform(1, 3, width)
        second.scale[...] = np.ones(width, np.float32)

    def draw(rng):
        return rng.integers(0, 256, (1, 64, 64, 3), np.uint8), None

    inherit(student, teacher, draw, seed=0)
    unseen = draw(rng)[0]
    np.testing.assert_allclose(student.backbone(unseen)[32], teacher.backbone(unseen)[32], atol=0.01)
    assert Imitation(student, teacher).stages == 3


def test_a_full_disk_gives_one_line_and_leaves_the_last_checkpoint(tmp_path, capfd):
    resource = pytest.importorskip("resource")
    checkpoints, state = Checkpoints(tmp_path), list(jax.random.normal(jax.random.key(0), (20, 50_000)))
    checkpoints.save(1, state)
    capfd.readouterr()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot save step 2"):
            checkpoints.save(2, state[::-1])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not capfd.readouterr().err
    step, restored = Checkpoints(tmp_path).restore(state[::-1])
    assert step == 1 and np.array_equal(restored, state)


def test_the_default_recipe_starts_from_the_shipped_weights():
    network = starting_network(RECIPES["default"], 0)
    np.testing.assert_array_equal(network.maps.bias[...], load_file(weights.shipped("east"))["maps.bias"])


def test_the_papers_rate_falls_tenfold_every_25000_steps_to_a_floor():
    optimizer, parameters = make_optimizer(RECIPES["paper"]), {"head": np.ones(1, np.float32)}
    for step, rate in ((24_999, 1e-3), (25_000, 1e-4), (99_000, 1e-5)):
        state = jax.tree.map(
            lambda leaf, step=step: leaf + (step if leaf.ndim == 0 else 1), optimizer.init(parameters)
        )
        assert optimizer.update(parameters, state, parameters)[0]["head"] == pytest.approx(-rate, 1e-3)


def test_data_without_a_usable_label_is_refused(tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text("0,0,9,0,9,9,0,9,###\n1,1,2,2,3,3,flat")
    with pytest.raises(InputError, match="no usable label"):
        train_east([tmp_path], tmp_path / "run", TINY)


def test_icmn_learns_from_polygons(lomt, scenes, tmp_path):
    ran = lomt("train", "icmn", "--data", scenes, "--out", tmp_path, "--steps", 1500, "--real-images", 2)
    always = evaluate_merging(load_dataset(scenes, "validation"), replace(WORDS, threshold=0)).pairs.hmean
    assert ran.status == 0 and log_of(tmp_path)[-1]["f1"] > max(0.6, always + 0.1)
    assert "geometric rule" in lomt("eval", scenes, "--merging", "--icmn", tmp_path).out


@pytest.mark.parametrize(("recipe", "evaluations"), [("paper", 100_000), ("tuned", 10_000)])
def test_a_swarm_trains_the_character_classifier(lomt, tmp_path, recipe, evaluations):
    for number, letter in ((11, "A"), (19, "I"), (25, "O")):
        (folder := tmp_path / "data" / f"Sample0{number}").mkdir(parents=True)
        for index, font in enumerate(bundled_fonts()):
            Image.fromarray(typeset(letter, font).ink).save(folder / f"{letter}{index}.png")
    command = [
        "train",
        "chars",
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "run",
        "--particles",
        30,
        "--evaluations",
        evaluations,
        "--recipe",
        recipe,
    ]
    assert lomt(*command).status == 0
    # Of three classes, a constant answer gets a third right, at a fitness of 0.6.
    assert log_of(tmp_path / "run")[-1]["fitness"] > 0.8 < log_of(tmp_path / "run")[-1]["training_accuracy"]
    assert lomt(*command).status == 0 and len(log_of(tmp_path / "run")) == 1
    reader = Reader.load("paper", crop="char", weights=tmp_path / "run")
    held_out = load_dataset(tmp_path / "data", "validation").samples
    right = [reader(sample.image).texts == [sample.text] for sample in held_out]
    assert np.mean(right) == pytest.approx(log_of(tmp_path / "run")[-1]["validation_accuracy"])


def test_the_word_reader_trains_on_from_the_shipped_weights(lomt, scenes, tmp_path):
    assert lomt("train", "words", "--data", scenes, "--out", tmp_path, "--steps", 1, "--batch", 8).status == 0
    (entry,) = log_of(tmp_path)
    assert 0 < entry["ctc"] < 1.5 and entry["word_accuracy"] > 0.5
    before, after = load_file(weights.shipped("words")), load_file(tmp_path / "weights.safetensors")
    assert (before["symbols.kernel"] != after["symbols.kernel"]).any()
    known, learned = (
        set(weights.load(WordNet, w).vocabulary.split()) for w in (weights.shipped("words"), tmp_path)
    )
    labels = {i.text.lower() for sample in load_dataset(scenes, "train").samples for i in sample.instances}
    assert "bakery" in learned and set() < {word for word in learned - known if word.isalpha()} <= labels


def test_the_word_reader_learns_a_users_alphabet_and_says_what_it_left_out(lomt, scenes, tmp_path):
    (tmp_path / "alphabet.txt").write_text("0123456789\nΩЖ\n", "utf-8")
    options = ["--alphabet", tmp_path / "alphabet.txt", "--steps", 1, "--batch", 8]
    ran = lomt("train", "words", "--data", scenes, "--out", tmp_path / "run", *options)
    assert re.search(r"left out \d+ of \d+ labels, .* lacks 'ABC", ran.err)
    assert weights.load(WordNet, tmp_path / "run").alphabet == "0123456789ΩЖ"
    reader = Reader.load(crop="word", weights=tmp_path / "run")
    assert reader(typeset("4072", bundled_fonts()[0]).ink[14:56, 14:-14]).texts == ["4072"]


def test_a_pattern_is_painted_beside_the_text_and_never_on_it():
    pixels, word = np.full((128, 160, 3), 200, np.uint8), Instance(box_corners(40, 50, 120, 80))
    changed = np.array([with_pattern(np.random.default_rng(k), pixels, [word]) != pixels for k in range(40)])
    assert not changed[:, 48:82, 38:122].any()
    assert changed.any((1, 2, 3)).mean() > 0.8 and changed.mean() < 0.3
