"""Finds a task's columns in a table, and gives another file's columns the types they had in training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from dialin.errors import InvalidData
from dialin.wire.task import Reading
from dialin_models.reading import dates, numbers
from dialin_models.reading.cells import STRING_GAPS
from dialin_models.table import Column, Table, label_key, name_key

_SPREADSHEET_1970 = 25_569  # spreadsheets count days from 1899-12-30
_TRUTH = {"true": 1.0, "false": 0.0}


def listed(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(name[:40] for name in names[:most]) + (
        f" and {len(names) - most} more" * (len(names) > most)
    )


def find_column(table: Table, wanted: str | int, flag: str) -> str:
    """The name of the column with this name, this position from 1, or `last`."""
    if isinstance(wanted, str):
        if wanted in table.columns:
            return wanted
        if len(alike := [name for name in table.columns if name_key(name) == name_key(wanted)]) == 1:
            return alike[0]
    place = {"last": str(len(table.columns))}.get(str(wanted), str(wanted))
    if place.isdecimal() and 1 <= int(place) <= len(table.columns):
        return table.names[int(place) - 1]
    close = get_close_matches(str(wanted), table.names, 1)
    hint = f" Did you mean {close[0]!r}?" if close and not place.isdecimal() else ""
    if len(table.columns) == 1:
        hint = " If it should have more, pass --separator."
    elif not table.headed:
        hint = " It seems to have no header: give a position or `last`, or pass --header."
    raise InvalidData(
        f"{flag}: there is no column {wanted!r}. The file has {len(table.columns)}: {listed(table.names)}.{hint}"
    )


def conform(
    table: Table, roles: Mapping[str, str], all_names: Sequence[str], target: str, reading: Reading
) -> Table:
    """The columns that `roles` names, under those names and of the kinds that their roles need.

    `all_names` and `reading` are those of the training file. A table without a header is matched by position.
    """
    found = table.columns
    if not table.headed and set(roles) <= set(first := table.first_row()):  # a header that passed for data
        table = table.take(slice(1, None))
        found = dict(zip(first, table.columns.values(), strict=True))
    elif not table.headed:
        layouts = [list(all_names), [name for name in all_names if name != target]]
        names = next((names for names in layouts if len(names) == len(found)), None)
        if names is None:
            raise InvalidData(
                f"The file has no header and {len(found)} columns, but the training file had {len(all_names)}, "
                "the target included. Give it the same columns, or pass --header if it has a header."
            )
        found = dict(zip(names, found.values(), strict=True))
    if any(name not in found for name in roles):
        alike = {name_key(name): column for name, column in found.items() if name not in all_names}
        images = [column for column in found.values() if column.kind == "image"]
        alike |= {name_key(name): images[0] for name in roles if roles[name] == "image" and len(images) == 1}
        found = {name: alike[name_key(name)] for name in roles if name_key(name) in alike} | found
    if missing := [name for name in roles if name not in found]:
        raise InvalidData(
            f"These columns are missing: {listed(missing)}. The data has: {listed(table.names)}."
        )
    reading = reading.model_copy(update=table.reading.model_dump(exclude_none=True))
    columns = {name: as_role(found[name], name, role, reading) for name, role in roles.items()}
    return replace(table, columns=columns)


def as_role(column: Column, name: str, role: str, reading: Reading) -> Column:
    if column.name != name:
        column = column.named(name)
    if (role == "image") != (column.kind == "image"):
        raise InvalidData(f"{name} must hold {'images' if role == 'image' else 'plain cells, not images'}.")
    if role in ("category", "text"):
        return column.as_strings()
    if role == "number" and (
        column.kind != "number" or (column.written and reading.decimal and not column.unread)
    ):
        return _parsed(column.as_strings(), role, reading)
    if role == "date" and column.kind == "number":
        known = column.values[~column.gaps()]
        if ((known < 3000) | (known > 80_000)).any():
            raise InvalidData(f"{name} must hold dates such as 2024-01-31, but holds plain numbers.")
        return replace(column, kind="time", values=(column.values - _SPREADSHEET_1970) * 86_400)
    return _parsed(column, role, reading) if role == "date" and column.kind == "string" else column


def _parsed(column: Column, role: str, reading: Reading) -> Column:
    if role == "date":
        usual, other = (dates.read_all(column.levels, first) for first in (True, False))
        settled, swap = reading.day_first is not None, reading.day_first is False
        flags = "--day-first or --month-first"
    else:
        usual, other = numbers.read_all(column.levels).by_mark.values()
        settled, swap = reading.decimal is not None or not column.doubt, reading.decimal == ","
        flags = "--decimal . or --decimal ,"
    if lead := int(np.isfinite(other).sum() - np.isfinite(usual).sum()):  # the column itself shows its way
        settled, swap = True, lead > 0
    usual, other = (other, usual) if swap else (usual, other)
    values = np.where(np.isfinite(usual), usual, other)
    for at in np.flatnonzero(values != other):
        cell = column.levels[at]
        where = f"{column.name}: {cell[:40]!r} in data row {np.argmax(column.values == at) + 1}"
        if role == "number" and cell.lower() in _TRUTH:
            values[at] = _TRUTH[cell.lower()]
        elif np.isnan(values[at]) and not numbers.is_gap(cell):
            raise InvalidData(f"{where} is not a {role}. Correct it or leave it empty.")
        elif np.isfinite(other[at]) and not settled:
            raise InvalidData(f"{where} can be read in two ways. Pass {flags}")
    values[np.isinf(values)] = np.nan
    return Column(
        column.name, "time" if role == "date" else "number", np.append(values, np.nan)[column.values]
    )


class Labels:
    """Finds labels among known ones, in any spelling: `yes` is `Yes`, and `7` is `007`."""

    def __init__(self, known: Sequence[str]) -> None:
        self.known = known
        self._exact = {label: at for at, label in enumerate(known)}
        self._loose: dict[object, int] | None = None

    def find(self, label: str) -> int:
        """Its position, that of "" for a gap, or -1."""
        if (at := self._exact.get(label)) is not None:
            return at
        if label in STRING_GAPS:
            return self._exact.get("", -1)
        if self._loose is None:
            self._loose = {_loose_key(known): at for known, at in reversed(self._exact.items())}
        return self._loose.get(_loose_key(label), -1)


def _loose_key(label: str) -> object:
    if len(label) < 16 and label.lstrip("-").replace(".", "", 1).isdecimal() and label.count("-") < 2:
        return float(label)
    return _TRUTH.get(key := label_key(label), key)
