import contextlib

import numpy as np
import pytest
import shapely
from PIL import Image
from scipy.io import savemat

from lomt_jax import InputError
from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.label_files import read_label_files
from lomt_jax.data.synthetic import Arc, draw_text, render_scene
from lomt_jax.geometry.outlines import from_quadrilateral
from lomt_jax.geometry.polygons import box_corners, to_shapes

BOX = box_corners(10, 20, 70, 40)
QUAD = "10,20,70,20,70,40,10,40"
FOURTEEN = from_quadrilateral(BOX).round().astype(int)
POINTS, OFFSETS = (",".join(map(str, p.ravel())) for p in (FOURTEEN, FOURTEEN - (10, 20)))
RECORD = 'x: [[10 70\n 70 10]], y: [[20 20 40 40]], ornt: [], transcriptions: [u"Joe\'s"]'
TAGSET = (
    "<tagset><image><imageName>a/1.jpg</imageName><lex>GO,STOP</lex><taggedRectangles>"
    '<taggedRectangle x="10" y="20" width="60" height="20"><tag>GO</tag>'
    "<segmentation><xOff>25</xOff></segmentation></taggedRectangle></taggedRectangles></image></tagset>"
)
SPELLINGS = {
    "icdar2015": ("gt_img_1.txt", f"{QUAD},Hello, world", "Hello, world"),
    "number": ("gt_img_1.txt", f"{QUAD},62", "62"),
    "thousands": ("gt_img_1.txt", f"{QUAD},1,234,567\n{QUAD},x", "1,234,567"),
    "quoted text": ("a.txt", f'{QUAD},"Say ""hi"", Al"', 'Say "hi", Al'),
    "padded": ("a.txt", f"{QUAD},Hello,,,,\n{POINTS},x", "Hello"),
    "last separator": ("a.txt", f"{QUAD},Hello,\n{QUAD},x,", "Hello"),
    "ctw old, with tabs": ("1001.txt", f"10,20,70,40,{OFFSETS}".replace(",", "\t"), ""),
    "all quoted": ("a.txt", '"' + f"{QUAD},".replace(",", '","') + '1,000"\n"",""', "1,000"),
    "tabs": ("a.txt", f"{QUAD},".replace(",", "\t") + "a; b, c", "a; b, c"),
    "semicolons": ("a.txt", f"{QUAD},".replace(",", ";") + "2,5;;\n;;;", "2,5"),
    "decimal commas": ("a.txt", QUAD.replace(",", ";").replace("0", "0,0"), ""),
    "mlt": ("gt_img_1.txt", f"{QUAD},Latin,été", "été"),
    "icdar2013 train": ("gt_100.txt", '10 20 70 40 "To"', "To"),
    "icdar2013 test": ("gt_img_1.txt", '10, 20, 70, 40, "7"', "7"),
    "total-text": ("poly_gt_img1.txt", RECORD, "Joe's"),
    "csv": ("img1.jpg.txt", f"{POINTS},250", "250"),
    "ctw old": ("1001.txt", f"10,20,70,40,{OFFSETS}", ""),
    "ctw hashes": ("0001001.txt", f"{POINTS},####A, B", "A, B"),
    "ctw xml": ("0001.xml", f"<A><image><box><label> X </label><segs>{POINTS}</segs></box></image></A>", "X"),
    "td500": ("IMG_1.gt", f"0 0 30 0 20 60 {np.pi / 2}", ""),
}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (80, 60)).save(root / name)
        else:
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def is_the_box(instance):
    return shapely.Polygon(instance.polygon).symmetric_difference(shapely.Polygon(BOX)).area < 1e-6


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("as_saved", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n") + "\r\n\r\n"])
def test_every_spelling_gives_the_same_box(tmp_path, spelling, as_saved):
    name, content, text = SPELLINGS[spelling]
    (instances,) = read_label_files(write(tmp_path, {name: as_saved(content)})).values()
    assert is_the_box(instances[0]) and instances[0].text == text and not instances[0].ignore


@pytest.mark.parametrize("text", ["100,000", "1,299.00", "12,500", "1,234,567", "20,50", "3,015.00kg"])
@pytest.mark.parametrize("others", [[f"{POINTS},Shop"], [f"{QUAD},a"], [f"{QUAD},a", f"{POINTS},b"]])
def test_a_number_with_commas_stays_text(tmp_path, text, others):
    first, *_ = read_label_files(write(tmp_path, {"a.txt": "\n".join([f"{QUAD},{text}", *others])}))["a"]
    assert is_the_box(first) and first.text == text


def test_a_last_vertex_stays_a_vertex_and_a_true_doubt_is_named(tmp_path):
    hexagon = "88,121,110,115,132,121,130,139,110,133,90,139"
    for lines in ([hexagon], [hexagon, f"{QUAD},a"], [f"{hexagon},250", f"{POINTS},a"]):
        assert len(read_label_files(write(tmp_path, {"a.txt": "\n".join(lines)}))["a"][0].polygon) == 6
    with pytest.raises(InputError, match="line 1: 5,30 could be the text or a vertex"):
        read_label_files(write(tmp_path, {"a.txt": f"{QUAD},5,30\n{POINTS},b"}))


@pytest.mark.parametrize(
    ("line", "text"),
    [
        (f"{QUAD},0.9,Shop", "Shop"),
        (f"{QUAD},0.9,123", "123"),
        (f"{QUAD},1,Shop", "Shop"),
        ("10,20,70,40", ""),
        ("10,20,70,40,0.9", ""),
    ],
)
def test_submissions_may_have_a_confidence_or_be_level_boxes(tmp_path, line, text):
    (found,) = read_label_files(write(tmp_path, {"res_1.txt": line}), detections=True)["1"]
    assert is_the_box(found) and found.text == text


def test_each_editions_way_of_saying_dont_care(tmp_path):
    for name, content in {
        "poly_gt_img1.txt": RECORD + "\n" + RECORD.replace("[]", "[u'#']"),
        "IMG_0059.JPG.txt": f"{QUAD},0\n{QUAD},1",
        "0001001.txt": f"{POINTS},####a\n{POINTS},#######",
    }.items():
        (instances,) = read_label_files(write(tmp_path / name, {name: content})).values()
        assert [instance.ignore for instance in instances] == [False, True]


@pytest.mark.parametrize(("vertices", "message"), [(100_000, "over the limit"), (5000, "criss-cross")])
def test_a_label_that_would_take_minutes_is_refused(tmp_path, vertices, message):
    line = ",".join(map(str, np.random.default_rng(0).integers(100, 999, 2 * vertices)))
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        read_label_files(write(tmp_path, {"a.txt": line}))


def test_a_list_of_crops(tmp_path):
    listing = 'a b.png\tTwo words\r\nsub/c.png, "Say \\"1,000\\""\nlost.png\tx'
    dataset = load_dataset(
        write(tmp_path, {"test/gt.txt": listing, "test/a b.png": None, "test/sub/c.png": None})
    )
    assert dataset.cropped and [sample.text for sample in dataset.samples] == ["Two words", 'Say "1,000"']
    assert dataset.skipped == {"label without an image": 1}


def test_a_mat_table(tmp_path):
    rows = np.empty((2, 6), object)
    rows[0], rows[1] = (["x:", BOX[:, 0], "y:", BOX[:, 1], "GO", orientation] for orientation in "h#")
    savemat(tmp_path / "poly_gt_img1.mat", {"polygt": rows})
    word, ignored = read_label_files(tmp_path)["img1"]
    assert is_the_box(word) and word.text == "GO" and ignored.ignore


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("Total-Text", {"Images/Test/img1.JPG": None, "txt_format/Test/poly_gt_img1.txt": RECORD}),
        ("Total-Text", {"test_images/img1.jpg": None, "test_gts/img1.jpg.txt": f"{QUAD},a"}),
        (
            "CTW1500",
            {"test/text_image/1001.jpg": None, "test/text_label_curve/1001.txt": f"10,20,70,40,{OFFSETS}"},
        ),
        ("CTW1500", {"test_images/1001.jpg": None, "gt_ctw1500/0001001.txt": f"{POINTS},####a"}),
        (
            "ICDAR 2015",
            {"ch4_test_images/img_1.jpg": None, "Challenge4_Test_Task1_GT/gt_img_1.txt": f"{QUAD},1,2"},
        ),
        (
            "ICDAR 2017 MLT",
            {
                "ch8_validation_images/img_1.gif": None,
                "ch8_validation_localization_transcription_gt_v2/gt_img_1.txt": f"{QUAD},Arabic,نص",
            },
        ),
        ("MSRA-TD500", {"test/IMG_1.JPG": None, "test/IMG_1.gt": "0 0 10 20 60 20 0"}),
        ("ICDAR 2003", {"SceneTrialTest/a/1.jpg": None, "SceneTrialTest/words.xml": TAGSET}),
        ("SVT", {"a/1.jpg": None, "test.xml": TAGSET}),
        ("Total-Text", {"Images/Test/img1.jpg": None, "Test/poly_gt_img1.txt": RECORD}),
        ("CTW1500", {"test_images/1001.jpg": None, "test_labels/0001001.txt": f"{POINTS},####a"}),
        ("CTW1500", {"test_images/1001.jpg": None, "ctw1500_test_labels/0001001.txt": f"{POINTS},####a"}),
        (
            "ICDAR 2015",
            {"ch4_test_images/img_1.jpg": None, "Challenge4_Test_Task4_GT/gt_img_1.txt": f"{QUAD},a"},
        ),
        ("ICDAR 2015", {"test_images/img_1.jpg": None, "test_gts/gt_img_1.txt": f"{QUAD},1,2"}),
        ("MSRA-TD500", {"test_images/IMG_0059.JPG": None, "test_gts/IMG_0059.JPG.txt": f"{QUAD},0"}),
        ("mine", {"test_images/IMG_0059.JPG": None, "test_gts/IMG_0059.JPG.txt": f"{QUAD},Shop"}),
        ("mine", {"test_images/a.jpg": None, "test_labels/a.txt": QUAD}),
        ("mine", {"a b.png": None, "a b.txt": QUAD, "README.txt": "My labels"}),
        ("mine", {"test/images/a.png": None, "test/labels/a.txt": QUAD}),
    ],
)
def test_layouts_are_recognised(tmp_path, name, files):
    dataset = load_dataset(write(tmp_path / "mine", files))
    (sample,) = dataset.samples
    assert dataset.name == name and is_the_box(sample.instances[0]) and sample.pixels().shape == (60, 80, 3)
    assert dataset.unit == ("line" if name in ("CTW1500", "MSRA-TD500") else "word")


def test_crop_layouts_and_character_boxes(tmp_path):
    index = '<imagelist><image file="word/1/1.jpg" tag="GO"/></imagelist>'
    words = write(tmp_path / "WordTrialTest", {"word.xml": index, "word/1/1.jpg": None})
    assert load_dataset(words).samples[0].text == "GO"
    with pytest.raises(InputError, match="no train split"):
        load_dataset(words, "train")
    letters = write(tmp_path / "74k", {"English/Img/GoodImg/Bmp/Sample037/img037-00001.png": None})
    assert load_dataset(letters, "train").samples[0].text == "a"
    (sample,) = load_dataset(write(tmp_path / "svt", {"a/1.jpg": None, "test.xml": TAGSET})).samples
    assert sample.lexicon == ("GO", "STOP") and sample.instances[0].characters[:, 0, 0].tolist() == [10, 35]


@pytest.mark.parametrize(
    "line",
    [
        "10,20,70,20,70,40,10,word",
        "10,20,70,2O,70,40,10,40,a",
        "10,20,70,20,70,40,10",
        "words",
        "10;20;70;20;70;40;10;40;1.024;40",
        "1,024;20;70;20;70;40;10;40",
        QUAD.replace("70", "nan"),
        "1e99," * 7 + "1",
    ],
)
def test_a_malformed_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match=r"a\.txt, line 3"):
        read_label_files(write(tmp_path, {"a.txt": f"{QUAD},ok\n\n{line}\n"}))


def test_what_is_skipped_is_counted(tmp_path):
    files = {"a.png": None, "a.txt": f"{QUAD},###,\n,,,\n5,340,###", "b.png": None, "c.txt": QUAD}
    dataset = load_dataset(write(tmp_path, files))
    assert sorted(dataset.skipped.values()) == [1, 1, 1] and dataset.samples[0].instances[0].ignore


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_damaged_labels_give_a_result_or_a_clear_error(tmp_path, spelling):
    name, content, _ = SPELLINGS[spelling]
    rng, outcomes = np.random.default_rng(0), 0
    for _ in range(150):
        damaged = bytearray(content.encode())
        place = rng.integers(len(damaged))
        damaged[place : place + rng.integers(4)] = bytes(
            rng.choice(list(b'0,. \n-e"[]<#\x00\xff'), rng.integers(3)).tolist()
        )
        with contextlib.suppress(InputError):
            (instances,) = read_label_files(write(tmp_path, {name: bytes(damaged)})).values()
            assert all(np.isfinite(i.polygon).all() and i.polygon.shape[1] == 2 for i in instances)
            outcomes += 1
    assert 0 < outcomes < 150


def test_training_and_validation_parts_are_disjoint(scenes):
    train, validation = (
        {s.name for s in load_dataset(scenes, split).samples} for split in ("train", "validation")
    )
    assert validation and not train & validation and len(train | validation) == 14


def test_rendering_is_seeded():
    np.testing.assert_array_equal(render_scene(5)[0], render_scene(5)[0])
    assert (render_scene(5)[0] != render_scene(6)[0]).any()


@pytest.mark.parametrize(
    "arc", [Arc((200, 200), 30), Arc((200, 120), 36, 1.0, 1 / 70), Arc((200, 200), 30, -2, -1 / 90)]
)
def test_rendered_labels_hold_the_ink_exactly(arc):
    canvas = np.zeros((400, 400, 3), np.uint8)
    words = draw_text(canvas, "Jumping fox", arc, (255, 255, 255))
    ink = shapely.points(np.argwhere(canvas[..., 0] > 128)[:, ::-1] + 0.5)
    assert [word.text for word in words] == ["Jumping", "fox"]
    assert shapely.union_all(to_shapes([word.polygon for word in words])).contains(ink).all()
    boxes = to_shapes(np.concatenate([word.characters for word in words]))
    assert len(boxes) == 10 and shapely.union_all(boxes).distance(ink).max() < 2
    assert all(box.contains(ink).sum() > 0.25 * box.area for box in boxes)


@pytest.mark.parametrize(
    ("folder", "images", "instances"),
    [
        ("total-text", 149, 1347),
        ("icdar2015", 100, 1070),
        ("msra-td500", 100, 339),
        ("ctw1500", 500, 3068),
        ("icdar2003", 125, 533),
        ("svt1", 80, 209),
        ("icdar2003/CharTrialTest", 2730, 0),
    ],
)
def test_real_data_sets_load(real_data, folder, images, instances):
    dataset = load_dataset(real_data / folder, need_images=False)
    assert (len(dataset.samples), sum(len(s.instances) for s in dataset.samples)) == (images, instances)


def test_real_spellings_of_one_label_agree(real_data):
    read = {folder.name: read_label_files(folder) for folder in (real_data / "dialects").iterdir()}
    assert all(any(files.values()) for files in read.values())
    for first, second, key in [
        ("totaltext_txt_legacy", "totaltext_mat_polygt", "img659"),
        ("totaltext_txt_legacy", "totaltext_mat_polygt", "img664"),
        ("totaltext_txt_legacy", "totaltext_dbnet_csv", "img11"),
        ("ctw1500_old_32num", "ctw1500_v2_hashes", "1001"),
    ]:
        # The editions differ in their don't-care regions and in where a polygon starts.
        a, b = (
            [set(map(tuple, i.polygon)) for i in read[name][key] if not i.ignore] for name in (first, second)
        )
        assert a == b
