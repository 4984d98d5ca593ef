import json
import shutil
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pillow_heif
import pytest
import shapely
from PIL import Image

from lomt_jax import Detector, InputError, Reader, optim
from lomt_jax.cli.files import output_names
from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.labels import Instance
from lomt_jax.data.synthetic import Arc, draw_text, render_page
from lomt_jax.detect.checking import Checked
from lomt_jax.detect.east.closer_look import maps_in_tiles
from lomt_jax.detect.presets import PRESETS
from lomt_jax.detect.scene import Maps, Scene
from lomt_jax.detect.starts import from_pixels
from lomt_jax.eval.ablation import Ablation
from lomt_jax.eval.detection import evaluate_detector
from lomt_jax.eval.protocols import iou, total
from lomt_jax.geometry.polygons import to_shapes


def blank(width=704, height=480):
    return np.full((height, width, 3), 235, np.uint8)


@pytest.fixture(scope="module")
def sign():
    canvas = blank()
    words = draw_text(canvas, "HORSESHOE", Arc((200, 70), 48, 0, 1 / 115))
    words += draw_text(canvas, "VERTICAL", Arc((620, 240), 44, np.pi / 2))
    words += draw_text(canvas, "Good morning", Arc((300, 400), 50))
    return canvas, words


def test_curved_vertical_and_level_words_get_tight_valid_ribbons(detector, sign):
    found = detector(sign[0])
    assert found.polygons.shape == (4, 14, 2) and found.scores.shape == (4,)
    assert iou(sign[1], found.polygons, 0.6).hmean == 1
    assert shapely.is_valid(shapely.polygons(found.polygons)).all()
    assert all(crop.shape[1] > 2 * crop.shape[0] for crop in found.crops())


def test_lines_are_merged_without_losing_a_word(detector, sign):
    words, lines = (
        shapely.polygons(replace(detector, lines=flag)(sign[0]).polygons) for flag in (False, True)
    )
    assert len(lines) == 3
    assert shapely.area(shapely.difference(words, shapely.union_all(lines))).max() < 0.1


def test_a_result_does_not_depend_on_batch_mates(detector, sign, examples):
    together = detector([examples / "sign.png", blank(704, 50), sign[0], blank()])
    np.testing.assert_array_equal(together[2].polygons, detector(Image.fromarray(sign[0])).polygons)
    np.testing.assert_array_equal(
        together[0].polygons, detector((examples / "sign.png").read_bytes()).polygons
    )


@pytest.mark.parametrize("preset", ["default", "paper", "swt"])
def test_no_text_gives_an_empty_list(preset):
    for found in Detector.load(preset, lines=True)([blank(), blank(1, 1), blank(3000, 1)]):
        assert found.polygons.shape == (0, 14, 2) and found.to_dict()["instances"] == []


@pytest.mark.parametrize(("suffix", "mode"), [("jpg", "CMYK"), ("jpg", "L"), ("webp", "RGB"), ("gif", "P")])
def test_lossy_formats_give_the_same_polygons(detector, sign, tmp_path, suffix, mode):
    Image.fromarray(sign[0]).convert(mode).save(path := tmp_path / f"café sign.{suffix}")
    assert iou([Instance(p) for p in detector(sign[0]).polygons], detector(path).polygons, 0.85).hmean == 1


def test_polygons_are_in_the_originals_pixels(detector, sign):
    large = Image.fromarray(sign[0]).resize((704 * 5, 480 * 5))
    assert iou([Instance(5 * word.polygon) for word in sign[1]], detector(large).polygons).hmean == 1


def test_small_print_gets_a_closer_look_and_comes_in_reading_order(detector):
    page, text = blank(1280, 256), "the quick brown fox jumps over the lazy dog and runs far away from home"
    words = [word for y in range(40, 230, 30) for word in draw_text(page, text, Arc((640, y), 17, 0.02))]
    found = detector(page).polygons
    assert iou(words, found).hmean > 0.95
    nearest = [np.argmin([np.abs(w.polygon.mean(0) - p.mean(0)).sum() for w in words]) for p in found]
    assert nearest == sorted(nearest)


def test_print_too_fine_for_the_first_pass_is_found_and_a_heading_stays_whole(detector):
    page, text = blank(6000, 900), "the quick brown fox jumps over the lazy dog and runs far away from home"
    words = draw_text(page, "HEADING", Arc((3000, 300), 400))
    words += [word for y in (700, 740, 780) for word in draw_text(page, text, Arc((1300, y), 22))]
    scores = iou(words, found := detector(page).polygons)
    assert scores.hmean > 0.95 and iou(words[:1], found).recall == 1
    assert iou(words, detector.with_preset(zooms=False)(page).polygons).recall < 0.2


def test_a_page_of_2000_words_loses_none(detector):
    page, words = render_page(2000)
    scores = iou(words, detector(page).polygons)
    assert len(words) == 2000 and scores.recall > 0.98 and scores.precision > 0.98


def lights(seed, shape=(1500, 2200)):
    """Strings of bulbs at night."""
    rng, night = np.random.default_rng(seed), np.full((*shape, 3), 8, np.uint8)
    for _ in range(40):
        start, step = rng.uniform((700, 500), (1500, 1000)), rng.normal((16, 0), 4)
        for k in range(rng.integers(3, 9)):
            cv2.circle(night, (start + k * step).astype(int).tolist(), 5, (255, 215, 140), 2, cv2.LINE_AA)
    return cv2.GaussianBlur(night, (0, 0), 1.2)


def test_a_dark_photo_is_not_taken_for_a_page(detector):
    photo = lights(0)
    words = draw_text(photo, "CIRCUS", Arc((1100, 220), 170), (255, 170, 120))
    ((scene,),) = detector.scenes([photo])
    assert (
        max(scene.pixels.shape) == detector.preset.size and iou(words, detector(photo).polygons).recall == 1
    )


def test_a_doubtful_proposal_stays_only_if_it_reads_as_text(detector):
    canvas, score = blank(), np.zeros((240, 352), np.float32)
    for text, y in (("Garden", 100), ("Библиотека", 240)):
        draw_text(canvas, text, Arc((350, y), 40))
    canvas[365:400, 260:440] = np.random.default_rng(0).integers(0, 256, (35, 1, 1))  # a blind
    for top, half_width in ((45, 35), (115, 60), (187, 40)):
        score[top : top + 9, 175 - half_width : 175 + half_width] = 0.75
    scene = Scene(canvas, canvas, Maps(score, cv2.dilate(score, np.ones((11, 11))) / 0.75))
    assert len(Checked().propose(scene)) == 3
    assert [round(proposal.box()[:, 1].mean(), -2) for proposal in Checked()(scene)] == [100, 200]
    by_lines = replace(detector, lines=True)
    assert [proposal.is_doubtful for proposal in by_lines.parts(scene)] == [False, False, True]
    assert len(by_lines.proposals(scene)) == 2
    assert [len(Checked(threshold=threshold)(scene)) for threshold in (0, 1)] == [3, 0]
    assert [len(d.detect([scene])[0]) for d in (by_lines, by_lines.with_preset(merge_lines=None))] == [2, 2]


def test_the_accurate_preset_averages_the_maps_of_several_sizes(detector, sign):
    small = Detector.load("accurate", size=256)
    (mean,), *alone = (
        next(each.scenes([sign[0]]))
        for each in (small, *(detector.with_preset(size=size, zooms=False) for size in (256, 320, 384)))
    )
    resized = [
        Image.fromarray(scene.maps.score).resize(mean.maps.score.shape[::-1], Image.BOX) for (scene,) in alone
    ]
    errors = [np.abs(mean.maps.score - other).mean() for other in (np.mean(resized, 0), resized[0])]
    assert errors[0] < errors[1] / 2


@pytest.mark.parametrize(
    ("command", "name", "says"), [("detect", "lomt", "LOMT"), ("read", "dghpso", "DGHPSO")]
)
def test_the_paper_preset_says_which_paper_it_means(lomt, examples, command, name, says):
    vague, named = (lomt(command, examples / "sign.png", "--preset", preset) for preset in ("paper", name))
    assert vague.out == named.out != "" == named.err and vague.err.startswith(f"--preset paper is {says}'s")


def test_tiles_join_without_a_seam():
    def own_pixels_as_maps(scenes):
        return [replace(s, network_maps=maps_of(s.pixels)) for s in scenes]

    def distances_from_the_edge(scenes):
        y, x = np.indices(scenes[0].pixels.shape[:2])
        distances = np.minimum.reduce([y, x, y[::-1], x[:, ::-1]])
        return [replace(s, network_maps=maps_of(np.dstack([distances] * 3))) for s in scenes]

    def maps_of(pixels):
        fine, coarse = pixels[::2, ::2, 0], pixels[::4, ::4]
        return Maps(fine, fine, coarse[..., [0, 1, 2, 0]], coarse[..., 1])

    rng = np.random.default_rng(0)
    for shape in [(512, 704), (513, 1283), (960, 1345), (1281, 961), (1001, 37)]:
        pixels = rng.integers(256, size=(*shape, 3), dtype=np.uint8)
        for tiled, whole in zip(maps_in_tiles(pixels, own_pixels_as_maps), maps_of(pixels)):
            np.testing.assert_array_equal(tiled, whole)
        # Only at the image's own border may a result come from a tile's margin.
        assert (maps_in_tiles(pixels, distances_from_the_edge).score[16:-17, 16:-17] >= 32).all()


def test_no_word_of_a_dense_page_is_dropped(detector):
    score = np.zeros((500, 1000), np.float32)
    mask = score.copy()
    for y in range(0, 500, 10):
        for x in range(0, 1000, 25):
            score[y + 3 : y + 6, x + 3 : x + 20] = mask[y + 1 : y + 8, x + 1 : x + 22] = 1
    page = blank(2000, 1000)
    assert len(detector.detect([Scene(page, page, Maps(score, mask, None, None))])[0]) == 2000


@pytest.mark.parametrize(
    ("text", "ink", "ground"),
    [
        ("MARKET", (0, 0, 0), (235, 235, 235)),
        ("summer", (250, 250, 250), (20, 40, 90)),
        ("MARKET", (255, 40, 40), (0, 165, 65)),
    ],
    ids=["capitals", "x-height", "as bright as its ground"],
)
def test_the_paper_preset_finds_characters_and_takes_any_optimizer(text, ink, ground):
    canvas, plain = np.full((480, 704, 3), ground, np.uint8), blank()
    (word,) = draw_text(canvas, text, arc := Arc((350, 240), 70, 0, 1 / 700), ink)
    draw_text(plain, text, arc)
    paper = Detector.load("paper", optimizer=optim.qpso(particles=20))
    ((scene,),) = paper.scenes([plain])
    (proposal,), scene = paper.preset.propose(scene), replace(scene, original=canvas)
    centres = paper.preset.start.through_characters(proposal, scene, from_pixels(proposal)).characters.mean(1)
    np.testing.assert_allclose(centres[centres[:, 0].argsort()], word.characters.mean(1), atol=6)
    assert iou([word], paper.detect([scene])[0].polygons, 0.7).hmean == 1
    canvas[:, 380:] = ground  # the last letters are gone, so the others no longer span the word
    assert paper.preset.start.through_characters(proposal, scene, from_pixels(proposal)) is None


def test_box_maps_are_made_only_for_a_preset_that_uses_them(detector, sign):
    ((plain,),), ((boxed,),) = detector.scenes([sign[0]]), Detector.load("paper").scenes([sign[0]])
    assert plain.maps.distances is None and boxed.maps.distances.shape == (120, 176, 4)


def test_a_stream_hands_on_a_bad_files_error_in_its_place(detector, sign, tmp_path):
    sources = [sign[0], tmp_path / "absent.png", blank()]
    first, error, last = detector.stream(sources, keep_going=True)
    assert (len(first), len(last)) == (4, 0) and isinstance(error, InputError) and "absent.png" in str(error)
    stream = detector.stream(sources)
    assert len(next(stream)) == 4
    with pytest.raises(InputError, match="absent"):
        next(stream)


def test_every_page_and_format_in_a_folder_is_read_and_the_rest_is_named(lomt, detector, tmp_path):
    pages = [blank(), blank()]
    for page, text in zip(pages, ("First", "Second")):
        draw_text(page, text, Arc((350, 240), 60))
    first, second = map(Image.fromarray, pages)
    (folder := tmp_path / "in").mkdir()
    first.save(folder / "a.tif", save_all=True, append_images=[second])
    first.save(folder / "b.gif", save_all=True, append_images=[second])
    pillow_heif.from_pillow(second).save(folder / "c.HEIC")
    for name in ("d.jp2", "e.jfif", "f.ppm", "g.pdf"):
        second.save(folder / name)
    ran = lomt("read", folder, "--json", "--draw", tmp_path)
    read = [
        (r["image"][-1], r.get("page"), r["instances"][0]["text"])
        for r in map(json.loads, ran.out.splitlines())
    ]
    assert read == [
        ("f", 1, "First"),
        ("f", 2, "Second"),
        ("f", None, "First"),
        *((c, None, "Second") for c in "C2fm"),
    ]
    assert (
        ran.status == 0 and "1 × file that is not an image: g.pdf" in ran.err and "1 × later frame" in ran.err
    )
    assert (tmp_path / "a.page2.overlay.png").exists()
    with pytest.raises(InputError, match="has 2 pages"):
        detector(folder / "a.tif")


def test_a_strip_past_opencvs_limit_is_cropped_and_read():
    wide = np.tile(np.arange(250, dtype=np.uint8), (40, 160))
    (found,) = Reader.load(crop="word")([wide])
    (crop,) = found.crops()
    assert crop.shape[:2] == (8, 8000) and crop.mean() == pytest.approx(wide.mean(), abs=1)


def test_detect_writes_everything_and_gets_past_bad_files(lomt, examples, tmp_path):
    for name in ("in/sign.png", "in/more/sign.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(examples / "sign.png", tmp_path / name)
    (tmp_path / "in/broken.jpg").write_text("no")
    out = tmp_path / "out"
    ran = lomt(
        "detect",
        tmp_path / "absent.png",
        tmp_path / "in",
        "--json",
        "--draw",
        out,
        "--crops",
        out,
        "--icdar",
        out,
    )
    first, second = map(json.loads, ran.out.splitlines())
    assert ran.status == 1 and [("absent.png" in x, "broken.jpg" in x) for x in ran.err.splitlines()] == [
        (1, 0),
        (0, 1),
    ]
    assert (first["width"], first["height"]) == (720, 480) and first["instances"] == second["instances"] != []
    assert len(list(out.glob("*.overlay.png"))) == 2 and len(list(out.glob("*.crop*"))) == 2 * len(
        first["instances"]
    )
    assert np.loadtxt(out / "res_sign.txt", delimiter=",").shape == (len(first["instances"]), 8)


@pytest.mark.parametrize("command", [["detect"], ["read", "--crop", "word"]])
def test_results_keep_their_files_names_among_bad_files(lomt, tmp_path, command):
    good = {tmp_path / f"{number:02}.png": 100 + number for number in range(1, 30, 3)}
    bad = [path for number in range(30) if (path := tmp_path / f"{number:02}.png") not in good]
    for path, width in good.items():
        Image.new("L", (width, 20)).save(path)
    for path in bad:
        path.write_text("no")
    ran = lomt(*command, tmp_path, "--json")
    found = {line["image"]: line["width"] for line in map(json.loads, ran.out.splitlines())}
    assert found == {str(path): width for path, width in good.items()}
    assert [line.partition(": ")[0] for line in ran.err.splitlines()] == list(map(str, bad))


def test_outputs_never_replace_each_other_or_an_input(tmp_path):
    paths = [tmp_path / name for name in ("a.jpg", "A.png", "a-2.png", "b.png", "b.overlay.png")]
    assert list(output_names(paths).values()) == ["a", "A-3", "a-2", "b-2", "b.overlay"]


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--preset", "best", "default, paper, swt"),
        ("--optimizer", "x", "dghpso"),
        ("--size", 9, "between"),
        ("--weights", "nowhere", "nowhere"),
    ],
)
def test_a_bad_option_gets_one_line(lomt, examples, option, value, message):
    ran = lomt("detect", examples / "sign.png", option, value)
    assert ran.status == 1 and message in ran.err and ran.err.count("\n") == 1


def test_eval_agrees_with_scoring_detects_json(lomt, scenes, tmp_path):
    own_size = (scenes, "--size", 400, "--json")
    (tmp_path / "found.jsonl").write_text(lomt("detect", *own_size).out)
    scored = json.loads(lomt("score", scenes, tmp_path / "found.jsonl", "--json").out)
    (report,) = json.loads(lomt("eval", *own_size, "--gallery", tmp_path).out)["datasets"]
    assert report["hmean"] == scored["hmean"] > 0.7 and (report["unit"], report["protocol"]) == (
        "word",
        "iou",
    )
    (tmp_path / "read.jsonl").write_text(lomt("read", *own_size).out)
    spotted = json.loads(
        lomt("score", scenes, tmp_path / "read.jsonl", "--protocol", "spotting", "--json").out
    )
    free, listed, exact = (scores["hmean"] for scores in report["end_to_end"].values())
    assert report["hmean"] >= listed > free == spotted["hmean"] > 0.4 < exact
    assert "has no texts" in lomt("score", scenes, tmp_path / "found.jsonl", "--protocol", "spotting").err
    assert report["reading"]["word_accuracy_with_lexicon"] >= report["reading"]["word_accuracy"] > 0.6
    assert (tmp_path / "gallery.html").read_text().count("<img") > 0 < report["truths"] - report["matched"]
    assert "includes the 13 images that `lomt train` would" in report["notes"][0]


def test_eval_prints_the_ablation(lomt, scenes):
    options = ["--limit", 5, "--ablation", "--protocol", "tiou", "--no-read"]
    rows = [
        [cell.strip() for cell in line.split("|")] for line in lomt("eval", scenes, *options).out.splitlines()
    ]
    tightness = {
        tuple(row[2:4]): float(row[6]) for row in rows if len(row) == 8 and row[2] in ("default", "paper")
    }
    assert tightness["default", "+ swarm"] == next(
        float(row[8]) for row in rows if row[5:6] == ["TIoU"] and len(row) == 10
    )
    assert (
        tightness["default", "+ swarm"] > tightness["default", "rectangles (EAST alone)"]
        and len(tightness) == 10
    )


@pytest.fixture(scope="module")
def stages(real_data, detector):
    ablation = Ablation(detector, {name: PRESETS[name] for name in ("default", "paper")})
    assert sum(1 for _ in ablation.run(load_dataset(real_data / "total-text"))) == 149
    return ablation.scores()


def test_total_text_accuracy_and_the_gain_over_rectangles(stages):
    swarm, rectangles = (
        stages["default", stage]["iou"].hmean for stage in ("+ swarm", "rectangles (EAST alone)")
    )
    assert swarm >= 0.807 and swarm > rectangles


def test_the_papers_swarm_gains_over_its_rectangles_and_its_start(stages):
    for measure, gain in (("iou", 0.045), ("iou70", 0.09)):
        boxes, start, swarm = (
            stages["paper", s][measure].hmean
            for s in ("rectangles (EAST alone)", "starting ribbon", "+ swarm")
        )
        assert swarm > start and swarm >= boxes + gain


def test_stroke_widths_find_both_polarities():
    canvas = blank(640, 400)
    canvas[200:] = 30
    words = draw_text(canvas, "DARK TEXT", Arc((320, 100), 60)) + draw_text(
        canvas, "Light", Arc((320, 300), 60), (240,) * 3
    )
    assert iou(words, Detector.load("swt")(canvas).polygons, 0.6).hmean == 1


def test_a_bar_has_its_width_everywhere():
    from lomt_jax.detect.strokes.widths import Edges, stroke_widths

    grey = np.full((100, 100), 220, np.uint8)
    grey[20:80, 40:52] = 20
    edges = Edges.of(grey, 50)
    assert set(stroke_widths(edges, dark_text=True)[25:75, 42:50].ravel()) == {12}
    assert not stroke_widths(edges, dark_text=False).any()


def test_swt_on_icdar_2003(real_data):
    assert (
        evaluate_detector(Detector.load("swt"), load_dataset(real_data / "icdar2003"), "icdar2003").hmean
        >= 0.61
    )


def without_text(samples, side=300):
    """A square from each photo that has one clear of every label."""
    rng = np.random.default_rng(0)
    for sample in samples:
        pixels, labels = sample.pixels(), shapely.union_all(to_shapes([i.polygon for i in sample.instances]))
        for y, x in rng.integers(np.maximum(np.subtract(pixels.shape[:2], side), 1), size=(30, 2)):
            if not labels.intersects(shapely.box(x, y, x + side, y + side)):
                yield pixels[y : y + side, x : x + side]
                break


def test_photos_without_text_get_no_closer_look_and_few_outlines(real_data, detector):
    sets = (load_dataset(real_data / name, "validation") for name in ("total-text", "icdar2015"))
    crops = list(islice(without_text(sample for dataset in sets for sample in dataset.samples), 100))
    large = (cv2.resize(crop, (1400, 1400)) for crop in crops)  # so that a closer look is possible
    counts = []
    for scenes in detector.scenes(large):
        assert all(max(scene.pixels.shape) <= detector.preset.size for scene in scenes)
        counts += map(len, detector.detect(scenes))
    assert len(counts) == 100 and sum(counts) <= 20


def test_large_photos_lose_nothing_to_the_closer_look(real_data, detector):
    samples = load_dataset(real_data / "total-text", "validation").samples[:24]
    photos = [cv2.resize(sample.pixels(), None, fx=3, fy=3) for sample in samples]
    looking, plain = (
        total(iou(s.instances, found.polygons / 3) for s, found in zip(samples, each(photos))).hmean
        for each in (detector, detector.with_preset(zooms=False))
    )
    assert looking >= plain > 0.7
