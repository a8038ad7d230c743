"""Finds what each column of text holds: numbers, dates or strings. What was decided goes in its note."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.wire.task import Reading
from dialin_models.reading import dates, numbers
from dialin_models.table import Column, Kind, label_key

STRING_GAPS = frozenset(("", "NA", "N/A", "n/a", "#N/A", "<NA>", "?", "NaN", "nan", "null", "NULL", "\\N"))
_PADDING = " \t\r\n\0\xa0\u200b\ufeff"
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_SYMBOL = re.compile(rf"{numbers.CURRENCY}|[%‰]|h:mm")
_MOST_WRITTEN = 10_000  # a column with more different values is not a category
_GLANCE = 60  # cells that are tried before all of a column is


def clean(cell: str) -> str:
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", _COLOUR_CODE.sub("", cell)).replace("\xa0", " ")
    return cell.strip(_PADDING)


def typed_columns(
    columns: Sequence[Column], reading: Reading, separator: str = ",", saw_points: bool = False
) -> tuple[list[Column], Reading]:
    """Type the string columns. Also gives the decimal mark and the order of dates that the file showed.

    `saw_points` says that columns which are already numbers were written with decimal points.
    """
    tidied = [_tidy(column) if column.kind == "string" else _finite(column) for column in columns]
    readings = {at: found for at, column in enumerate(tidied) if (found := _as_numbers(column))}
    shown = {found.marks()[0] for found in readings.values() if len(found.marks()) == 1}
    shown |= {"."} if saw_points else set()
    decimal = reading.decimal or (shown.pop() if len(shown) == 1 else None)
    orders = {
        at: times for at, column in enumerate(tidied) if at not in readings and (times := _as_dates(column))
    }
    shown_orders = {next(iter(found)) for found in orders.values() if len(found) == 1}
    day_first = (
        shown_orders.pop() if reading.day_first is None and len(shown_orders) == 1 else reading.day_first
    )

    typed = []
    for at, column in enumerate(tidied):
        if at in readings:
            typed.append(_number_column(column, readings[at], decimal, separator))
        elif at in orders:
            typed.append(_time_column(column, orders[at], day_first))
        else:
            typed.append(_merge_spellings(column) if column.kind == "string" else column)
    if decimal is None and readings and separator == ",":
        decimal = "."
    return typed, reading.model_copy(update={"decimal": decimal, "day_first": day_first})


def _finite(column: Column) -> Column:
    if column.kind != "number" or not (infinite := np.isinf(column.values)).any():
        return column
    note = f"{infinite.sum()} infinite values read as gaps"
    return replace(column, values=np.where(infinite, np.nan, column.values), note=note)


def _recoded(column: Column, names: Sequence[str | None]) -> Column:
    """The column with each level renamed; None makes it a gap."""
    renamed = Column.of_strings(column.name, [*names, None])
    return replace(column, values=renamed.values[column.values], levels=renamed.levels)


def _tidy(column: Column) -> Column:
    cleaned = [clean(level) for level in column.levels]
    words = set(cleaned) - STRING_GAPS
    # Among EU, AS and AF, NA is North America or Namibia.
    two_letter_codes = len(words) > 1 and all(len(w) == 2 and w.isalpha() and w.isupper() for w in words)
    gaps = STRING_GAPS - {"NA"} if two_letter_codes else STRING_GAPS
    return _recoded(column, [None if level in gaps else level for level in cleaned])


def _counts(column: Column) -> NDArray[np.intp]:
    return np.bincount(column.values + 1, minlength=len(column.levels) + 1)[1:]


def _merge_spellings(column: Column) -> Column:
    """`Male`, `male` and `male.` become whichever is commonest."""
    keys = [label_key(level) for level in column.levels]
    if len(set(keys)) == len(keys):
        return column
    commonest: dict[str, str] = {}
    for at in np.argsort(-_counts(column), kind="stable"):
        commonest.setdefault(keys[at], column.levels[at])
    names = [commonest[key] for key in keys]
    old, new = next(pair for pair in zip(column.levels, names, strict=True) if pair[0] != pair[1])
    note = f"spellings merged, such as {old[:30]!r} into {new[:30]!r}"
    return replace(_recoded(column, names), note=note)


def _odd(column: Column, values: NDArray[np.float64]) -> list[int]:
    """The levels that are neither read nor a gap."""
    return [int(at) for at in np.flatnonzero(~np.isfinite(values)) if not numbers.is_gap(column.levels[at])]


def _mostly_read(column: Column, values: NDArray[np.float64]) -> bool:
    """A few words among many different numbers are stray cells. Among few numbers they are categories."""
    odd, read = _odd(column, values), int(np.isfinite(values).sum())
    counts = _counts(column)
    stray = counts[odd].sum() <= 0.1 * counts.sum() or len(odd) <= 2
    lone_slip = counts[odd].sum() <= 1 and read > 2 and counts.sum() >= 20
    return read > 0 and (not odd or lone_slip or (read > 12 and stray))


def _glance(column: Column) -> list[str]:
    levels = column.levels[:: 1 + len(column.levels) // _GLANCE]
    return [level for level in levels if not numbers.is_gap(level)]


def _as_numbers(column: Column) -> numbers.Readings | None:
    glance = _glance(column)
    if (
        not glance
        or 2 * sum(map(numbers.looks_numeric, glance)) < len(glance)
        or numbers.is_code(column.levels)
    ):
        return None
    found = numbers.read_all(column.levels)
    # "36 months" and "60 months" serve as well as categories, and keep their spelling as labels.
    worded = any(not _SYMBOL.fullmatch(unit) for unit in found.units)
    if len(found.units) > 1 or (worded and len(column.levels) <= 12):
        return None
    return found if _mostly_read(column, found.by_mark[found.marks()[0]]) else None


def _as_dates(column: Column) -> dict[bool, NDArray[np.float64]]:
    """The levels as times, under each order of day and month that reads most of them."""
    glance = _glance(column)
    if not glance or 2 * sum(map(dates.looks_like_date, glance)) < len(glance):
        return {}
    ordered = any(level[:1].isdigit() and not level[:4].isdigit() for level in glance)
    first = dates.read_all(column.levels, True)
    found = {True: first, False: dates.read_all(column.levels, False) if ordered else first}
    most = max(np.isfinite(values).sum() for values in found.values())
    return {
        order: values
        for order, values in found.items()
        if np.isfinite(values).sum() == most and _mostly_read(column, values)
    }


def _example(column: Column, level: int) -> str:
    return f"{column.levels[level][:40]!r} in data row {np.argmax(column.values == level) + 1}"


def _converted(column: Column, kind: Kind, values: NDArray[Any], notes: list[str]) -> Column:
    unread = ""
    if odd := _odd(column, values):
        unread = _example(column, odd[0])
        what = "dates" if kind == "time" else "numbers"
        notes.append(f"{_counts(column)[odd].sum()} cells are not {what} and count as gaps, such as {unread}")
    cells = np.append(np.where(np.isfinite(values), values, np.nan), np.nan)[column.values]
    written = column if len(column.levels) <= _MOST_WRITTEN else None
    return Column(column.name, kind, cells, note="; ".join(notes), unread=unread, written=written)


def _first_difference(one: NDArray[np.float64], other: NDArray[np.float64]) -> int | None:
    differing = np.flatnonzero((one != other) & np.isfinite(one) & np.isfinite(other))
    return int(differing[0]) if len(differing) else None


def _number_column(column: Column, found: numbers.Readings, decimal: str | None, separator: str) -> Column:
    marks = found.marks()
    mark = decimal if decimal in marks else marks[0]
    level = _first_difference(*found.by_mark.values())
    # Files with decimal commas are not separated by commas, and are nearly always by semicolons.
    unsettled = decimal is None and len(marks) == 2 and separator != ","
    if unsettled and level is not None and (separator == ";" or "," in column.levels[level]):
        one, other = (values[level] for values in found.by_mark.values())
        doubt = f"{_example(column, level)} could be {one:g} or {other:g}. Pass --decimal . or --decimal ,"
        return replace(column, doubt=doubt)
    notes = [f"read without the unit {unit}" for unit in found.units]
    if mark == "," and found.differ():
        notes.append("decimal commas")
    elif level is not None and "," in column.levels[level]:
        notes.append("commas mark thousands")
    return _converted(column, "number", found.by_mark[mark], notes)


def _time_column(column: Column, found: dict[bool, NDArray[np.float64]], day_first: bool | None) -> Column:
    level = _first_difference(found[True], found[False]) if len(found) == 2 else None
    if level is not None and day_first is None:
        doubt = (
            f"{_example(column, level)} could be day first or month first. Pass --day-first or --month-first"
        )
        return replace(column, doubt=doubt)
    order = day_first if day_first in found else next(iter(found))
    notes = ["day first" if order else "month first"] if level is not None or len(found) == 1 else []
    return _converted(column, "time", found[bool(order)], notes)
