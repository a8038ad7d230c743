"""Reads a data file into a typed table. Stored files have no extension, so the content tells the format."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from dialin import limits
from dialin.errors import InvalidData, TooLarge
from dialin.wire.task import Reading
from dialin_models.reading.cells import typed_columns
from dialin_models.reading.layout import unique_names
from dialin_models.reading.records import table_from_records
from dialin_models.reading.roles import describe
from dialin_models.table import Column, Table

__all__ = ["describe", "read_table", "table_from_records"]

EXPANDED_BYTES = 2 * limits.UPLOAD_BYTES  # of an npz file or a workbook
_IMAGES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*", b"RIFF")
_PACKED = {b"\x1f\x8b": "gzip", b"BZh91AY": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}


def read_table(path: Path, reading: Reading | None = None) -> Table:
    """Raises InvalidData with the cause and, where one settles it, the flag."""
    reading = reading or Reading()
    try:
        with path.open("rb") as file:
            start = file.read(8)
    except OSError as error:
        raise InvalidData(f"{path} cannot be read: {error.strerror}.") from None
    if start.startswith(b"PAR1"):
        from dialin_models.reading.columnar import read_parquet

        return _table(read_parquet(path), reading)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _read_archive(path, reading)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        from dialin_models.reading.workbook import read_workbook

        return read_workbook(path, reading)
    if start.startswith(_IMAGES):
        from dialin_models.images.reading import read_image

        return read_image(path)
    for magic, packing in _PACKED.items():
        if start.startswith(magic):
            raise InvalidData(f"The file is compressed with {packing}. Unpack it first.")
    from dialin_models.reading.delimited import read_delimited

    return read_delimited(path, reading)


def _read_archive(path: Path, reading: Reading) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise InvalidData(f"The file is a damaged or incomplete zip, xlsx or npz: {error}.") from None
    names = {member.filename for member in members}
    is_workbook = bool(names & {"[Content_Types].xml", "content.xml"})
    if not is_workbook and not (names and all(name.endswith(".npy") for name in names)):
        from dialin_models.images.reading import read_folders

        return read_folders(path)
    if (size := sum(member.file_size for member in members)) > EXPANDED_BYTES:
        raise TooLarge(f"The file expands to {size:,} bytes, past the limit of {EXPANDED_BYTES:,}.")
    if is_workbook:
        from dialin_models.reading.workbook import read_workbook

        return read_workbook(path, reading)
    from dialin_models.reading.arrays import read_arrays

    columns, test_from, notes = read_arrays(path)
    return _table(columns, reading, test_from, notes)


def _table(
    raw: list[Column], reading: Reading, test_from: int | None = None, notes: Sequence[str] = ()
) -> Table:
    if not raw or not len(raw[0].values):
        raise InvalidData("The file has no rows of data.")
    typed, found = typed_columns(raw, reading)
    names = unique_names(column.name for column in typed)
    columns = {name: column.named(name) for name, column in zip(names, typed, strict=True)}
    return Table(columns, len(raw[0].values), tuple(notes), test_from, reading=found)
