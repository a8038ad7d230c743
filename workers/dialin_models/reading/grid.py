"""Turns rows of text cells, from a delimited file or a sheet, into a table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dialin.errors import InvalidData
from dialin.wire.task import Reading
from dialin_models.reading import numbers
from dialin_models.reading.cells import typed_columns
from dialin_models.reading.layout import Layout, Row, filled, is_footer, quoted, unique_names
from dialin_models.table import Column, Table

_BLOCK_CELLS = 500_000  # held as Python strings at one time


def is_plain(cells: Sequence[str], reading: Reading) -> NDArray[np.float64] | None:
    """The cells as numbers, if they are that under any reading of the rest of the file."""
    values = numbers.plain(cells)
    if (
        values is None
        or np.isnan(values).all()
        or numbers.is_code(cells)
        or numbers.could_be_thousands(cells)
    ):
        return None
    return None if reading.decimal == "," and has_fractions(values) else values


def has_fractions(values: NDArray[np.float64]) -> bool:
    start = values[:5000]
    return bool((np.floor(start) < start).any())


class _Collected:
    """One column, block by block. It is held as numbers for as long as its cells are plainly numbers."""

    def __init__(self) -> None:
        self.numeric = False
        self.blocks: list[NDArray[np.generic]] = []
        self.codes: dict[str, int] = {}

    def add(self, cells: Sequence[str], reading: Reading) -> None:
        if self.numeric or not self.blocks:
            values = numbers.plain(cells) if self.numeric else is_plain(cells, reading)
            if values is not None:
                self.numeric = True
                self.blocks.append(values)
                return
            earlier, self.blocks, self.numeric = self.blocks, [], False
            for block in earlier:
                self._add_strings(Column("", "number", block).strings())
        self._add_strings(cells)

    def _add_strings(self, cells: Iterable[str]) -> None:
        codes = self.codes
        self.blocks.append(np.array([codes.setdefault(cell, len(codes)) for cell in cells], np.int32))

    def column(self) -> Column:
        values, self.blocks = np.concatenate(self.blocks), []
        return Column("", "number" if self.numeric else "string", values, tuple(self.codes))


def read_grid(rows: Iterable[Row], layout: Layout, reading: Reading, separator: str = ",") -> Table:
    """`rows` are those from `layout.start` on."""
    notes: list[str] = []
    data = _data_rows(rows, layout, notes)
    collected = [_Collected() for _ in range(layout.width)]
    while block := list(islice(data, max(1000, _BLOCK_CELLS // layout.width))):
        for column, cells in zip(collected, zip(*block, strict=True), strict=True):
            column.add(cells, reading)
    if not collected[0].blocks:
        raise InvalidData(f"The file has a header ({quoted(layout.header or ())}) but no rows of data.")
    return assemble([column.column() for column in collected], layout, notes, reading, separator)


def assemble(raw: list[Column], layout: Layout, notes: list[str], reading: Reading, separator: str) -> Table:
    """Type and name the columns, and leave out those with neither a name nor a value."""
    saw_points = any(column.kind == "number" and has_fractions(column.values) for column in raw)
    typed, found = typed_columns(raw, reading, separator, saw_points)
    given = [*(layout.header or ()), *[""] * layout.width]
    real = [at for at, column in enumerate(typed) if given[at].strip() or not column.gaps().all()]
    # Without a header, an empty column between others still holds a position.
    kept = real if layout.header or not real else range(real[0], real[-1] + 1)
    names = unique_names(given[at] for at in kept)
    columns = {name: typed[at].named(name) for name, at in zip(names, kept, strict=True)}
    if not columns:
        raise InvalidData("The file has no values.")
    all_notes = (*layout.notes, *notes)
    return Table(columns, len(raw[0].values), all_notes, headed=layout.header is not None, reading=found)


def _data_rows(rows: Iterable[Row], layout: Layout, notes: list[str]) -> Iterator[Row]:
    """The rows that hold data, each of the table's width. Adds a note for each kind of row that does not."""
    width, header = layout.width, layout.header
    odd: dict[str, list[int]] = {}
    recent: list[Row] = []  # held back, since the last rows may be a footer
    for number, row in enumerate(rows, layout.start + 1):
        if not (row and row[0].strip()) and not any(map(str.strip, row)):
            continue
        if row == header:
            odd.setdefault("Passed over {} repeat(s) of the header, the first in row {}.", []).append(number)
            continue
        if len(row) > width:
            if filled(row[width:]):
                raise InvalidData(
                    f"Row {number} has {len(row)} cells, but the table has {width} columns: {quoted(row)}. "
                    "Put quotes around a cell that holds the separator, or pass --separator."
                )
            row = row[:width]
        elif len(row) == 1 and (width > 2 or (width == 2 and row[0].startswith(("#", "```")))):
            odd.setdefault("Passed over {} line(s) without a separator, the first in row {}.", []).append(
                number
            )
            continue
        elif len(row) < width:
            if len(row) < len(header or ()) or not header:
                odd.setdefault(
                    "{} row(s) end early and were filled with gaps, the first in row {}.", []
                ).append(number)
            row = [*row, *[""] * (width - len(row))]
        recent.append(row)
        if len(recent) == 200:
            yield from recent[:100]
            del recent[:100]
    for _ in range(5):
        if recent and is_footer(recent[-1], recent[:-1]):
            notes.append(f"Passed over a total or remark below the table: {quoted(recent.pop())}.")
    yield from recent
    notes.extend(note.format(len(places), places[0]) for note, places in odd.items())
