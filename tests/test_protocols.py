import json
import shutil

import numpy as np
import pytest

from lomt_jax.data.labels import Instance
from lomt_jax.eval.breakdown import error_causes
from lomt_jax.eval.protocols import PROTOCOLS, deteval, icdar2003, iou, td500, tiou, total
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
