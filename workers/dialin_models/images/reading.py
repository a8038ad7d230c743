"""Images as a column: from an array, one file, or a zip with a folder for each class."""

import io
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from dialin.errors import InvalidData, TooLarge
from dialin_models.images.pixels import MAX_SIDE, resized
from dialin_models.table import Column, Table

MAX_EXPANDED_BYTES = 4 * 2**30  # of an archive's files, and again of the pixels that are kept
MAX_PIXELS = 80_000_000  # of one image
MAX_FILE_BYTES = 256 * 2**20

# Pillow opens other formats too, some by running another program.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
SUFFIXES = {
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".ppm",
    ".pgm",
    ".avif",
}
TRAINING_FOLDERS = {"train", "training", "val", "valid", "validation"}
TEST_FOLDERS = {"test", "testing"}

Opener = Callable[[], IO[bytes]]


def image_column(name: str, array: NDArray[Any]) -> Column:
    """`array` is (rows, height, width), or has an axis of channels after the rows or at the end."""
    if array.dtype.kind not in "buif" or 0 in array.shape[1:]:
        raise InvalidData(
            f"{name}: images must be arrays of numbers, got {array.dtype} of shape {array.shape}."
        )
    if array.ndim == 3:
        array = array[..., None]
    elif array.shape[3] > 4 and array.shape[1] < array.shape[3] and array.shape[1] < array.shape[2]:
        array = array.transpose(0, 2, 3, 1)
    if array.dtype != np.uint8:
        with np.errstate(over="ignore"):
            array = array.astype(np.float32, copy=False)
        if (broken := np.flatnonzero(~np.isfinite(array).all(axis=(1, 2, 3)))).size:
            raise InvalidData(f"{name}: image {broken[0] + 1} has a pixel that is not a finite number.")
    size = min(array.shape[1], MAX_SIDE), min(array.shape[2], MAX_SIDE)
    note = "resized" if size != array.shape[1:3] else ""
    return Column(name, "image", np.ascontiguousarray(resized(array, *size)), note=note)


def read_folders(path: Path) -> Table:
    """A zip as the columns `image` and `label`, in the order of the files' paths. Folders `train` and `test` may
    stand above the classes."""
    with _files(path) as files:
        visible = sorted(name for name in files if not any(map(_is_hidden, name.parts)))
        names = [name for name in visible if name.suffix.lower() in SUFFIXES]
        if not names:
            raise InvalidData(
                "No images were found. Put each class's PNG or JPEG files in a folder named after the class."
            )
        places = dict(zip(names, _places(names), strict=True))
        names.sort(key=lambda name: places[name][0])
        columns = {"image": _decode({name: files[name] for name in names})}
    columns["label"] = Column.of_strings("label", (places[name][1] for name in names))
    others = [name for name in visible if name not in places]
    notes = (
        (f"Files that are not images were left out: {len(others)}, such as {others[0]}.",) if others else ()
    )
    training = sum(not is_test for is_test, _ in places.values())
    test_from = training if 0 < training < len(names) else None
    return Table(columns, len(names), notes, test_from, row_names=tuple(map(str, names)))


def read_image(path: Path) -> Table:
    """One image file as a table of one row, to predict for."""
    return Table({"image": _decode({PurePosixPath("file"): lambda: path.open("rb")})}, 1)


def _is_hidden(part: str) -> bool:
    return part.startswith(".") or part == "__MACOSX"


def _places(names: list[PurePosixPath]) -> list[tuple[bool, str | None]]:
    """For each file, whether it is a test row, and its class."""
    folders = [name.parts[:-1] for name in names]
    while len(tops := {folder[0] for folder in folders if folder}) == 1 and any(map(_has_subfolder, folders)):
        folders = [folder[1:] for folder in folders]  # the folder that was zipped
    is_split = {top.lower() for top in tops} <= TRAINING_FOLDERS | TEST_FOLDERS and any(
        map(_has_subfolder, folders)
    )
    depth = int(is_split)
    return [
        (is_split and len(folder) > 0 and folder[0].lower() in TEST_FOLDERS, next(iter(folder[depth:]), None))
        for folder in folders
    ]


def _has_subfolder(folder: tuple[str, ...]) -> bool:
    return len(folder) > 1


@contextmanager
def _files(path: Path) -> Iterator[dict[PurePosixPath, Opener]]:
    """Every file by its relative path. Nothing is unpacked to disk."""
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise InvalidData(f"The zip file cannot be read: {error}.") from None
    with archive:
        entries = archive.infolist()
        for entry in entries:
            name = PureWindowsPath(entry.filename)  # knows both separators, and drives
            if name.anchor or ".." in name.parts or stat.S_ISLNK(entry.external_attr >> 16):
                raise InvalidData(
                    f"The path {entry.filename!r} is a link or leads outside the zip. Remove it."
                )
            if entry.file_size > MAX_FILE_BYTES:
                raise TooLarge(
                    f"{entry.filename} expands past the limit of {MAX_FILE_BYTES >> 20} MiB a file."
                )
        _check_size("The zip file expands to", sum(entry.file_size for entry in entries))
        yield {
            PurePosixPath(entry.filename.replace("\\", "/")): partial(archive.open, entry)
            for entry in entries
            if not entry.is_dir()
        }


def _check_size(subject: str, size: int) -> None:
    if size > MAX_EXPANDED_BYTES:
        raise TooLarge(f"{subject} {size / 2**30:.1f} GiB, past the limit of {MAX_EXPANDED_BYTES >> 30} GiB.")


@contextmanager
def _image(name: PurePosixPath, opener: Opener) -> Iterator[Image.Image]:
    too_large = TooLarge(f"{name} has more than {MAX_PIXELS:,} pixels. Make it smaller.")
    try:
        with opener() as file, Image.open(io.BytesIO(file.read()), formats=FORMATS) as image:
            if image.height * image.width > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except (
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        reason = "it is empty or in no known format" if isinstance(error, UnidentifiedImageError) else error
        raise InvalidData(f"The image {name} cannot be read: {reason}. Remove or replace it.") from None


def _decode(files: Mapping[PurePosixPath, Opener]) -> Column:
    """All images at their median height and width, each at most MAX_SIDE."""
    sizes, is_grey = [], True
    for name, opener in files.items():
        with _image(name, opener) as image:
            sizes.append(image.size)
            is_grey &= Image.getmodebase(image.mode) == "L" and image.mode != "P"
    width, height = (min(int(side), MAX_SIDE) for side in np.median(sizes, axis=0))
    shape = (height, width, 1 if is_grey else 3)
    _check_size("The images' pixels take", len(files) * int(np.prod(shape)))
    pixels = np.empty((len(files), *shape), np.uint8)
    for row, (name, opener) in enumerate(files.items()):
        with _image(name, opener) as image:
            image.draft(None, (4 * MAX_SIDE, 4 * MAX_SIDE))  # a JPEG can be decoded small, and far faster
            plain = _plain(ImageOps.exif_transpose(image), "L" if is_grey else "RGB")
            pixels[row] = np.asarray(plain.resize((width, height), Image.Resampling.BILINEAR)).reshape(shape)
    if not is_grey and all((image == image[..., :1]).all() for image in pixels):
        pixels = pixels[..., :1].copy()
    return Column("image", "image", pixels, note="resized" if set(sizes) != {(width, height)} else "")


def _plain(image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
        image = Image.fromarray((np.asarray(image) // 257).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:  # on grey, both black and white drawings stay visible
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    return image.convert(mode)
