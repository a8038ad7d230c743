"""Rows that are already values: JSON objects, or the cells of a sheet."""

from datetime import timedelta
from typing import Any

import numpy as np

from dialin.errors import InvalidData
from dialin_models.reading.cells import clean
from dialin_models.table import Column, Table, spell_number


def spell(cell: object) -> str:
    """The cell as text that reads back as the same value."""
    if isinstance(cell, timedelta):
        cell = cell.total_seconds() / 3600
    if not isinstance(cell, float):
        return str(cell)
    text = spell_number(cell)
    return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 could be thousands


def table_from_records(records: list[dict[str, Any]]) -> Table:
    """Strings stay strings here: the model that gets the table knows which of them are numbers or dates."""
    names = dict.fromkeys(name for record in records for name in record)
    if not names:
        raise InvalidData("There are no rows. Send a list of objects that map column names to values.")
    return Table(
        {name: _column(name, [record.get(name) for record in records]) for name in names}, len(records)
    )


def _column(name: str, cells: list[Any]) -> Column:
    if all(
        cell is None or (type(cell) is float or (type(cell) is int and abs(cell) < 10**15)) for cell in cells
    ):
        values = np.array(cells, np.float64)
        values[np.isinf(values)] = np.nan
        return Column(name, "number", values)
    if any(isinstance(cell, list | dict) for cell in cells):
        try:
            pixels = np.array(cells, np.float32)
        except (TypeError, ValueError, OverflowError):
            pixels = np.empty(0, np.float32)
        if pixels.ndim not in (3, 4):
            raise InvalidData(
                f"{name}: a cell must be a number, text, a boolean, null, or an image's pixels."
            )
        from dialin_models.images.reading import image_column

        return image_column(name, pixels)
    return Column.of_strings(name, [None if cell is None else clean(spell(cell)) for cell in cells])
