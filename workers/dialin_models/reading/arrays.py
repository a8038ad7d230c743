"""NumPy's npz: `x` and `y`, `x_train` to `y_test`, or one array for each column."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.errors import InvalidData
from dialin_models.table import Column

_PART = re.compile(r"(?:(train|val|valid|test)_(.+))|(?:(.+)_(train|val|valid|test))", re.IGNORECASE)


def read_arrays(path: Path) -> tuple[list[Column], int | None, list[str]]:
    """The columns with the target's last, where the file's own test rows begin, and notes."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name: archive[name] for name in archive.files}
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InvalidData(f"The npz file cannot be read: {error}. Save arrays of numbers or str.") from None
    arrays, test_from = _joined(arrays)
    arrays = {name: array for name, array in arrays.items() if array.ndim}
    if not arrays:
        raise InvalidData("The npz file holds no array with rows.")
    rows = len(max(arrays.values(), key=lambda array: array.size))
    if others := [name for name, array in arrays.items() if len(array) != rows]:
        if any(_is_target(name) for name in others):
            shapes = {name: array.shape for name, array in arrays.items()}
            raise InvalidData(f"The arrays must have the same number of rows, but their shapes are {shapes}.")
        arrays = {name: array for name, array in arrays.items() if name not in others}
    notes = [f"Passed over the array {name!r}, which does not have {rows} rows." for name in others]
    columns = [column for name in sorted(arrays, key=_is_target) for column in _columns(name, arrays[name])]
    return columns, test_from, notes


def _is_target(name: str) -> bool:
    return name.lower() in ("y", "target", "targets", "label", "labels")


def _joined(arrays: dict[str, NDArray[Any]]) -> tuple[dict[str, NDArray[Any]], int | None]:
    """`x_train` and `x_test` as one `x`."""
    parts: dict[str, dict[str, NDArray[Any]]] = {}
    for name, array in arrays.items():
        if array.ndim and (found := _PART.fullmatch(name)):
            parts.setdefault(found[2] or found[3], {})[(found[1] or found[4]).lower()] = array
    if not parts:
        return arrays, None
    lengths = [{part: len(array) for part, array in named.items()} for named in parts.values()]
    shapes = [{array.shape[1:] for array in named.values()} for named in parts.values()]
    if any(other != lengths[0] for other in lengths) or any(len(shape) > 1 for shape in shapes):
        described = {name: array.shape for name, array in arrays.items()}
        raise InvalidData(f"The training and test arrays do not fit together: {described}.")
    order = sorted(lengths[0], key=lambda part: part == "test")
    joined = {name: np.concatenate([named[part] for part in order]) for name, named in parts.items()}
    test_from = sum(lengths[0][part] for part in order[:-1]) if order[-1] == "test" else 0
    return joined, test_from or None


def _columns(name: str, array: NDArray[Any]) -> list[Column]:
    if array.dtype.names:
        return [column for field in array.dtype.names for column in _columns(field, array[field])]
    if array.ndim > 2:
        from dialin_models.images.reading import image_column

        return [image_column(name, array)]
    if array.ndim == 1 or array.shape[1] == 1:
        return [_column(name, array.reshape(-1))]
    if _is_target(name) and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        return [_column(name, array.argmax(axis=1))]  # one-hot labels
    return [_column(f"{name}{place}", cells) for place, cells in enumerate(array.T, 1)]


def _column(name: str, cells: NDArray[Any]) -> Column:
    if cells.dtype.kind in "fiu":
        return Column(name, "number", np.ascontiguousarray(cells, np.float64))
    if cells.dtype.kind == "M":
        return Column(name, "time", (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if cells.dtype.kind == "S":
        cells = np.strings.decode(cells, "utf-8", "replace")
    return Column.of_strings(name, map(str, cells.tolist()))
