"""What DuckDB reads: Parquet, and large CSV files without surprises."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from dialin.errors import InvalidData
from dialin.wire.task import Reading
from dialin_models.reading.cells import STRING_GAPS
from dialin_models.reading.grid import assemble, is_plain
from dialin_models.reading.layout import Layout, Row, is_footer
from dialin_models.table import Column, Table

_NUMBERS = {
    "float",
    "double",
    "decimal",
    "tinyint",
    "smallint",
    "integer",
    "utinyint",
    "usmallint",
    "uinteger",
}
_LONG_NUMBERS = {"bigint", "ubigint", "hugeint"}
_CELLS_AT_ONCE = 20_000_000  # cells fetched from Parquet by one query


def connect() -> duckdb.DuckDBPyConnection:
    off = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config={**off, "temp_directory": ""})


def _column(name: str, cells: Any) -> Column:
    if cells.dtype.kind == "f":
        return Column(name, "number", np.ma.filled(cells, np.nan))
    return Column.of_strings(name, cells.tolist())


def read_large_csv(
    path: Path, separator: str, top: Sequence[Row], layout: Layout, reading: Reading
) -> Table | None:
    """None if the file needs the care of the row-by-row reader: a ragged row, a footer, a word among numbers."""
    top = [row for row in top if row]
    if any(len(row) != layout.width for row in top):
        return None
    kinds = ["VARCHAR" if is_plain(cells, reading) is None else "DOUBLE" for cells in zip(*top, strict=True)]
    query = """FROM read_csv(?, auto_detect = false, header = false, delim = ?, skip = ?, columns = ?,
               nullstr = ?, quote = '"', escape = '"', compression = 'none', hive_partitioning = false)"""
    columns = {f"c{at}": kind for at, kind in enumerate(kinds)}
    words = {row[at] for row in top for at, kind in enumerate(kinds) if kind == "VARCHAR"}
    gaps = sorted(STRING_GAPS - (words & {"NA"}))  # NA may be a category
    try:
        with connect() as database:
            arguments = [glob.escape(str(path)), separator, layout.start, columns, gaps]
            found = database.execute(query, arguments).fetchnumpy()
    except duckdb.Error:
        return None
    raw = [_column("", found.pop(name)) for name in columns]
    last = list(zip(*(column.take(slice(-100, None)).strings() for column in raw), strict=True))
    empty = np.logical_and.reduce([column.gaps() for column in raw])
    repeats_header = layout.header is not None and layout.header[0] in raw[0].levels
    spans_lines = any("\n" in level for column in raw for level in column.levels)
    if empty.any() or repeats_header or spans_lines or is_footer(last[-1], last[:-1]):
        return None
    return assemble(raw, layout, [], reading, separator)


def read_parquet(path: Path) -> list[Column]:
    try:
        with connect() as database:
            table = database.read_parquet(glob.escape(str(path)))
            rows = table.shape[0]
            step = max(1, _CELLS_AT_ONCE // max(rows, 1))
            places = range(len(table.columns))
            return [column for at in places[::step] for column in _fetch(table, places[at : at + step])]
    except duckdb.Error as error:
        reason = str(error).splitlines()[0].replace(str(path), "the file")
        raise InvalidData(f"The Parquet file cannot be read: {reason}") from None


def _fetch(table: duckdb.DuckDBPyRelation, places: range) -> list[Column]:
    names, kinds = table.columns, [kind.id for kind in table.types]
    found = table.project(", ".join(f"{_cast(at, kinds[at])} AS c{at}" for at in places)).fetchnumpy()
    columns = []
    for at in places:
        column = _column(names[at], found.pop(f"c{at}"))
        if _is_time(kinds[at]):
            column = Column(column.name, "time", column.values)
        elif kinds[at] in _LONG_NUMBERS and (np.abs(column.values) >= 1e15).any():  # ids, kept exact as text
            column = _column(names[at], table.project(f"#{at + 1}::VARCHAR AS c").fetchnumpy()["c"])
        columns.append(column)
    return columns


def _is_time(kind: str) -> bool:
    return kind == "date" or kind.startswith("timestamp")


def _cast(at: int, kind: str) -> str:
    cell = f"#{at + 1}"
    if kind in _NUMBERS or kind in _LONG_NUMBERS:
        return f"{cell}::DOUBLE"
    if _is_time(kind):
        return f"epoch_us({cell}) / 1e6"
    if kind == "interval":
        return f"epoch({cell})"
    if kind == "boolean":
        return f"CASE {cell} WHEN true THEN 'True' WHEN false THEN 'False' END"
    return f"{cell}::VARCHAR"
