"""Queries that thin a large study down to what a page can show, and those behind the trial table."""

import json
from typing import Any

from sqlalchemy import ColumnElement, Connection, Text, cast, func, or_, select

from dialin_server.store.rows import StudyRow
from dialin_server.store.tables import trials

ORDERS: dict[str, ColumnElement[Any]] = {
    "number": trials.c.number,
    "state": trials.c.state,
    "value": trials.c.value,
    "seconds": trials.c.finished_at - trials.c.started_at,
}


def improvements(db: Connection, study: StudyRow) -> list[int]:
    """The numbers of the trials that were the best so far, in order."""
    # Going from best to worst, such a trial is earlier than all before it. The index has that order.
    earliest = func.min(trials.c.number).over(order_by=(trials.c.loss, trials.c.number), rows=(None, 0))
    ranked = select(trials.c.number, earliest.label("earliest"))
    found = ranked.where(trials.c.study_id == study.id, trials.c.loss.is_not(None)).subquery()
    return sorted(db.scalars(select(found.c.number).where(found.c.number == found.c.earliest)))


def contenders(db: Connection, study: StudyRow) -> list[tuple[int, float, dict[str, float]]]:
    """The number, value and metrics of each complete trial that meets the constraints."""
    query = select(trials.c.number, trials.c.value, trials.c.metrics)
    query = query.where(trials.c.study_id == study.id, trials.c.loss.is_not(None))
    return [(number, value, metrics) for number, value, metrics in db.execute(query)]


def _matching(study: StudyRow, state: str | None, text: str) -> list[ColumnElement[bool]]:
    conditions = [trials.c.study_id == study.id]
    if state:
        conditions.append(trials.c.state == state)
    if text:
        in_params = cast(trials.c.params, Text).icontains(json.dumps(text)[1:-1], autoescape=True)
        others = (column.icontains(text, autoescape=True) for column in (trials.c.error, trials.c.worker))
        conditions.append(or_(in_params, *others))
    return conditions


def table_page(
    db: Connection, study: StudyRow, state: str | None, text: str, order: str, descending: bool, rows: slice
) -> list[int]:
    """The numbers of some of the matching trials. `order` is a key of ORDERS, or `params.NAME`."""
    conditions = _matching(study, state, text)
    if order in ORDERS:
        key = ORDERS[order].desc() if descending else ORDERS[order].asc()
        keys = [key] if order == "number" else [key.nulls_last(), trials.c.number]
        query = select(trials.c.number).where(*conditions).order_by(*keys)
        return list(db.scalars(query.slice(rows.start, rows.stop)))
    name = order.removeprefix("params.")
    found = db.execute(select(trials.c.number, trials.c.params).where(*conditions))
    values = [(number, params[name]) for number, params in found if name in params]
    values.sort(key=lambda pair: _comparable(pair[1]), reverse=descending)
    return [number for number, _ in values[rows]]


def _comparable(value: object) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (float("inf"), str(value))
