"""CSV, TSV and their relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer

from dialin.errors import InvalidData
from dialin.wire.task import Reading
from dialin_models.reading.grid import read_grid
from dialin_models.reading.layout import Layout, Row, filled, find_layout
from dialin_models.reading.numbers import looks_numeric
from dialin_models.table import Table

SEPARATORS = ("\t", ";", "|", ",")  # a tie goes to the earlier, since cells often hold the later ones
LARGE_BYTES = 8 * 2**20  # from here on DuckDB repays its start-up time
_ONE_COLUMN = "\x1f"
_TOP_LINES = 300
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_LITERAL = {"quoting": csv.QUOTE_NONE}

csv.field_size_limit(2**24)


class _Source:
    """A text file that can be read again from its start."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path = path
        self.encoding = reading.encoding or _encoding(path)
        self.separator = ","
        with path.open(encoding=self.encoding) as file:
            start = file.read(2000)
        if len(_CONTROL.findall(start)) > 1 + len(start) / 50:
            raise _binary()
        if re.match(r"\ufeff?\s*(\[\s*[{\[]|\{\s*\"|<[?!a-zA-Z]+[\s>])", start):
            raise InvalidData("The file holds JSON, HTML or XML. Save it as CSV, Parquet or xlsx.")
        self.top = list(islice(self.lines(), _TOP_LINES))
        given = {"\\t": "\t", "tab": "\t"}.get(reading.separator or "", reading.separator)
        if given and (len(given) > 1 or given in '"\r\n'):
            raise InvalidData(f"--separator takes one character other than a quote, or `tab`; got {given!r}.")
        self.separator = given or _separator(self.top)

    def lines(self) -> Iterator[str]:
        with self.path.open(encoding=self.encoding) as file:
            yield file.readline().removeprefix("\ufeff")
            yield from file

    def rows(self, **quotes: Any) -> Any:
        return _parse(self.lines(), self.separator, **quotes)

    def rows_by_line(self) -> list[Row] | None:
        """One row for each line, if the quotes that would join lines or break the parse are stray ones.

        They are when each such line, split at every separator, is as wide as the others and ends like them.
        """
        [(width, _)] = Counter(len(self._line(line)[0]) for line in self.top if line.strip()).most_common(1)
        rows, stray_ends = [], []
        for row, is_stray in map(self._line, self.lines()):
            if is_stray and (width == 1 or len(row) != width):
                return None
            rows.append(row)
            stray_ends += filled(row)[-1:] * is_stray
        ends = Counter(end for row in rows for end in filled(row)[-1:])
        return rows if all(ends[end] > 1 or looks_numeric(end) for end in stray_ends) else None

    def _line(self, line: str) -> tuple[Row, bool]:
        try:
            return next(_parse([line], self.separator, strict=True), []), False
        except csv.Error:
            return next(_parse([line], self.separator, **_LITERAL)), True


def _binary() -> InvalidData:
    return InvalidData(
        "The file is binary, and not Parquet, xlsx, npz or a zip of images. If it is text, pass --encoding."
    )


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(2**18) + file.readline(2**18), b"")
        sample = next((block for block in blocks if not block.isascii()), b"")
    sample += b"\0" * (len(sample) % 2)  # the rest of a UTF-16 line end
    usual = ["utf_8", "utf_16", "cp1252"]
    found = charset_normalizer.from_bytes(
        sample, cp_isolation=usual, threshold=99, preemptive_behaviour=False
    )
    if (best := found.best()) is None:
        raise _binary()
    return best.encoding


def _parse(lines: Iterable[str], separator: str, **quotes: Any) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **quotes)


def _separator(top: list[str]) -> str:
    """The one that gives most rows the same number of cells."""
    lines = [line for line in top if line.strip()]
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return declared[1]

    def evenness(separator: str, **quotes: Any) -> tuple[float, int]:
        if not any(separator in line for line in lines):
            return 0, 1
        widths = Counter(map(len, _parse(lines, separator, **quotes)))
        width = max(widths, key=lambda width: (width > 1, widths[width], width))
        return (widths[width] / widths.total() if width > 1 else 0), width

    scores = {
        separator: max(evenness(separator), evenness(separator, **_LITERAL)) for separator in SEPARATORS
    }
    best = max(SEPARATORS, key=lambda separator: scores[separator][0])
    share, width = scores[best]
    if share < 0.5 or best == "\t":
        spaced, spaced_width = evenness(" ")
        if spaced >= max(share, 0.9) and (share < 0.5 or spaced_width > 2 * width):
            return " "
    return best if share >= 0.5 or (lines and best in lines[0]) else _ONE_COLUMN


def read_delimited(path: Path, reading: Reading) -> Table:
    try:
        return _read(_Source(path, reading), reading)
    except LookupError:
        raise InvalidData(
            f"There is no encoding named {reading.encoding!r}. Try --encoding cp1252."
        ) from None
    except UnicodeError as error:
        raise InvalidData(f"The file cannot be read as text ({error}). Pass its --encoding.") from None
    except csv.Error as error:
        raise InvalidData(f"The file cannot be read as a table: {error}.") from None


def _read(source: _Source, reading: Reading) -> Table:
    rows = source.rows(strict=True)
    try:
        table, records = _read_with(source, reading, rows, quick=True)
        if rows.line_num <= records:
            return table
    except csv.Error:
        table = None
    if by_line := source.rows_by_line():
        table, _ = _read_with(source, reading, iter(by_line))
        note = "Some quotes do not pair up, so they were read as part of the text."
    elif table is None:
        return _read_loosely(source, reading)
    else:
        note = f"Quoted cells hold line breaks, so {rows.line_num:,} lines make {table.rows:,} rows."
    return replace(table, notes=(*table.notes, note))


def _read_loosely(source: _Source, reading: Reading) -> Table:
    """Allows \\" inside quotes, and text after a closing quote, as long as no cell runs over a line's end."""
    escapes = {"escapechar": "\\"} if any('\\"' in line for line in source.lines()) else {}
    rows = source.rows(**escapes)
    for number, _ in enumerate(rows, 1):
        if rows.line_num > number:
            raise InvalidData(
                f'Line {number} opens a quote that does not close. Write a quote in a cell as "".'
            )
    return _read_with(source, reading, source.rows(**escapes))[0]


def _read_with(source: _Source, reading: Reading, rows: Any, quick: bool = False) -> tuple[Table, int]:
    """The table, and how many records were parsed."""
    top: list[Row] = list(islice(rows, _TOP_LINES))
    layout = find_layout(top, reading.header)
    if source.encoding == "cp1252" and not reading.encoding:
        layout.notes.append("Read as Windows-1252 text. If accents look wrong, pass --encoding.")
    if quick and _suits_duckdb(source, layout, rows.line_num == len(top)):
        from dialin_models.reading.columnar import read_large_csv

        if table := read_large_csv(source.path, source.separator, top[layout.start :], layout, reading):
            return table, len(top)
    records = len(top)

    def body() -> Iterator[Row]:
        nonlocal records
        yield from top[layout.start :]
        for row in rows:
            records += 1
            yield row

    return read_grid(body(), layout, reading, source.separator), records


def _suits_duckdb(source: _Source, layout: Layout, line_per_row: bool) -> bool:
    usual = source.encoding.replace("-", "_").lower() == "utf_8" and source.separator in SEPARATORS
    return usual and line_per_row and layout.width <= 1000 and source.path.stat().st_size >= LARGE_BYTES
