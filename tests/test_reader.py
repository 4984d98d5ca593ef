import json
import string
from dataclasses import replace
from itertools import groupby, product

import cv2
import jax
import numpy as np
import pytest
from flax import nnx
from PIL import Image, ImageDraw, ImageFont

from lomt_jax import Detections, InputError, Reader
from lomt_jax.data.alphabet import DEFAULT_ALPHABET
from lomt_jax.data.datasets import load_dataset
from lomt_jax.data.lettering import bundled_fonts
from lomt_jax.data.synthetic import Arc, draw_text, paint
from lomt_jax.eval.recognition import evaluate_recognizer
from lomt_jax.geometry.outlines import (
    direction_of,
    from_quadrilateral,
    from_rungs,
    in_reading_order,
    stretch,
    to_rungs,
)
from lomt_jax.geometry.polygons import box_corners, paired_ious, rectangle, to_shapes
from lomt_jax.recognize import spelling
from lomt_jax.recognize.char_net import CLASSES, CharNet, class_of
from lomt_jax.recognize.char_problem import ClassifierError, Examples, fitness, letters_of
from lomt_jax.recognize.decoding import Reading, best_path, best_reading, spaces_in, word_probabilities
from lomt_jax.recognize.doubts import is_text, reconsidered
from lomt_jax.recognize.hog import hog
from lomt_jax.recognize.lexicon import Lexicon
from lomt_jax.recognize.looks import Look
from lomt_jax.recognize.reader import load_recognizer, read_characters
from lomt_jax.recognize.spelling import Speller, extended
from lomt_jax.recognize.tokens import Word, joined
from lomt_jax.train.segments import display


def crop_of(text):
    canvas = np.full((80, 700, 3), 235, np.uint8)
    (word,) = draw_text(canvas, text, Arc((350, 40), 44))
    (left, top), (right, bottom) = word.polygon.min(0).astype(int), word.polygon.max(0).astype(int)
    return canvas[top:bottom, left:right]


@pytest.mark.parametrize(("cells", "bins", "signed"), [((2, 1), 18, True), ((4, 4), 9, False)])
def test_hog_equals_a_plain_loop(cells, bins, signed):
    image = np.random.default_rng(0).integers(0, 256, (20, 20))
    padded, expected = np.pad(image, 1, "edge"), np.zeros((*cells, bins))
    for y, x in np.ndindex(20, 20):
        dx, dy = padded[y + 1, x + 2] - padded[y + 1, x], padded[y + 2, x + 1] - padded[y, x + 1]
        low, share = divmod(np.degrees(np.arctan2(dy, dx)) / ((360 if signed else 180) / bins) - 0.5, 1)
        cell = expected[y * cells[0] // 20, x * cells[1] // 20]
        cell[int(low) % bins] += np.hypot(dx, dy) * (1 - share)
        cell[int(low + 1) % bins] += np.hypot(dx, dy) * share
    expected /= np.linalg.norm(expected, axis=-1, keepdims=True)
    np.testing.assert_allclose(hog(image[None], cells, bins, signed)[0], expected.ravel(), atol=1e-4)


def test_the_43_classes():
    assert len(CLASSES) == 43 and class_of("c") == class_of("C") and class_of("a") != class_of("A")


def test_the_classifiers_fitness_and_its_gradient_equal_equations_1_to_5_and_19():
    rng, (cost, template) = np.random.default_rng(0), ClassifierError.of(CharNet(rngs=nnx.Rngs(0)))
    swarm = jax.tree.map(lambda leaf: rng.normal(0, 1, (3, *leaf.shape)), template)
    examples, (hidden, output) = (
        Examples(rng.random((50, 36)) / 3, rng.integers(43, size=50)),
        jax.tree.leaves(swarm),
    )

    def plain(scale):
        outputs = 1 / (1 + np.exp(-(1 / (1 + np.exp(-examples.inputs @ hidden)) @ (scale * output))))
        return ((outputs - np.eye(43)[examples.labels]) ** 2).sum(2).mean(1)

    np.testing.assert_allclose(fitness(jax.vmap(cost, (0, None))(swarm, examples)), 1 / (1 + plain(1)), 1e-5)
    slopes = jax.tree.leaves(jax.vmap(jax.grad(cost), (0, None))(swarm, examples))[1]
    np.testing.assert_allclose((slopes * output).sum((1, 2)), (plain(1.001) - plain(0.999)) / 0.002, 1e-3)


def test_word_probabilities_equal_a_sum_over_every_path():
    frames, totals = np.random.default_rng(0).dirichlet(np.ones(3), 5), {}
    for path in product(range(3), repeat=5):
        word = tuple(symbol for symbol, _ in groupby(path) if symbol)
        totals[word] = totals.get(word, 0) + frames[range(5), path].prod()
    words = list(product((1, 2), repeat=3))
    np.testing.assert_allclose(word_probabilities(frames, np.array(words)), [totals[word] for word in words])


def test_decoding_joins_the_cases_of_a_letter():
    frames = np.array([[0, 0.35, 0.25, 0.4], [0, 0.2, 0.7, 0.1], [1, 0, 0, 0], [0, 0.9, 0.1, 0]])
    assert best_path(frames, "Aab") == "aA"
    assert Lexicon(["ba", "Àa!", "b", "жук"], "Aab").best(frames).text == "Àa!"


@pytest.mark.parametrize(("chance", "read"), [(0.3, "a b"), (0.1, "ab")])
def test_a_space_that_no_one_frame_is_sure_of_is_read_from_its_whole_gap(chance, read):
    frames = np.array([[0, 1, 0, 0], *[[1 - chance, 0, 0, chance]] * 3, [0, 0, 1, 0]])
    assert best_path(frames, "ab ") == read
    assert len(spaces_in(frames, "ab ")) == read.count(" ")


def test_a_readings_score_is_the_sum_over_its_paths_in_either_case():
    frames = np.array([[0.2, 0.5, 0.1, 0.2], [0.7, 0.1, 0.1, 0.1]])
    assert best_reading(frames, "Aab") == ("A", pytest.approx(0.6 * 0.7 + 0.6 * 0.2 + 0.2 * 0.2))


def test_a_lexicon_keeps_punctuation_apart_and_scores_a_stranger_low(tmp_path):
    (tmp_path / "prices.txt").write_text("1.250\n12.50\n100,000\n7,OPEN\n")
    reader = Reader.load(crop="word", lexicon=tmp_path / "prices.txt")
    *listed, stranger = reader(list(map(crop_of, ["12.50", "1.250", "100,000", "OPEN", "OVEN"])))
    assert [found.texts[0] for found in listed] == ["12.50", "1.250", "100,000", "OPEN"]
    assert stranger.text_scores[0] < 0.2 < 0.8 < min(found.text_scores[0] for found in listed)


def test_signs_accents_and_spaces_are_read_and_another_script_scores_low():
    texts = ["-264.27", "$12.50", "€45.99", "25%", "Grüße", "mañana", "anna@example.com", "How are you"]
    canvas = np.full((80, 700, 3), 235, np.uint8)
    corners = np.concatenate([word.polygon for word in draw_text(canvas, texts[-1], Arc((350, 40), 44))])
    (left, top), (right, bottom) = corners.min(0).astype(int), corners.max(0).astype(int)
    *found, foreign = Reader.load(crop="word")(
        [*map(crop_of, texts[:-1]), canvas[top:bottom, left:right], crop_of("Библиотека")]
    )
    assert [each.texts[0] for each in found] == texts
    assert foreign.to_dict()["instances"][0]["text_score"] < 0.2 < min(each.text_scores[0] for each in found)


@pytest.mark.parametrize(
    "arc", [Arc((150, 70), 40, 0, 1 / 85), Arc((150, 110), 40, 0.7)], ids=["curved", "tilted"]
)
def test_an_unsure_crop_is_straightened_along_its_ribbon(arc):
    canvas = np.full((260, 300, 3), 235, np.uint8)
    (word,) = draw_text(canvas, "BIRTHDAY", arc)
    (left, top), (right, bottom) = word.polygon.min(0).astype(int), word.polygon.max(0).astype(int)
    assert Reader.load(crop="word")(canvas[top:bottom, left:right]).texts == ["BIRTHDAY"]


def test_a_large_lexicon_gives_the_word_that_a_full_search_finds():
    rng, alphabet = np.random.default_rng(0), "abcdefgh"
    codes = [rng.integers(1, 9, rng.integers(1, 9)) for _ in range(1500)]
    words = ["".join(alphabet[code - 1] for code in word) for word in codes]
    padded, lexicon = np.array([np.pad(word, (0, 8 - len(word))) for word in codes]), Lexicon(words, alphabet)
    for sharpness in np.repeat([0.02, 0.2, 2], 10):
        frames = rng.dirichlet([sharpness] * 9, rng.integers(3, 12))
        probabilities = word_probabilities(frames + 1e-7, padded)
        assert probabilities[5] == pytest.approx(word_probabilities(frames + 1e-7, codes[5][None])[0], abs=0)
        assert lexicon.best(2 * frames).text == words[probabilities.argmax()]
    assert Lexicon(["abcd"], alphabet).best(frames[:3]) == ("", 0)
    with pytest.raises(InputError, match="each word on a line"):
        Lexicon(["bad egg " * 50], alphabet)


@pytest.mark.parametrize(
    ("seen", "read"),
    [("foX", "fox"), ("HOUsE", "HOUSE"), ("HOuSe", "House"), ("McDonald", "McDonald"), ("TVs", "TVs")],
)
def test_letters_that_look_alike_in_both_cases_follow_the_others(seen, read):
    frames = np.eye(53)[[1 + string.ascii_letters.index(c) for c in seen]]
    assert best_path(frames, string.ascii_letters) == read


def test_a_photo_is_read_even_where_its_text_is_upside_down():
    canvas = np.full((480, 704, 3), 235, np.uint8)
    draw_text(canvas, "GARDEN", Arc((200, 70), 48, 0, 1 / 160))
    draw_text(canvas, "Market", Arc((200, 390), 48, np.pi, 1 / 160))
    draw_text(canvas, "Route 495", Arc((530, 240), 44))
    assert sorted(Reader.load()(canvas).texts) == ["495", "GARDEN", "Market", "Route"]


def page_of(rows, size=30, shape=(480, 704)):
    """As Pillow sets it, unlike the training data. A row is a text, or one for each column."""
    page = Image.new("RGB", shape[::-1], "white")
    font = ImageFont.truetype(next(path for path in bundled_fonts() if path.stem == "DejaVuSans"), size)
    for row, cells in enumerate(rows):
        for column, text in enumerate([cells] if isinstance(cells, str) else cells):
            ImageDraw.Draw(page).text((30 + 220 * column, 25 + 2 * size * row), text, "black", font)
    return np.array(page)


def test_signs_points_and_the_marks_of_an_address_stay_with_their_word():
    rows = ["-628", "523.68", "$97.45", "2,048.00", "tom@river.net", "www.garden.org", "old_notes.txt"]
    assert Reader.load()(page_of(rows)).texts == rows


def test_a_first_letters_height_tells_its_case():
    rows = [("some", "Some", "www.ocean.com"), ("once", "Once", "crane"), ("were", "Were", "Crane")]
    assert Reader.load()(page_of(rows, 28)).texts == [cell for row in rows for cell in row]


@pytest.mark.parametrize("turns", range(4))
def test_a_page_turned_any_way_reads_the_same(turns):
    rows = ["Then we go to a market", "Buy 6 eggs and 9 figs", "Walk back on the old road"]
    page = np.rot90(page_of(rows, shape=(704, 704)), turns)
    assert Reader.load()(page).texts == " ".join(rows).split()


def test_a_table_comes_row_by_row_with_its_lone_digits_in_level_outlines():
    rows = [
        ("Fruit", "Boxes", "Price"),
        ("grapes", "1", "4.20"),
        ("cream", "0", "11.55"),
        ("Melon", "7", "3"),
    ]
    found = Reader.load()(page_of(rows, 24))
    assert found.texts == [cell for row in rows for cell in row]
    assert min(direction_of(polygon)[0] for polygon in found.polygons) > np.cos(np.radians(4))


@pytest.mark.parametrize(("text", "size"), [("SALE", 260), ("4", 70)])
def test_a_word_that_fills_its_picture_is_read(text, size):
    page = page_of([text], size, (500, 900))
    rows, columns = np.nonzero(page[..., 0] < 255)
    assert Reader.load()(page[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]).texts == [text]


def test_a_crowd_of_large_words_is_not_taken_for_one_that_fills_the_picture(examples):
    words = "RIVERSIDE BAKERY OPEN DAILY Fresh Bread Welcome SINCE 1987"
    assert sorted(Reader.load()(examples / "sign.png").texts) == sorted(words.split())


def test_the_digits_of_seven_segment_displays_are_read():
    panels = [np.full((200, 500, 3), (190, 200, 180), np.uint8) for _ in range(4)]
    for seed, panel in enumerate(panels):
        paint(panel, display(np.random.default_rng(seed), "59680"), Arc((250, 100), 90), (20, 20, 20))
    assert [found.texts for found in Reader.load()(panels)] == [["59680"]] * 4


def test_a_space_parts_words_that_the_detector_joined_and_a_point_joins_parts():
    page = np.full((120, 704, 3), 255, np.uint8)
    first, second, price = (w.polygon for w in draw_text(page, "fresh bread 523.68", Arc((350, 60), 40)))
    both, price = rectangle(np.r_[first, second]), to_rungs(price)
    outlines = [
        from_quadrilateral(both),
        *(from_rungs(stretch(price, *ends)) for ends in ((0, 0.54), (0.62, 1))),
    ]
    (found,) = Reader.load().with_texts([Detections(np.array(outlines), np.ones(3), page)])
    assert found.texts == ["fresh", "bread", "523.68"]
    wanted = to_shapes([first, second, from_rungs(price)])
    assert paired_ious(to_shapes(found.polygons), wanted).min() > 0.65


def test_a_sign_that_the_detector_left_outside_comes_back_but_a_neighbour_does_not():
    page = np.full((120, 704, 3), 255, np.uint8)
    debt, room, number = draw_text(page, "-132.94 Room 12", Arc((350, 60), 40))
    digits = rectangle(debt.characters[1:].reshape(-1, 2)) + 3 * box_corners(-1, -1, 1, 1)
    outlines = np.array(list(map(from_quadrilateral, (digits, room.polygon, number.polygon))))
    assert Reader.load().with_texts([Detections(outlines, np.ones(3), page)])[0].texts == [
        "-132.94",
        "Room",
        "12",
    ]


def test_what_is_illegible_is_left_out_unless_asked_for_but_another_script_stays():
    page = np.full((120, 704, 3), 255, np.uint8)
    words = draw_text(page, "Garden Библиотека smudged", Arc((350, 60), 40))
    smudge = np.s_[:, int(words[2].polygon[:, 0].min()) :]
    page[smudge] = cv2.GaussianBlur(page[smudge], (0, 0), 9)
    found = Detections(np.array([from_quadrilateral(word.polygon) for word in words]), np.full(3, 0.8), page)
    (read,), (whole,) = (Reader.load(keep_illegible=keep).with_texts([found]) for keep in (False, True))
    assert (len(read), len(whole)) == (2, 3) and read.texts[0] == "Garden"
    assert whole.text_scores[1:].max() < 0.3
    np.testing.assert_array_equal(read.polygons, whole.polygons[:2])
    assert not len(Reader.load().with_texts([replace(found, image=np.zeros_like(page))])[0])


def test_an_unsure_word_stays_for_its_length_a_lexicon_or_the_detectors_score():
    address, word = (Look(None, Reading(text, 0.1)) for text in ("www.example.org/a/b", "cat"))
    assert is_text(0.8, address, address.reading) and not is_text(0.8, word, word.reading)
    assert is_text(0.8, word, Reading("cart", 0.6)) and is_text(0.95, word, word.reading)


def test_a_word_that_was_cut_is_healed_on_a_curve_too_and_two_words_stay_two():
    def read(text, curvature, cut):
        page = np.full((260, 704, 3), 255, np.uint8)
        words = draw_text(page, text, Arc((350, 90), 44, curvature))
        rungs = np.concatenate([to_rungs(in_reading_order(word.polygon)) for word in words])
        parts = [from_rungs(stretch(rungs, *ends)) for ends in ((0, cut), (cut, 1))]
        return Reader.load().with_texts([Detections(np.array(parts), np.ones(2), page)])[0].texts

    assert read("RESTAURANT", 0, 0.7) == read("RESTAURANT", 1 / 200, 0.39) == ["RESTAURANT"]
    assert read("SOME TIMES", 0, 0.48) == ["SOME", "TIMES"]


@pytest.mark.parametrize(
    ("others", "voted"),
    [
        ([("HOTEL", 0.9), ("hotel", 0.7)], ("HOTEL", 0.7)),
        ([("motel", 0.8), ("hotel", 0.4)], ("hotel", 0.3)),
        ([("a hotel", 0.9), ("motel", 0.9)], ("motel", 0.45)),
    ],
)
def test_the_looks_at_an_unsure_word_vote(others, voted):
    outline = from_quadrilateral(box_corners(0, 0, 90, 30))
    words = [Word(outline, 1, Look(None, Reading("hotel", score))) for score in (0.5, 0.8)]
    mending = reconsidered(words)
    assert len(next(mending)) == 2
    with pytest.raises(StopIteration) as end:
        mending.send([Look(None, Reading(*other)) for other in others])
    unsure, sure = end.value.value
    assert unsure.look.reading == pytest.approx(voted) and sure.look.reading == ("hotel", 0.8)


def frames_for(alphabet, *letters):
    """A frame for each of the letters' {symbol: chance}, with sure blanks between."""
    frames = np.zeros((2 * len(letters), 1 + len(alphabet)), np.float32)
    frames[1::2, 0] = 1
    for frame, chances in zip(frames[::2], letters):
        for symbol, chance in ({chances: 1} if isinstance(chances, str) else chances).items():
            frame[1 + alphabet.index(symbol)] = chance
    return frames


@pytest.mark.parametrize(
    ("letters", "read"),
    [
        (["(", "H", "I", {"C": 0.7, "G": 0.3}, "H", ")"], "(HIGH)"),
        (["H", "i", {"c": 0.95, "g": 0.05}, "h"], "Hich"),
        (["H", {"1": 0.6, "I": 0.4}, "G", "H"], "H1GH"),
        (["h", "i", {"c": 0.6, "g": 0.4}, ".", "h"], "hic.h"),
        (["c", "a", "f", {"é": 0.6, "e": 0.4}], "café"),
    ],
    ids=["unsure", "sure", "a code", "an address", "an accent"],
)
def test_spelling_mends_only_an_unsure_plain_word(letters, read):
    frames = frames_for(DEFAULT_ALPHABET, *letters)
    speller = Speller(extended("", ["High", "high,", "cafe"]), DEFAULT_ALPHABET)
    assert speller(best_reading(frames, DEFAULT_ALPHABET), frames).text == read


def test_the_spellers_search_finds_the_chances_of_the_full_sum(monkeypatch):
    monkeypatch.setattr(spelling, "BEAM", 100)
    words, rng = ["".join(word) for word in product("abc", repeat=3)][::2], np.random.default_rng(0)
    frames = (rng.dirichlet(np.ones(4), 7) + 0.01) / 1.04
    found = Speller(extended("", words), "abc")._likeliest(frames)
    codes = np.array([[1 + "abc".index(c) for c in word] for word in words])
    np.testing.assert_allclose([found[word] for word in words], word_probabilities(frames, codes), 1e-4)


def test_hopeless_prefixes_change_no_reading_and_hardly_a_score(monkeypatch):
    rng = np.random.default_rng(0)
    speller = Speller(extended("", ["".join(word) for word in product("abc", repeat=3)][::2]), "abc")
    strips = [rng.dirichlet(np.full(4, 0.2), 6) for _ in range(100)]
    seen = [best_reading(frames, "abc") for frames in strips]
    texts, scores = zip(*map(speller, seen, strips))
    monkeypatch.setattr(spelling, "HOPELESS", 0)
    all_texts, all_scores = zip(*map(speller, seen, strips))
    assert texts == all_texts != tuple(reading.text for reading in seen)
    np.testing.assert_allclose(scores, all_scores, atol=0.005)


def test_a_stream_of_several_batches_keeps_its_order_and_its_errors(monkeypatch, tmp_path):
    monkeypatch.setattr("lomt_jax.detect.detector.BATCH_IMAGES", 2)
    words, sources = ["Garden", "Window", None, "Market", "Letter"], []
    for word in words:
        draw_text(canvas := np.full((480, 704, 3), 235, np.uint8), word or "x", Arc((350, 240), 60))
        sources.append(canvas if word else tmp_path / "absent.png")
    results = Reader.load().stream(iter(sources), keep_going=True)
    assert [None if isinstance(found, InputError) else found.texts[0] for found in results] == words


def test_crops_of_words_and_characters():
    words = ["Go", "Coffee", "Telecommunications"]
    assert [found.texts[0] for found in Reader.load(crop="word")(list(map(crop_of, words)))] == words
    assert [found.texts[0] for found in Reader.load(crop="char")(list(map(crop_of, "Ae7")))] == list("Ae7")


def test_a_lexicon_file_decides_the_reading(lomt, tmp_path):
    Image.fromarray(crop_of("HOTEL")).save(tmp_path / "word.png")
    (tmp_path / "words.txt").write_bytes("\ufeffbus\r\n\r\n Hôtel \r\nrestaurant\r\nулица\r\n".encode())
    ran = lomt(
        "read",
        tmp_path / "word.png",
        "--crop",
        "word",
        "--lexicon",
        tmp_path / "words.txt",
        "--json",
    )
    assert json.loads(ran.out)["instances"][0]["text"] == "Hôtel" and "улица" in ran.err


def test_the_papers_reader_matches_a_lexicon_despite_a_missed_letter(monkeypatch):
    reader = Reader.load("paper", crop="word", lexicon=["hold", "hostel", "motels"])
    certain = np.eye(43)[[class_of(letter) for letter in "HOTEL"]]
    monkeypatch.setattr(reader.recognizer, "_probabilities", lambda crops: certain[: len(crops)])
    assert reader(crop_of("HOTEL")).texts == ["hostel"]
    assert replace(reader, lexicon=None)(crop_of("HOTEL")).texts == ["HOTEL"]


def test_the_papers_pipeline_runs_from_photo_to_text():
    canvas = np.full((300, 640, 3), 235, np.uint8)
    draw_text(canvas, "HOTEL", Arc((320, 150), 70))
    assert [text.upper() for text in Reader.load("tuned")(canvas).texts] == ["HOTEL"]
    assert Reader.load("paper", lexicon=["BRICK", "HOTEL", "SWAMP", "JUDGY", "FANCY"])(canvas).texts == [
        "HOTEL"
    ]


@pytest.mark.parametrize(("preset", "least"), [("paper", 0.25), ("tuned", 0.55)])
def test_the_classifiers_that_dghpso_trained_on_real_letters(real_data, preset, least):
    letters = letters_of([load_dataset(real_data / "icdar2003/CharTrialTest")])
    readings = read_characters(load_recognizer(preset), [letter.grey for letter in letters])
    assert (
        np.mean([class_of(r.text) == class_of(letter.text) for r, letter in zip(readings, letters)]) >= least
    )


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(("crop", "lexicon"), [("word", None), ("word", ["stop"]), ("char", None)])
def test_blank_and_tiny_crops_read_as_nothing(preset, crop, lexicon):
    crops = [
        np.full((30, 90), 200, np.uint8),
        np.zeros((1, 1), np.uint8),
        np.arange(200, dtype=np.uint8)[None],
    ]
    assert [found.texts for found in Reader.load(preset, crop=crop, lexicon=lexicon)(crops)] == [[""]] * 3


@pytest.mark.parametrize(
    ("words", "message"), [([], "no words"), ([" "], "no words"), (["улица", "?"], "alphabet")]
)
def test_a_useless_lexicon_is_refused(words, message):
    with pytest.raises(InputError, match=message):
        Reader.load(crop="word", lexicon=words)


def test_reading_accuracy_on_real_crops(real_data):
    characters, words = (
        evaluate_recognizer(load_recognizer(), load_dataset(real_data / folder)).accuracies()
        for folder in ("icdar2003/CharTrialTest", "svt1")
    )
    assert characters["character_accuracy"] >= 0.8
    assert words["word_accuracy"] >= 0.6 and words["word_accuracy_with_lexicon"] >= 0.85


def test_a_token_that_is_joined_from_many_parts_is_no_higher_than_they_are():
    def look(text):
        return Look(None, Reading(text, 1.0))

    parts = ["ab.", "cd.", "ef.", "gh.", "ij"]  # each 40 pixels long
    words = [
        Word(from_quadrilateral(box_corners(40 * k, 10, 40 * k + 40, 30)), 1.0, look(text))
        for k, text in enumerate(parts)
    ]
    mending, looks = joined(words, np.zeros((60, 220), np.uint8)), None
    with pytest.raises(StopIteration) as end:
        while True:
            ends = ((round(one[:, 0].min() / 40), round(one[:, 0].max() / 40)) for one in mending.send(looks))
            looks = [look("".join(parts[first:last])) for first, last in ends]
    (whole,) = end.value.value
    assert whole.look.reading.text == "".join(parts)
    np.testing.assert_allclose([whole.outline.min(0), whole.outline.max(0)], [[0, 10], [200, 30]], atol=1e-3)


@pytest.mark.parametrize(
    ("before", "after", "is_one"),
    [
        ("ma", "rket@shop.com", True),
        ("www.ma", "rket.org", True),
        ("old_no", "tes.txt", True),
        ("Fresh", "Bread", False),
    ],
)
def test_letters_that_touch_are_joined_only_inside_an_address(before, after, is_one):
    words = [
        Word(
            from_quadrilateral(box_corners(40 * k, 10, 40 * k + 40, 30)), 1.0, Look(None, Reading(text, 1.0))
        )
        for k, text in enumerate((before, after))
    ]
    mending = joined(words, np.random.default_rng(0).integers(0, 256, (60, 90), np.uint8))
    next(mending)
    with pytest.raises(StopIteration) as end:
        mending.send([Look(None, Reading(before + after, 0.9))])
    assert [w.look.reading.text for w in end.value.value] == ([before + after] if is_one else [before, after])
