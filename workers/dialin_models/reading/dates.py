"""Dates and times as people write them, as seconds since 1970. One without a zone is taken as UTC."""

import calendar
import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

_MONTH = r"(?P<month>[A-Za-z]{3,9})\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d{2})"
_CLOCK = (
    r"(?:[ T,]+(?P<hour>\d{1,2}):(?P<minute>\d{2})(?::(?P<second>\d{2}(?:\.\d+)?))?"
    r" ?(?P<half>[AaPp][Mm])?(?: ?(?:Z|UTC|GMT))?)?"
)
_FORMS = [
    re.compile(r"(?:[A-Za-z]{3,9}, )?" + form + _CLOCK)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})",
        r"(?P<year>(?:19|20)\d{2})[-/](?P<month>\d{2})",
        r"(?P<day>\d{1,2})\.(?P<month>\d{1,2})\.(?P<year>\d{4})",
        r"(?P<day>\d{2})\.(?P<month>\d{2})\.(?P<year>\d{2})",
        rf"(?P<first>\d{{1,2}})[-/](?P<other>\d{{1,2}})[-/]{_YEAR}",
        rf"{_DAY}[- ]{_MONTH}[-, ]+{_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_MONTH}[- ](?P<year>\d{{4}})",
    )
]
_ISO = re.compile(r"\d{4}-\d{2}-\d{2}")
_MONTHS = {
    name[:length].lower(): number
    for number, name in enumerate(calendar.month_name)
    for length in (3, 4, 9)
    if name
}


def read_one(cell: str, day_first: bool) -> float:
    """NaN if the cell is not a date."""
    try:
        if _ISO.match(cell) and not cell[-2:].isalpha():
            moment = datetime.fromisoformat(cell)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        pass
    found = next(filter(None, (form.fullmatch(cell) for form in _FORMS)), None)
    try:
        return math.nan if found is None else _seconds(found.groupdict(""), day_first)
    except ValueError:
        return math.nan


def _seconds(parts: dict[str, str], day_first: bool) -> float:
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["other"])[:: 1 if day_first else -1]
    year = int(parts["year"])
    if year < 100:
        year += 1900 if year >= 69 else 2000  # as POSIX does
    month = _MONTHS.get(parts["month"].lower()) or int(parts["month"])
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    moment = datetime(year, month, int(parts.get("day", 1)), hour, int(parts["minute"] or 0), tzinfo=UTC)
    return moment.timestamp() + float(parts["second"] or 0)


def read_all(cells: Sequence[str], day_first: bool) -> NDArray[np.float64]:
    return np.array([read_one(cell, day_first) for cell in cells], np.float64)


def looks_like_date(cell: str) -> bool:
    return len(cell) < 60 and not (math.isnan(read_one(cell, True)) and math.isnan(read_one(cell, False)))
