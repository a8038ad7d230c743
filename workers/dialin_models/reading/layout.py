"""Finds the table in a grid of cells: titles above it, its header, and rows in it that are not data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dialin.errors import InvalidData
from dialin_models.reading import dates, numbers
from dialin_models.reading.cells import clean

Row = Sequence[str]

_TOP = 50  # a header lies within this many rows
_JUDGED = 40  # columns that decide whether a row is a header
_TOTALS = re.compile(
    r"(grand |sub)?(totals?|totale|sum|summe|gesamt|average|mean)( general| all)? ?(\(.*\))?:?", re.IGNORECASE
)


@dataclass(frozen=True)
class Layout:
    start: int
    """The first row of data."""
    width: int
    header: Row | None
    notes: list[str]


def filled(row: Row) -> list[str]:
    return [cell for cell in map(str.strip, row) if cell]


def quoted(row: Row) -> str:
    return repr(", ".join(filled(row))[:50])


def find_layout(top: Sequence[Row], header: bool | None) -> Layout:
    """`top` is the start of the grid, empty rows included."""
    places = [at for at, row in enumerate(top) if any(map(str.strip, row))]
    if not places:
        raise InvalidData("The file is empty.")
    lengths = Counter(len(top[at]) for at in places)
    width = max(lengths, key=lambda length: (lengths[length], length))
    grid = _Grid([top[at] for at in places[: 4 * _TOP]], width)

    first = grid.named_row() if header is not False else None
    if first is None:
        first = grid.after_titles()
        has_header = grid.could_name(first) if header is None else header
    elif header is None and grid.reads_as_data(first):
        raise InvalidData(
            f"The row {quoted(grid.rows[first])} could be a header, or data with a word in place of a number. "
            "Pass --header or --no-header."
        )
    else:
        has_header = True
    notes = []
    if first:
        notes.append(f"Passed over {first} line(s) above the table, starting with {quoted(grid.rows[0])}.")
    if not has_header:
        notes.append(
            "Found no header, so columns are named by position. Pass --header if the first row is one."
        )
        return Layout(places[first], width, None, notes)

    names, last = list(grid.rows[first]), first
    while last - first < 2 and grid.is_units(last + 1):
        last += 1
        notes.append(f"Passed over a line of units or remarks below the header: {quoted(grid.rows[last])}.")
    if len(names) == width - 1 and any(row[-1].strip() for row in grid.rows[last + 1 :] if len(row) == width):
        names.insert(0, "")  # R leaves the column of row names out of the header
    return Layout(places[last] + 1, max(width, len(names)), names, notes)


class _Grid:
    """The first rows that are not empty, and which of their cells are numbers or dates."""

    def __init__(self, rows: list[Row], width: int) -> None:
        self.rows, self.width = rows, width
        judged = sorted({*range(0, width, 1 + width // _JUDGED), width - 1})
        self.cells = [[clean(row[at]) if at < len(row) else "" for at in judged] for row in rows]
        self.body = self.cells[max(1, min(_TOP, len(rows) // 2)) :] or self.cells
        kinds = [[_kind(cell) for cell in row] for row in self.cells]
        self.typed = [
            at
            for at, column in enumerate(zip(*kinds[-len(self.body) :], strict=True))
            if column.count("value") > 4 * column.count("word")
        ]
        self.words = [sum(row[at] == "word" for at in self.typed) for row in kinds]
        self.values = [sum(row[at] == "value" for at in self.typed) for row in kinds]
        fills = sorted(len(filled(row)) for row in rows)
        self.usual_fill = fills[len(fills) // 2]

    def is_title(self, at: int) -> bool:
        row, fill = self.rows[at], len(filled(self.rows[at]))
        if len(row) < self.width - 1 or len(row) == 1 < self.width:
            return True
        caption = fill == 1 and not self.values[at]
        return (
            bool(row[0].strip()) and 2 * fill <= self.usual_fill and (caption or row[0].strip().endswith(":"))
        )

    def after_titles(self) -> int:
        return next((at for at in range(min(_TOP, len(self.rows))) if not self.is_title(at)), 0)

    def named_row(self) -> int | None:
        """The fullest row with words where the rows below have numbers, above the first row of data."""
        found = []
        for at in range(min(_TOP, len(self.rows))):
            if self.words[at] > self.values[at] and len(self.rows[at]) >= self.width - 1:
                found.append(at)
            elif (
                self.values[at]
                and not self.is_title(at)
                and len(filled(self.rows[at])) > min(2, self.width - 1)
            ):
                break
        return max(found, key=lambda at: len(set(filled(self.rows[at]))), default=None)

    def reads_as_data(self, at: int) -> bool:
        """Whether one word alone makes this row a header, and it has a sentence above a column of sentences."""
        if self.words[at] != 1:
            return False
        has_digit = any(re.search(r"[0-9]", self.cells[at][place]) for place in self.typed)
        return any(
            _is_sentence(cell)
            and (has_digit or cell.endswith((".", "!")))
            and 2 * sum(map(_is_sentence, below)) > len(below)
            for cell, *below in zip(self.cells[at], *self.body, strict=True)
        )

    def _recurs(self, at: int) -> bool:
        """Whether, in most columns of a few repeated words, this row's cell is one of them."""
        verdicts = []
        for place, cell in enumerate(self.cells[at]):
            below = [row[place] for row in self.cells[at + 1 :]]
            if place not in self.typed and cell and 0 < len(set(below)) <= len(below) / 3:
                verdicts.append(cell in below)
        return 2 * sum(verdicts) > len(verdicts)

    def could_name(self, at: int) -> bool:
        """Whether a row that mostly resembles the data is a header all the same."""
        names = filled(self.rows[at])
        if len(set(names)) < len(names):
            return False
        if len(self.rows) == at + 1:
            return self.values[at] == 0
        if self._recurs(at) and (self.values[at] or not self.words[at]):
            return False
        if self.values[at] == 0:
            # `NaN` or `n/a` above a column of numbers is a gap in the first row, and no name.
            only_gaps = not self.words[at] and any(self.cells[at][place] for place in self.typed)
            return not only_gaps and max(map(len, names)) < 200
        # Columns named 0, 1, 2 or 2019, 2020, 2021, or by wavelengths beside `label`.
        rising = _evenly_rising(self.rows[at]) and not any(map(_evenly_rising, self.rows[at + 1 : at + 9]))
        words = [self.cells[at][place] for place in self.typed if _kind(self.cells[at][place]) == "word"]
        return rising or any(not re.search(r"[0-9]", word) for word in words)

    def is_units(self, at: int) -> bool:
        if at + 1 >= len(self.rows) or self.values[at] or self._recurs(at):
            return False
        return self.words[at] >= min(2, len(self.typed)) > 0 or (
            self.words[at] > 0 and len(filled(self.rows[at])) < self.usual_fill
        )


def _kind(cell: str) -> str:
    if numbers.is_gap(cell):
        return "gap"
    has_digit = any(map(str.isdigit, cell[:20]))
    return "value" if has_digit and (numbers.looks_numeric(cell) or dates.looks_like_date(cell)) else "word"


def _is_sentence(cell: str) -> bool:
    return cell.count(" ") >= 3


def _evenly_rising(row: Row) -> bool:
    whole = [int(cell) for cell in filled(row) if cell.isdecimal() and len(cell) < 10]
    steps = {after - before for before, after in pairwise(whole)}
    return len(whole) >= max(3, len(row) - 2) and len(steps) == 1 and min(steps) > 0


def is_footer(row: Row, above: Sequence[Row]) -> bool:
    """Whether the last row is a total or a remark, given some of the rows above it."""
    cells = filled(row)
    place = next(at for at, cell in enumerate(row) if cell.strip())
    if not above or any(len(other) > place and other[place].strip() == cells[0] for other in above):
        return False
    if _TOTALS.fullmatch(cells[0]) and all(_kind(cell) != "word" for cell in cells[1:]):
        return len(cells) > 1 and (len(row) > 2 or cells[0].lower().rstrip(":") == "total")
    remark = len(cells) == 1 and place == 0 and _kind(cells[0]) == "word"
    return remark and (len(row) > 2 or cells[0].startswith(("#", "```")))


def unique_names(names: Iterable[str]) -> list[str]:
    """Each column's name: `column3` where there is none, and `price_2` for a second `price`."""
    found: dict[str, None] = {}
    for place, given in enumerate(names, 1):
        name = stem = " ".join(clean(given).split())[:900] or f"column{place}"
        copies = 1
        while name in found:
            copies += 1
            name = f"{stem}_{copies}"
        found[name] = None
    return list(found)
