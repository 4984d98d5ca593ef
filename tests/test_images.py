import io

import numpy as np
import pytest
from PIL import Image

from lomt_jax import InputError
from lomt_jax.data.images import load_image

GREY = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
RGB = np.dstack([GREY] * 3)


def saved(image, kind="png", **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


@pytest.mark.parametrize(
    "source",
    [
        GREY,
        GREY[..., None],
        RGB / 255,
        RGB.astype(int),
        RGB.astype(np.uint16) * 257,
        Image.fromarray(RGB),
        saved(Image.fromarray(RGB), "bmp"),
        saved(Image.fromarray(RGB), "webp", lossless=True),
        saved(Image.fromarray(RGB).convert("CMYK"), "tiff"),
        saved(Image.fromarray(GREY).convert("P")),
        saved(Image.fromarray(GREY).convert("LA")),
        saved(Image.fromarray(GREY.astype(np.uint16) * 257)),
        saved(Image.fromarray(GREY.astype(np.uint16) * 257), "tiff"),
        saved(Image.fromarray(GREY.astype(np.uint16) * 257), "ppm"),
    ],
    ids=lambda source: type(source).__name__,
)
def test_every_form_of_a_picture_gives_the_same_pixels(source):
    np.testing.assert_array_equal(load_image(source), RGB)


def test_a_photo_is_turned_upright_but_a_data_sets_image_is_not(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(path := tmp_path / "été à.png", exif=exif)
    np.testing.assert_array_equal(load_image(path), RGB)
    np.testing.assert_array_equal(load_image(path, upright=False), np.rot90(RGB))


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("kind", ["png", "tiff", "ppm"])
def test_fewer_bits_in_a_16_bit_file_fill_the_range(bits, kind):
    np.testing.assert_allclose(
        load_image(saved(Image.fromarray(GREY.astype(np.uint16) << bits - 8), kind)), RGB, atol=1
    )


@pytest.mark.parametrize(("logo", "inks"), [(230, [0]), (20, [255]), (200, [0, 255])])
def test_text_beside_a_large_logo_on_a_transparent_ground_stays_visible(logo, inks):
    image = np.zeros((100, 300, 4), np.uint8)
    image[5:95, 5:95] = logo, logo, logo, 255
    for row, ink in enumerate(inks):
        image[10 + 40 * row :][:20, 120:280:8] = ink, ink, ink, 255
    assert all(abs(int(load_image(image)[0, 0, 0]) - ink) > 100 for ink in inks)


@pytest.mark.parametrize("ink", [0, 255])
def test_text_on_a_transparent_ground_stays_visible(ink):
    image = np.full((10, 10, 4), ink, np.uint8)
    image[..., 3] = 255 * np.eye(10)
    assert load_image(image)[0, :2, 0].tolist() == [ink, 255 - ink]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an image"),
        (saved(Image.fromarray(RGB), "jpeg")[:-200], "truncated"),
        (saved(Image.new("1", (10_000, 9_000))), "limit"),
    ],
    ids=["empty", "truncated", "huge"],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.jpg.*{cause}"):
        load_image(tmp_path / "bad.jpg")


@pytest.mark.parametrize(
    "array", [np.zeros((3, 20, 30)), np.zeros((0, 5, 3), np.uint8), RGB * 1.0, np.zeros(5)]
)
def test_an_ambiguous_array_is_refused(array):
    with pytest.raises(InputError):
        load_image(array)
