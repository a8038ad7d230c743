"""Spreadsheets: xlsx, xls and ods."""

from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dialin.errors import InvalidData
from dialin.wire.task import Reading
from dialin_models.reading.grid import read_grid
from dialin_models.reading.layout import find_layout
from dialin_models.reading.records import spell
from dialin_models.table import Table


def read_workbook(path: Path, reading: Reading) -> Table:
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        name, sheet = _sheet(book, reading.sheet)
        rows = [[spell(cell) for cell in row] for row in sheet.to_python()]
    except CalamineError as error:
        raise InvalidData(f"The workbook cannot be read: {error}.") from None
    layout = find_layout(rows[:300], reading.header)
    if len(book.sheet_names) > 1 and not reading.sheet:
        layout.notes.insert(0, f"Read {name!r}, the largest sheet. Pass --sheet for another.")
    return read_grid(rows[layout.start :], layout, reading)


def _sheet(book: CalamineWorkbook, wanted: str | None) -> tuple[str, Any]:
    if wanted is not None:
        names = {str(place): name for place, name in enumerate(book.sheet_names, 1)}
        names |= {name.casefold(): name for name in book.sheet_names}
        if (name := names.get(wanted.casefold())) is None:
            raise InvalidData(f"There is no sheet {wanted!r}. Pass --sheet with one of {book.sheet_names}.")
        return name, book.get_sheet_by_name(name, load_merged_cells=False)
    sheets = (
        (found.name, book.get_sheet_by_name(found.name, load_merged_cells=False))
        for found in book.sheets_metadata
        if found.typ == SheetTypeEnum.WorkSheet and found.visible == SheetVisibleEnum.Visible
    )
    if (largest := max(sheets, key=lambda named: named[1].height * named[1].width, default=None)) is None:
        raise InvalidData("The workbook has no visible sheet. Pass --sheet.")
    return largest
