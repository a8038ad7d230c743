import io
import zipfile

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from dialin.errors import InvalidData, TooLarge
from dialin_models.images import encoder, reading
from dialin_models.images.augmentation import augment
from dialin_models.images.reading import image_column, read_folders, read_image
from dialin_models.networks import cnn
from dialin_models.networks.settings import Augmentation
from dialin_models.protocols import Training

RNG = np.random.default_rng(0)
PICTURE = RNG.integers(256, size=(12, 10, 3), dtype=np.uint8)


def encoded(pixels=PICTURE, kind="PNG", **options):
    buffer = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.fixture
def zipped(tmp_path):
    def write(files):
        with zipfile.ZipFile(tmp_path / "images.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return tmp_path / "images.zip"

    return write


def labels(table):
    return table.columns["label"].strings().tolist()


def test_a_zip_gives_the_same_table_with_or_without_its_outer_folder(zipped):
    files = {
        "dog/b.PNG": encoded(),
        "chat noir/é.bmp": encoded(PICTURE[::-1], "BMP"),
        "dog/more/c.png": encoded(),
        "dog/.DS_Store": b"",
        "dog/notes.txt": b"",
    }
    wrapped = {f"pets/{name}": content for name, content in files.items()} | {"__MACOSX/dog/._b.png": b"x"}
    for table in read_folders(zipped(files)), read_folders(zipped(wrapped)):
        assert labels(table) == ["chat noir", "dog", "dog"]
        np.testing.assert_array_equal(table.columns["image"].values, [PICTURE[::-1], PICTURE, PICTURE])
        assert "notes.txt" in table.notes[0]


@pytest.mark.parametrize(
    ("names", "classes", "test_from"),
    [
        (["d/test/a/1.png", "d/train/a/1.png", "d/val/b/1.png"], ["a", "b", "a"], 2),
        (["train/a/1.png", "train/b/1.png"], ["a", "b"], None),
        (["train/1.png", "plane/1.png"], ["plane", "train"], None),
        (["a\\1.png", "b\\1.png"], ["a", "b"], None),
        (["1.png", "2.png"], ["", ""], None),
        (["d/cover.png", "d/a/1.png", "d/b/1.png"], ["a", "b", ""], None),
    ],
)
def test_classes_and_test_rows_come_from_the_folders(zipped, names, classes, test_from):
    table = read_folders(zipped(dict.fromkeys(names, encoded())))
    assert (labels(table), table.test_from) == (classes, test_from)


def test_every_way_of_saving_one_picture_gives_the_same_pixels(zipped):
    grey = PICTURE[..., 0]
    upright = Image.Exif()
    upright[0x0112] = 6
    files = {
        "a/plain.png": encoded(grey),
        "a/rgb.tif": encoded(Image.fromarray(grey).convert("RGB"), "TIFF"),
        "a/alpha.png": encoded(Image.fromarray(grey).convert("RGBA")),
        "a/palette.gif": encoded(grey, "GIF"),
        "a/deep.png": encoded(grey.astype(np.uint16) * 257),
        "a/turned.png": encoded(np.rot90(grey), exif=upright),
        "a/misnamed.jpg": encoded(grey),
    }
    pixels = read_folders(zipped(files)).columns["image"].values
    np.testing.assert_array_equal(pixels, [grey[..., None]] * len(files))


def test_large_files_and_large_arrays_shrink_alike(zipped):
    large = RNG.integers(256, size=(200, 90, 3), dtype=np.uint8)
    column = read_folders(zipped({"a/1.png": encoded(large)})).columns["image"]
    assert (column.note, column.values.shape) == ("resized", (1, 64, 64, 3))
    np.testing.assert_array_equal(column.values, image_column("x", large[None]).values)


@pytest.mark.parametrize("name", ["../a/1.png", "a/../../1.png", "/a/1.png", "..\\a\\1.png", "C:\\a\\1.png"])
def test_a_path_that_escapes_is_refused(zipped, name):
    with pytest.raises(InvalidData, match="leads outside"):
        read_folders(zipped({"a/0.png": encoded(), name: encoded()}))


def test_a_link_is_refused(zipped):
    link = zipfile.ZipInfo("a/1.png")
    link.external_attr = 0o120777 << 16
    with pytest.raises(InvalidData, match="is a link"):
        read_folders(zipped({link: "../../outside.png"}))


def test_one_image_file_is_a_table_of_one_row(tmp_path):
    (tmp_path / "upload").write_bytes(encoded())
    np.testing.assert_array_equal(read_image(tmp_path / "upload").columns["image"].values, [PICTURE])


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MAX_EXPANDED_BYTES", "expands to"), ("MAX_FILE_BYTES", "expands past"), ("MAX_PIXELS", "pixels")],
)
def test_input_past_a_limit_is_refused(zipped, monkeypatch, limit, message):
    monkeypatch.setattr(reading, limit, 100)
    with pytest.raises(TooLarge, match=message):
        read_folders(zipped({"a/1.png": encoded()}))


@pytest.mark.parametrize("content", [b"", b"%!PS-Adobe-3.0 EPSF-3.0\n", encoded()[:-200]])
def test_a_broken_image_is_named(zipped, content):
    with pytest.raises(InvalidData, match=r"b/2\.png cannot be read"):
        read_folders(zipped({"a/1.png": encoded(), "b/2.png": content}))


def test_arrays_may_have_channels_first_and_must_be_finite():
    np.testing.assert_array_equal(image_column("x", PICTURE.transpose(2, 0, 1)[None]).values[0], PICTURE)
    assert image_column("x", np.ones((2, 5, 6), bool)).values.shape == (2, 5, 6, 1)
    with pytest.raises(InvalidData, match="image 2 has a pixel"):
        image_column("x", np.stack([np.ones((3, 3)), np.full((3, 3), np.nan)]))


def test_prediction_takes_another_range_size_or_number_of_channels():
    smooth = ndimage.gaussian_filter(RNG.uniform(0, 255, (20, 16, 16)), (0, 3, 3)).astype(np.uint8)
    fitted = encoder.restore(encoder.fit(image_column("x", smooth / 255), {}, None).state())
    expected = fitted.transform(image_column("x", smooth / 255))
    assert (expected.mean(), expected.std()) == pytest.approx((0, 1), abs=1e-4)
    for other in smooth, np.stack([smooth] * 3, axis=3), smooth.repeat(2, axis=1).repeat(2, axis=2):
        assert np.abs(fitted.transform(image_column("x", other)) - expected).mean() < 0.05


def altered(count=200, image=PICTURE, **changes):
    batch = np.tile(image.astype(np.float32).ravel(), (count, 1))
    batch.flags.writeable = False
    return augment(Augmentation(**changes), image.shape, batch, np.random.default_rng(1)).reshape(
        -1, *image.shape
    )


def variants(images):
    return {image.astype(np.uint8).tobytes() for image in images}


def test_images_are_flipped_only_on_request():
    assert variants(altered()) == variants([PICTURE])
    assert variants(altered(flip=True)) == variants([PICTURE, PICTURE[:, ::-1]])
    assert variants(altered(flip="vertical")) == variants([PICTURE, PICTURE[::-1]])
    assert len(variants(altered(flip="both"))) == 4


def test_shifts_are_those_of_scipy_by_whole_pixels():
    moves = [(y, x, 0) for y in (-1, 0, 1) for x in (-1, 0, 1)]
    assert variants(altered(shift=0.1)) == variants(
        ndimage.shift(PICTURE, to, order=0, mode="nearest") for to in moves
    )


def test_rotations_are_those_of_scipy():
    angles = 30 * np.random.default_rng(1).uniform(-1, 1, 5)
    for image, angle in zip(altered(5, rotation=30), angles, strict=True):
        expected = ndimage.rotate(PICTURE.astype(float), -angle, reshape=False, order=1, mode="nearest")
        np.testing.assert_allclose(image, expected, atol=0.01)


def test_zoom_crops_or_pads_within_its_bound():
    square = np.pad(np.ones((20, 20, 1)), ((10, 10), (10, 10), (0, 0)))
    sides = np.sqrt(altered(image=square, zoom=0.25).sum(axis=(1, 2, 3)))
    assert (sides.min(), sides.max()) == pytest.approx((16, 25), abs=0.5)


def test_brightness_moves_channels_together_and_colour_apart():
    brighter, tinted = (
        (altered(**{name: 5}) - PICTURE).mean(axis=(1, 2)) for name in ("brightness", "colour")
    )
    assert 4.5 < np.abs(brighter).max() <= 5 and 4.5 < np.abs(tinted).max() <= 5
    assert brighter.std(axis=1).max() < 1e-3 < tinted.std(axis=1).min()


def test_augmentation_teaches_a_network_what_the_training_rows_lack():
    y = np.arange(200) % 2
    images = RNG.normal(0, 0.1, (200, 8, 8, 1)).astype(np.float32)
    images[:, 2, 1, 0] += 2 * y  # the mark is always on the left
    data = Training(images.reshape(200, -1), y, 2, np.arange(0), (8, 8, 1))

    def accuracy_on_mirror_images(flip):
        model = cnn.fit(
            data, {"blocks": 1, "epochs": 10, "batch_size": 16, "learning_rate": 0.01, "flip": flip}, 0, None
        )
        return (model.predict(images[:, :, ::-1].reshape(200, -1)).argmax(axis=1) == y).mean()

    assert accuracy_on_mirror_images(False) < 0.8
    assert accuracy_on_mirror_images(True) == 1
