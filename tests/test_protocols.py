import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.labels import Instance
from lomt_jax.eval.breakdown import error_causes
from lomt_jax.eval.protocols import (
    PROTOCOLS,
    deteval,
    icdar2003,
    icdar2013,
    iou,
    same_words,
    spotting,
    td500,
    tiou,
    total,
)
from lomt_jax.eval.submissions import score
from lomt_jax.geometry.polygons import box_corners, rotation

WORD, NEXT, FAR = box_corners(0, 0, 100, 20), box_corners(100, 0, 200, 20), box_corners(0, 100, 100, 120)


@pytest.mark.parametrize(
    ("name", "counts", "published", "digits", "tight"),
    [
        ("ctw1500", (2504, 3068, 3340), (0.8162, 0.7497, 0.7815), 4, (0.520, 0.572, 0.545)),
        ("icdar2015", (1696, 2077, 2046), (0.817, 0.829, 0.823), 3, (0.552, 0.618, 0.583)),
    ],
)
def test_published_scores_are_reproduced(real_data, name, counts, published, digits, tight):
    files = [real_data / "published-scores" / f"{name}-{part}.zip" for part in ("truth", "detections")]
    plain, tightness = score(*files)[0], score(*files, "tiou")[0]
    assert (plain.matched, plain.truths, plain.detections) == counts
    assert tuple(round(v, digits) for v in (plain.recall, plain.precision, plain.hmean)) == published
    assert tuple(round(v, 3) for v in (tightness.recall, tightness.precision, tightness.hmean)) == tight


@pytest.mark.parametrize("protocol", PROTOCOLS.values(), ids=PROTOCOLS)
def test_every_protocol_scores_odd_input(protocol):
    truth = [Instance(WORD), Instance(FAR)]
    assert protocol(truth, [FAR[::-1], np.roll(WORD, 1, 0)]).hmean == pytest.approx(1)
    assert total([protocol(truth, [WORD, FAR]), protocol([], [])]).hmean == pytest.approx(1)
    assert total([protocol(truth, [WORD, FAR]), protocol(truth, [])]).recall == pytest.approx(0.5)
    assert total([protocol(truth, [WORD, FAR]), protocol([], [WORD, FAR])]).precision == pytest.approx(0.5)
    assert 0 < protocol(truth, [WORD, NEXT[[0, 2, 1, 3]], np.full((4, 2), 500.0)]).precision < 0.4


def test_iou_matches_once_and_drops_detections_on_dont_care():
    scores = iou([Instance(WORD), Instance(FAR, ignore=True)], [WORD, WORD + 1, FAR + 2])
    assert (scores.matched, scores.truths, scores.detections) == (1, 1, 2)
    assert iou([Instance(WORD)], [box_corners(0, 0, 50, 20)]).matched == 0


def test_tiou_discounts_cutting_and_intruding():
    scores = tiou([Instance(WORD), Instance(NEXT, ignore=True)], [WORD + (20, 0)])
    assert (scores.recall, scores.precision) == pytest.approx((80 / 120 * 0.8, 80 / 120 * 0.8))


def test_deteval_gives_splits_and_merges_partial_credit():
    line = box_corners(0, 0, 200, 20)
    for scores in (
        deteval([Instance(line)], [WORD, NEXT]),
        deteval([Instance(WORD), Instance(NEXT)], [line]),
    ):
        assert (scores.precision, scores.recall) == pytest.approx((0.8, 0.8))


def test_deteval_merges_words_that_are_six_tenths_covered_but_matches_no_single_one_so():
    low = box_corners(0, 0, 200, 13)
    assert deteval([Instance(WORD), Instance(NEXT)], [low]).recall == pytest.approx(0.8)
    assert deteval([Instance(box_corners(0, 0, 200, 20))], [low]).recall == 0


def test_icdar2013_is_lenient_on_loose_boxes_and_merges_and_strict_on_cut_ones():
    line = box_corners(0, 0, 200, 20)
    assert [icdar2013([Instance(WORD)], [box_corners(0, 0, 100, h)]).recall for h in (15, 17, 48, 52)] == [
        0,
        1,
        1,
        0,
    ]
    assert (
        icdar2013([Instance(WORD + (100 * k, 0)) for k in range(3)], [box_corners(0, 0, 300, 20)]).hmean == 1
    )
    assert icdar2013([Instance(line)], [WORD, NEXT]).hmean == pytest.approx(0.8)


def test_spotting_needs_the_place_and_the_text():
    truth = [Instance(WORD, "Joe's"), Instance(NEXT, "Bar"), Instance(FAR, "&")]
    scores = spotting(truth, [WORD, NEXT, FAR, WORD + 500], ["JOES", "Car", "x", "Bar"])
    assert (scores.matched, scores.truths, scores.detections) == (1, 2, 3)


def test_total_texts_y_x_order_is_recognised_and_said(lomt, tmp_path):
    for folder, box in (("gt", FAR), ("xy", FAR), ("yx", FAR[:, ::-1])):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "img1.txt").write_text(",".join(str(int(v)) for v in box.ravel()))
    plain, swapped = (lomt("score", tmp_path / "gt", tmp_path / name) for name in ("xy", "yx"))
    assert plain.out == swapped.out and "H-mean 1.0" in plain.out and "y,x" in swapped.err and not plain.err


@pytest.mark.parametrize("orientation", range(2, 9))
def test_labels_on_a_turned_photo_score_in_either_convention(tmp_path, orientation):
    stored, exif = np.zeros((60, 90), np.uint8), Image.Exif()
    stored[5:15, 10:40], exif[0x0112] = 255, orientation
    for name in ("own/test/a.png", "td500/test/a.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        Image.fromarray(stored).save(tmp_path / name, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(tmp_path / name))
    box = box_corners(*upright.getbbox())
    (tmp_path / "own/test/a.txt").write_text(",".join(map(str, box.ravel())))
    (tmp_path / "td500/test/a.gt").write_text("0 0 10 5 30 10 0")
    record = {"image": "a.png", "orientation": orientation, "width": upright.width, "height": upright.height}
    (found := tmp_path / "found.jsonl").write_text(
        json.dumps({**record, "instances": [{"polygon": box.tolist()}]})
    )
    for truth in ("own", "own/test", "td500", "td500/test"):
        assert score(tmp_path / truth, found, "tiou")[0].hmean == 1, truth
    np.testing.assert_array_equal(load_dataset(tmp_path / "own").samples[0].pixels()[..., 0], upright)
    np.testing.assert_array_equal(load_dataset(tmp_path / "td500").samples[0].pixels()[..., 0], stored)
    (tmp_path / "own/test/a.txt").write_text(
        "60,5,85,5,85,15,60,15"
    )  # past the side of a photo turned by 90°
    assert load_dataset(tmp_path / "own").samples[0].upright == (orientation < 5)


def test_exact_words_count_each_once_in_any_order():
    box = np.zeros((4, 2))
    truth = [
        Instance(box, "To:"),
        Instance(box, "the"),
        Instance(box, "the end"),
        Instance(box, "x", ignore=True),
    ]
    scores = same_words(truth, ["end the", "to:", "end", ""])
    assert (scores.matched, scores.truths, scores.detections) == (2, 4, 4)


def test_td500_compares_level_boxes_and_angles():
    centred = box_corners(-100, -10, 100, 10)
    for angle, turn, matched in ((0, 0.3, 1), (0, 0.5, 0), (0.7, 0.2, 1), (1.5, 0.2, 1), (0, np.pi / 2, 0)):
        assert (
            td500([Instance(centred @ rotation(angle))], [centred @ rotation(angle + turn)]).matched
            == matched
        )
    assert td500([Instance(WORD), Instance(FAR, ignore=True)], [WORD]).hmean == 1


def test_icdar2003_divides_by_the_enclosing_box():
    assert icdar2003([Instance(WORD)], [WORD + (50, 10)]).recall == pytest.approx(50 * 10 / (150 * 30))


def test_error_causes():
    truth = [Instance(polygon) for polygon in (WORD, NEXT, FAR, FAR + 200)]
    found = [
        box_corners(0, 0, 210, 20),
        box_corners(0, 100, 45, 120),
        box_corners(55, 100, 100, 120),
        WORD + 900,
    ]
    assert error_causes(truth, found) == {"joined": 2, "split": 1, "missed": 1, "false": 1}


def test_score_takes_folders_zips_and_json_lines(lomt, tmp_path):
    for name, text in {
        "gt/gt_img_1.txt": "0,0,9,0,9,9,0,9,a",
        "gt/gt_img_2.txt": "0,0,9,0,9,9,0,9,b",
        "res/res_img_1.txt": "0,0,9,0,9,9,0,9,0.9",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "found.jsonl").write_text(
        json.dumps({"image": "x/img_1.jpg", "instances": [{"polygon": box_corners(0, 0, 9, 9).tolist()}]})
    )
    for found in (
        tmp_path / "res",
        shutil.make_archive(tmp_path / "res", "zip", tmp_path, "res"),
        tmp_path / "found.jsonl",
    ):
        scores = json.loads(lomt("score", tmp_path / "gt", found, "--json").out)
        assert (scores["precision"], scores["recall"]) == (1, 0.5)
    assert "deteval" in lomt("score", tmp_path / "gt", tmp_path / "res", "--protocol", "best").err
