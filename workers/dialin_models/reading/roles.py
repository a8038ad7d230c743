"""What each column is good for: number, category, date, text, image, or nothing. Labels play no part."""

import re

import numpy as np

from dialin.wire.task import ColumnRole
from dialin_models.table import Column, Table

LEFT_OUT = "left out"
_ID_NAME = re.compile(r"(?:^|[^a-zA-Z])(?i:u?u?id|guid)$|[a-z](?:Id|ID)$|^(?i:id)[^a-zA-Z]")
_COUNTER_NAME = re.compile(
    r"(?:^|[^a-z])(?:index|idx|key|no|nr|num|number|rows?|rownames?|record|serial|case|obs)\.?$"
    r"|id$|^#$|^column1$|^unnamed|^__index",
    re.IGNORECASE,
)
_TIME_NAME = re.compile(r"^[tx]$|time|year|month|week|day|hour|period|step|age", re.IGNORECASE)
_DATE_NAME = re.compile(r"(?:^|[^a-zA-Z])(?i:date|datum|when|datetime)(?:$|[^a-z])|[a-z]Date|_(?:at|on)$")
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{2}")


def describe(table: Table) -> list[ColumnRole]:
    """Each column as understood, before a target is picked."""
    return [role_of(column, len(table.columns) <= 2) for column in table.columns.values()]


def role_of(column: Column, alone: bool = False) -> ColumnRole:
    """`alone` says that there is no other feature, so that 1, 2, 3, ... is meant as one."""
    gaps = int(column.gaps().sum())
    if column.kind == "image":
        role, note = "image", "×".join(map(str, column.values.shape[1:]))
    elif gaps == len(column.values):
        role, note = LEFT_OUT, "empty"
    elif gaps == 0 and len(column.values) > 1 and column.values.min() == column.values.max():
        role, note = LEFT_OUT, "constant"
    elif column.doubt:
        role, note = "unclear", column.doubt
    elif column.kind == "string":
        role, note = _string_role(column)
    elif column.kind == "time":
        role, note = "date", ""
    else:
        role, note = _number_role(column, alone)
    if role != LEFT_OUT:
        note = "; ".join(filter(None, (note, column.note, f"{gaps:,} gaps" * bool(gaps))))
    return ColumnRole(name=column.name, role=role, note=note)


def names_an_entity(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def _number_role(column: Column, alone: bool) -> tuple[str, str]:
    start = column.values[:200]
    if (
        _DATE_NAME.search(column.name)
        and 20_000 < np.nanmin(column.values) <= np.nanmax(column.values) < 60_000
    ):
        return "date", "a spreadsheet's day numbers"
    if alone or (np.floor(start) < start).any():
        return "number", ""
    known = column.values[~column.gaps()]
    entity, counter = names_an_entity(column.name), _COUNTER_NAME.search(column.name)
    could_count = len(known) >= 20 and known.min() >= 0 and known.max() <= 1.3 * len(known)
    if not (entity or counter or could_count) or (np.floor(known) < known).any():
        return "number", ""
    distinct = len(np.unique(known))
    if entity:
        return (LEFT_OUT, "an id") if distinct > 0.8 * len(known) else ("category", f"{distinct:,} values")
    if distinct == len(known) >= 5 and (counter or not _TIME_NAME.search(column.name)):
        return LEFT_OUT, "an id or row number"
    return "number", ""


def _string_role(column: Column) -> tuple[str, str]:
    used = np.flatnonzero(np.bincount(column.values + 1)[1:])
    rows = int((column.values >= 0).sum())
    glance = [column.levels[at] for at in used[:: 1 + len(used) // 200]]
    words = np.mean([len(level.split()) + len(_UNSPACED_SCRIPT.findall(level)) for level in glance])
    varied = len(used) > 0.5 * rows or (len(used) > 50 and words >= 6) or len(used) > 1000
    if words >= 3 and varied and len(used) >= 10:
        return "text", ""
    if len(used) > (0.8 if names_an_entity(column.name) else 0.95) * rows and rows >= max(
        10, len(column.values) / 2
    ):
        return LEFT_OUT, "an id or name: nearly every row has its own"
    return "category", f"{len(used):,} values"
