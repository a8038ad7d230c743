"""A table in memory: typed columns of equal length, whatever file they came from."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dialin.wire.task import Reading

_TYPOGRAPHY = str.maketrans("‘’“”–—−", "''\"\"---")

Rows = NDArray[np.intp]
Kind = Literal["number", "time", "string", "image"]


@dataclass(frozen=True)
class Column:
    """
    number  values (rows,) float64, NaN for a gap
    time    values (rows,) float64, seconds since 1970, NaN for a gap
    string  values (rows,) int32, positions in `levels`, -1 for a gap
    image   values (rows, height, width, channels)
    """

    name: str
    kind: Kind
    values: NDArray[Any]
    levels: tuple[str, ...] = ()
    note: str = ""
    """How the cells were read, where that is more than plain."""
    doubt: str = ""
    """How the cells are ambiguous. They stay strings, and it is an error only if the column is used."""
    unread: str = ""
    """The first stray word among numbers or dates, and its row. Such cells became gaps."""
    written: "Column | None" = None
    """The strings that the numbers or times were read from, where those were not plain."""

    @classmethod
    def of_strings(cls, name: str, cells: Iterable[str | None]) -> "Column":
        """Levels come in order of first appearance."""
        codes: dict[str | None, int] = {None: -1}
        values = np.array([codes.setdefault(cell, len(codes) - 1) for cell in cells], np.int32)
        return cls(name, "string", values, tuple(level for level in codes if level is not None))

    def named(self, name: str) -> "Column":
        return replace(self, name=name)

    def as_strings(self) -> "Column":
        if self.kind == "string":
            return self
        if self.written:
            return self.written.named(self.name)
        return Column.of_strings(self.name, [cell or None for cell in self.strings()])

    def take(self, rows: Rows | slice) -> "Column":
        return replace(self, values=self.values[rows], written=self.written and self.written.take(rows))

    def gaps(self) -> NDArray[np.bool_]:
        if self.kind == "image":
            return np.zeros(len(self.values), bool)
        return self.values < 0 if self.kind == "string" else np.isnan(self.values)

    def strings(self) -> NDArray[np.object_]:
        """Each cell as text, with "" for a gap."""
        if self.kind == "string" and len(self.values) < len(self.levels):  # a few rows of a long column
            return np.array([self.levels[code] if code >= 0 else "" for code in self.values.tolist()], object)
        if self.kind == "string":
            return np.asarray(np.array([*self.levels, ""], object)[self.values])
        distinct, codes = np.unique(self.values, return_inverse=True)
        spell = spell_time if self.kind == "time" else spell_number
        spelled = np.array(["" if np.isnan(value) else spell(value) for value in distinct], object)
        return np.asarray(spelled[codes])


def spell_number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def spell_time(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).removesuffix("T00:00:00")


def label_key(label: str) -> str:
    """Equal for spellings of one label: `Male`, `male.`, ` MALE`. In codes such as `Aa`, case counts."""
    if not label.isascii():
        label = unicodedata.normalize("NFKC", label).translate(_TYPOGRAPHY)
    folded = " ".join(label.casefold().split()).removesuffix(".")
    return folded if len(folded) > 2 or folded in ("no", "ok") else label


def name_key(name: str) -> str:
    """Equal for spellings of one column's name: `SibSp`, `sib_sp`, `Sib Sp`."""
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    rows: int
    notes: tuple[str, ...] = ()
    """What reading passed over or decided: title lines, empty rows, a missing header."""
    test_from: int | None = None
    """Where the file's own test rows begin, if it sets some aside."""
    headed: bool = field(default=True, kw_only=True)
    """False if the file gave no names, so that its columns are known by position."""
    row_names: tuple[str, ...] = field(default=(), kw_only=True)
    """For images read from files, each row's file."""
    reading: Reading = field(default_factory=Reading, kw_only=True)
    """The decimal mark and the order of dates, as given or as the file showed them."""

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def first_row(self) -> list[str]:
        return [column.take(slice(1)).as_strings().strings()[0] for column in self.columns.values()]

    def take(self, rows: Rows | slice) -> "Table":
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=count, test_from=None, row_names=())
