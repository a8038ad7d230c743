"""What users hand over as data, as one file to upload."""

import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dialin.errors import InvalidData, InvalidRequest


@contextmanager
def as_file(data: Any) -> Iterator[Path]:
    """A file as it is, a folder as a zip, and a DataFrame as Parquet. The same data gives the same bytes."""
    path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    if path is not None and path.is_file():
        if not os.access(path, os.R_OK):
            raise InvalidData(f"Cannot read {path}: permission denied.")
        yield path
        return
    if path is not None and not path.exists():
        raise InvalidData(f"There is no file {path}.")
    with tempfile.TemporaryDirectory(prefix="dialin-") as folder:
        file = Path(folder, "data")
        if path is None:
            _write_parquet(data, file)
        elif path.is_dir():
            _write_zip(path, file)
        else:
            file.write_bytes(path.read_bytes())  # a pipe, which can be read only once
        yield file


def _write_zip(folder: Path, target: Path) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        for file in sorted(folder.rglob("*")):
            inside = file.relative_to(folder)
            if any(part.startswith(".") for part in inside.parts):
                continue
            if file.is_symlink() and (file.is_dir() or not file.resolve().is_relative_to(folder.resolve())):
                raise InvalidData(
                    f"{file} is a link to a folder, or out of {folder}. Copy what it links to instead."
                )
            if file.is_file():
                archive.writestr(zipfile.ZipInfo(inside.as_posix()), file.read_bytes())


def _write_parquet(frame: Any, target: Path) -> None:
    import duckdb

    if not hasattr(frame, "columns"):
        raise InvalidData(f"Data must be a path or a DataFrame, got {type(frame).__name__}.")
    settings = {"autoinstall_known_extensions": False, "pandas_analyze_sample": 2**31}
    try:
        with duckdb.connect(config=settings) as db:  # type: ignore[arg-type]
            db.register("frame", frame).table("frame").write_parquet(str(target))
    except duckdb.Error as error:
        raise InvalidData(f"The DataFrame cannot be read: {error}") from None


def check_output(out: str | os.PathLike[str] | None, *inputs: object) -> None:
    """Refuse a bad output path before the work, not after it."""
    if out is None:
        return
    path = Path(out)
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise InvalidRequest(f"Cannot write {path}: it must be a file in a folder that exists.")
    if any(
        isinstance(file, str | os.PathLike) and Path(file).expanduser().resolve() == path.resolve()
        for file in inputs
    ):
        raise InvalidRequest(f"Writing {path} would replace an input. Choose another name for the output.")
