"""Labels as CVAT, Roboflow, MMOCR, labelme and PPOCRLabel save them, and results that those open."""

import io
import json
import shutil

import numpy as np
import pytest
import shapely
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from lomt_jax import InputError, Reader
from lomt_jax.data.datasets import load_dataset

WORD = [[10, 20], [70, 22], [70, 40], [10, 38]]
BLUR = [[80, 5], [99, 5], [99, 15], [80, 15]]
SIZE = {"width": 120, "height": 60}


def flat(points):
    return [value for point in points for value in point]


def coco(name, word, blur):
    boxes = [{"id": 1, "segmentation": [flat(WORD)], **word}, {"id": 2, "bbox": [80, 5, 19, 10], **blur}]
    return {
        "images": [{"id": 0, "file_name": name, **SIZE}],
        "categories": [{"id": 1, "name": "text"}, {"id": 2, "name": "don't care"}],
        "annotations": [
            {"image_id": 0, "category_id": 1, "segmentation": [], "iscrowd": 0, **a} for a in boxes
        ],
    }


def labelme(name, word, blur):
    shapes = [{"points": WORD, "shape_type": "polygon", **word}]
    shapes += [{"points": [BLUR[1], BLUR[3]], "shape_type": "rectangle", **blur}]
    return {"shapes": shapes, "imagePath": name, "imageData": None, "imageWidth": 120, "imageHeight": 60}


def paddle(name, blur):
    boxes = [{"transcription": "Café", "points": WORD, "difficult": False}, {"points": BLUR, **blur}]
    return f"{name}\t{json.dumps(boxes, ensure_ascii=False)}\r\n"


MMOCR = [{"polygon": flat(WORD), "text": "Café", "ignore": False}, {"bbox": [80, 5, 99, 15], "ignore": True}]
SAVED = {
    "CVAT": (
        "images/default/a b.jpg",
        {
            "annotations/instances_default.json": coco(
                "a b.jpg",
                {"attributes": {"Text": "Café", "occluded": False}},
                {"attributes": {"illegible": True}},
            ),
            "annotations/person_keypoints_default.json": {"images": [], "annotations": []},
        },
    ),
    "Roboflow": (
        "valid/a.jpg",
        {
            "valid/_annotations.coco.json": coco("a.jpg", {"text": "Café"}, {"category_id": 2}),
            "train/_annotations.coco.json": coco("other.jpg", {}, {}),
            "README.roboflow.txt": "Exported",
        },
    ),
    "MMOCR 0": (
        "imgs/test/a.jpg",
        {
            "instances_test.json": coco("test/a.jpg", {"transcription": "Café"}, {"iscrowd": 1}),
            "instances_training.json": coco("training/other.jpg", {}, {}),
        },
    ),
    "MMOCR 1": (
        "textdet_imgs/test/a.jpg",
        {
            "textspotting_test.json": {
                "data_list": [{"img_path": "textdet_imgs/test/a.jpg", "instances": MMOCR}]
            },
            "textdet_test.json": {"data_list": []},
        },
    ),
    "labelme": (
        "a.jpg",
        {"a.json": labelme("a.jpg", {"label": "Café"}, {"label": "###"}), "labels.txt": "text"},
    ),
    "labelme, by classes": (
        "images/a.jpg",
        {
            "labels/a.json": labelme(
                "..\\images\\a.jpg",
                {"label": "shop", "description": "Café"},
                {"label": "price", "description": "?", "flags": {"difficult": True}},
            )
        },
    ),
    "PPOCRLabel, renamed": (
        "a.jpg",
        {
            "Label.txt": "\ufeff" + paddle("old name/a.jpg", {"transcription": "x", "difficult": True}),
            "fileState.txt": "C:\\old name\\a.jpg\t1\n",
        },
    ),
    "PaddleOCR": (
        "val/a.jpg",
        {
            "val.txt": paddle("D:\\det\\val\\a.jpg", {"transcription": "###"}),
            "train.txt": paddle("b.jpg", {}),
        },
    ),
}


def save(root, image, files, **options):
    for name in (image, *files):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (120, 60)).save(root / image, **options)
    for name, content in files.items():
        (root / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())


@pytest.mark.parametrize("tool", SAVED)
def test_each_tools_labels_are_read_and_scored(tool, tmp_path, lomt):
    save(root := tmp_path / "set", *SAVED[tool])
    (sample,) = load_dataset(root).samples
    assert sample.image == root / SAVED[tool][0]
    assert [(i.polygon.tolist(), i.text, i.ignore) for i in sample.instances] == [
        (WORD, "Café", False),
        (BLUR, "", True),
    ]
    found = [{"polygon": polygon, "text": "CAFE"} for polygon in (WORD, BLUR, [[0, 50], [9, 50], [9, 59]])]
    (tmp_path / "found.jsonl").write_text(json.dumps({"image": sample.image.name, "instances": found}))
    scores = json.loads(lomt("score", root, tmp_path / "found.jsonl", "--protocol", "spotting", "--json").out)
    assert (scores["precision"], scores["recall"]) == (0.5, 1)


def test_cvats_turned_boxes_and_painted_masks(tmp_path):
    pixels = np.zeros((60, 120), np.uint8)
    pixels[10:20, 30:90] = pixels[20:40, 30:40] = 1
    changes = np.flatnonzero(np.diff(pixels.T.ravel())) + 1
    runs = {"size": [60, 120], "counts": np.diff(np.r_[0, changes, pixels.size]).tolist()}
    assert coco_masks.toBbox(coco_masks.frPyObjects(runs, 60, 120)).tolist() == [30, 10, 60, 30]
    painted = {"segmentation": runs, "iscrowd": 1, "attributes": {"occluded": False}}
    save(tmp_path, "a.jpg", {"a.json": coco("a.jpg", painted, {"attributes": {"rotation": 90}})})
    mask, box = load_dataset(tmp_path / "a.json").samples[0].instances
    expected = shapely.box(30, 10, 90, 20) | shapely.box(30, 20, 40, 40)
    assert not mask.ignore and (shapely.Polygon(mask.polygon) ^ expected).area < 0.03 * expected.area
    np.testing.assert_allclose(box.polygon, [[94.5, 0.5], [94.5, 19.5], [84.5, 19.5], [84.5, 0.5]])


@pytest.mark.parametrize(("width", "upright"), [(60, True), (120, False)])
def test_the_stated_size_tells_whether_labels_follow_the_exif_rotation(tmp_path, width, upright):
    (exif := Image.Exif())[0x0112] = 6
    labels = labelme("a.jpg", {"label": "a"}, {"label": "b"}) | {
        "imageWidth": width,
        "imageHeight": 180 - width,
    }
    save(tmp_path, "a.jpg", {"a.json": labels}, exif=exif)
    assert load_dataset(tmp_path).samples[0].upright == upright


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": '{"shapes": [{"label": "a",'}, r"a.json: .*line 1"),
        ({"a.json": labelme("a.jpg", {}, {})}, "a.json: lacks 'label'"),
        ({"a.json": coco("a.jpg", {"image_id": 7}, {})}, "annotation 1: no image has the id 7"),
        ({"a.json": coco("a.jpg", {"segmentation": [[1, 2, 3]]}, {})}, "a.json, annotation 1"),
        ({"a.json": coco("a.jpg", {}, {}), "b.json": coco("a.jpg", {}, {})}, "could each be the labels"),
        ({"Label.txt": 2 * paddle("a.jpg", {})}, "labelled twice"),
        ({"Label.txt": paddle("a.jpg", {}) + "b.jpg\t[{]"}, "Label.txt, line 2"),
        (
            {"a.json": labelme("a.jpg", {"label": "a"}, {"label": "b"}) | {"imageWidth": 240}},
            "labelled at 240×60",
        ),
    ],
)
def test_faulty_labels_are_refused_by_their_cause(tmp_path, files, message):
    save(tmp_path, "a.jpg", files)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path)


def test_polygon_files_win_over_an_export_beside_them(tmp_path):
    save(tmp_path, "a.jpg", {"a.txt": "1,2,30,2,30,9,own", "found.json": coco("a.jpg", {}, {})})
    assert [i.text for i in load_dataset(tmp_path).samples[0].instances] == ["own"]


def test_results_go_out_to_be_corrected_and_come_back_as_labels(lomt, examples, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(examples / "sign.png", photos)
    with Image.open(photos / "sign.png") as sign:
        sign.save(photos / "scan.tif", save_all=True, append_images=[Image.new("RGB", sign.size)])
    file, folder = tmp_path / "out/found.json", tmp_path / "labelme"
    command = ["read", photos, "--json", "--coco", file, "--labelme", folder]
    printed = [record["instances"] for record in map(json.loads, lomt(*command).out.splitlines())]
    assert list(map(bool, printed)) == [True, False, True]
    for source in (file, folder):
        samples = load_dataset(source).samples
        assert [sample.pixels().any() for sample in samples] == [True, False, True]
        assert [[(i.polygon.tolist(), i.text) for i in sample.instances] for sample in samples] == [
            [(i["polygon"], i["text"]) for i in instances] for instances in printed
        ]
    truth = COCO(file)
    for annotation in truth.anns.values():
        assert truth.annToMask(annotation).sum() == pytest.approx(annotation["area"], 0.03)
    judge = COCOeval(truth, truth.loadRes(list(truth.anns.values())))
    judge.evaluate(), judge.accumulate(), judge.summarize()
    assert judge.stats[0] == pytest.approx(1)

    corrected = json.loads((folder / "sign.json").read_text())
    del corrected["shapes"][0]
    (folder / "sign.json").write_text(json.dumps(corrected))
    assert "sign.json: exists and is kept" in lomt(*command).err
    scores = json.loads(lomt("score", folder, file, "--json").out)
    assert scores["matched"] == scores["truths"] == scores["detections"] - 1
    refusal = lomt("detect", photos, "--coco", folder / "sign.json")
    assert refusal.status == 1 and json.loads((folder / "sign.json").read_text()) == corrected


def test_rows_for_a_table_and_an_overlay_for_a_notebook(examples):
    found = Reader.load()(examples / "sign.png")
    rows = found.to_rows()
    assert [row["text"] for row in rows] == found.texts != [] and rows[0]["image"].endswith("sign.png")
    bounds = [[row[side] for side in ("left", "top", "right", "bottom")] for row in rows]
    np.testing.assert_allclose(bounds, shapely.bounds(shapely.polygons(found.polygons)), atol=0.01)
    assert Image.open(io.BytesIO(found._repr_png_())).tobytes() == found.draw().tobytes()
