"""Writes predictions as CSV."""

import re
from collections.abc import Mapping
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from dialin.tabular import as_text

_ROWS_AT_ONCE = 50_000


def _cell(text: str) -> str:
    text = as_text(text)
    return '"' + text.replace('"', '""') + '"' if not text or re.search(r'[",;\t\r\n]', text) else text


def _cells(values: NDArray[Any]) -> list[str]:
    cells = values.tolist()
    if values.dtype.kind in "fiu":  # pydantic's writer prints the shortest exact digits, several times faster
        return to_json(cells, inf_nan_mode="constants").decode()[1:-1].split(",")
    spelled = {label: _cell(str(label)) for label in set(cells)}
    return list(map(spelled.__getitem__, cells))


def write_csv(columns: Mapping[str, NDArray[Any]], out: TextIO) -> None:
    out.write(",".join(map(_cell, columns)) + "\n")
    for start in range(0, max(map(len, columns.values()), default=0), _ROWS_AT_ONCE):
        block = [_cells(np.asarray(values[start : start + _ROWS_AT_ONCE])) for values in columns.values()]
        out.write("\n".join(map(",".join, zip(*block, strict=True))) + "\n")
