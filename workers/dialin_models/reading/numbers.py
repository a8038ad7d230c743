"""Numbers as people write them: decimal commas, thousands marks, units, accountants' minus signs."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Words that stand for a gap among numbers. Among categories most of them would be a category.
_NO_VALUE = (
    "",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "null",
    "none",
    "nil",
    "missing",
    "unknown",
    "<na>",
    "nat",
    "\\n",
)
_MARKS = ("?", ".", "-", "--", "–", "—", "inf", "-inf", "+inf", "infinity", "-infinity")
_SHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
GAPS = frozenset((*_NO_VALUE, *_MARKS, *_SHEET_ERRORS))
CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺]|(?:USD|EUR|GBP|CHF|JPY|INR) ?)"
_SIMPLE = re.compile(r"-?[0-9]{1,15}(?:([.,])(?:[0-9]{1,2}|[0-9]{4,}))?")  # most cells, for speed
_WRITTEN = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?(?P<currency>{CURRENCY})? ?(?P<inner>[-+(])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<power>[eE][-+]?[0-9]+)?(?P<after>[-)])?"
    r" ?(?P<unit>[%‰°$€£¥]?(?:[^\W\d_]{1,10}(?:/[^\W\d_]{1,4})?(?:(?<=m)[23])?)?)(?P<close>\))?"
)
_DIGITS = {
    ".": re.compile(
        r"(?:[0-9]*|[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*|(?:[,' ][0-9]{3})*)[,' ][0-9]{3})(?:\.[0-9]*)?"
    ),
    ",": re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}(?:[.' ][0-9]{3})+)(?:,[0-9]+)?"),
}
_WITHOUT_MARKS = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_TYPOGRAPHY = str.maketrans("−–’", "--'")
_CLOCK = re.compile(r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?")
_CODE = re.compile(r"^ *(?:0[0-9]+|[0-9]{16,}) *$", re.MULTILINE)
_NOT_PLAIN = re.compile(r"[^-+0-9.eE \n]")
_SURELY_POINT = re.compile(r"\.(?![0-9]{3}(?![0-9eE]))|(?<![0-9])0?\.|[0-9]{4}\.")


@dataclass(frozen=True)
class Readings:
    """Cells as numbers under either decimal mark, NaN where a cell is not one."""

    by_mark: dict[str, NDArray[np.float64]]
    units: frozenset[str]

    def marks(self) -> list[str]:
        """The decimal marks under which most cells are numbers."""
        read = {mark: int(np.isfinite(values).sum()) for mark, values in self.by_mark.items()}
        return [mark for mark in read if read[mark] == max(read.values())]

    def differ(self) -> bool:
        return not np.array_equal(self.by_mark["."], self.by_mark[","], equal_nan=True)


def is_gap(cell: str) -> bool:
    return cell.strip().lower() in GAPS


def is_code(cells: Sequence[str]) -> bool:
    """Whether these are digits that a number would not keep: 007, or an id of 16 digits."""
    joined = "\n".join(cells)
    return "." not in joined and "," not in joined and _CODE.search(joined) is not None


def plain(cells: Sequence[str]) -> NDArray[np.float64] | None:
    """The cells as numbers if each is a gap or written as a program writes it, and otherwise None."""
    if _NOT_PLAIN.search("".join(cells)) is None:
        try:
            return np.array(cells, np.float64)
        except ValueError:
            pass
    filled = [cell for cell in cells if not is_gap(cell)]
    if len(filled) == len(cells) or (numbers := plain(filled)) is None:
        return None
    values = np.full(len(cells), np.nan)
    values[[not is_gap(cell) for cell in cells]] = numbers
    return values


def could_be_thousands(cells: Sequence[str]) -> bool:
    """Whether every point in these plain numbers could be a thousands mark, as in 1.234."""
    joined = "\n".join(cell for cell in cells if cell != ".")
    return "." in joined and _SURELY_POINT.search(joined) is None


def read_one(cell: str) -> tuple[float, float, str]:
    """The cell under a decimal point, under a decimal comma, and its unit."""
    if simple := _SIMPLE.fullmatch(cell):
        value = float(cell.replace(",", "."))
        return math.nan if simple[1] == "," else value, math.nan if simple[1] == "." else value, ""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY)
    cell = cell.strip()
    if clock := _CLOCK.fullmatch(cell):
        hours = sum(float(part or 0) / 60**place for place, part in enumerate(clock.groups()))
        return hours, hours, "h:mm"
    found = _WRITTEN.fullmatch(cell) if len(cell) < 60 else None
    if found is None:
        return math.nan, math.nan, ""
    signs = "".join(found[part] or "" for part in ("open", "sign", "inner", "after", "close"))
    if signs not in ("", "+", "-", "()"):
        return math.nan, math.nan, ""
    sign, digits = ("-" if signs in ("-", "()") else ""), found["digits"]
    point, comma = (
        float(sign + digits.translate(_WITHOUT_MARKS[mark]) + (found["power"] or ""))
        if _DIGITS[mark].fullmatch(digits)
        else math.nan
        for mark in ".,"
    )
    return point, comma, (found["currency"] or "").strip() + found["unit"]


def read_all(cells: Sequence[str]) -> Readings:
    point, comma, units = zip(*map(read_one, cells), strict=True) if cells else ((), (), ())
    values = {".": np.array(point, np.float64), ",": np.array(comma, np.float64)}
    read = np.isfinite(values["."]) | np.isfinite(values[","])
    return Readings(values, frozenset(unit for unit, ok in zip(units, read, strict=True) if ok and unit))


def looks_numeric(cell: str) -> bool:
    point, comma, _ = read_one(cell)
    return not (math.isnan(point) and math.isnan(comma))
