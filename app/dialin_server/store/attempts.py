"""Queries on attempts, and on the reports and files that belong to them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from sqlalchemy import Connection, Executable, Table, bindparam, insert, select, update

from dialin.errors import Conflict
from dialin_server.store import trials as trial_queries
from dialin_server.store.rows import AttemptRow, FileRow, ReportRow, StudyRow, TrialRow
from dialin_server.store.sql import columns_of, upsert, values_of
from dialin_server.store.tables import attempts, files, reports, studies, trials

Row = TypeVar("Row")
Curve = list[tuple[int, int, float]]  # (fold, step, value)

_COLUMNS = columns_of(attempts, AttemptRow)
_CHANGING = [attempts.c[name] for name in ("ended_at", "ending", "reported", "fold", "step", "next_step")]
_OF_TRIAL = (attempts.c.study_id == bindparam("study"), attempts.c.number == bindparam("trial"))
_PAIRS = select(*trial_queries.COLUMNS, *_COLUMNS).join_from(attempts, trials)
_LEASED = _PAIRS.where(*_OF_TRIAL, attempts.c.lease == bindparam("lease"))
_NUMBERED = select(*_COLUMNS).where(*_OF_TRIAL, attempts.c.attempt == bindparam("index"))
_ADD = insert(attempts)
_SAVE = update(attempts).where(*_OF_TRIAL, attempts.c.attempt == bindparam("index"))
_CURVES = select(reports.c.number, reports.c.attempt, reports.c.fold, reports.c.step, reports.c.value).where(
    reports.c.study_id == bindparam("study"), reports.c.number.in_(bindparam("numbers", expanding=True))
)
_SPLIT = len(trial_queries.COLUMNS)


def leased(db: Connection, study: StudyRow, number: int, lease: str) -> tuple[TrialRow, AttemptRow]:
    row = db.execute(_LEASED, {"study": study.id, "trial": number, "lease": lease}).first()
    if row is None:
        trial_queries.get(db, study, number)
        raise Conflict(f"That lease is not one of trial {number}. Send the lease that came with the trial.")
    return TrialRow(*row[:_SPLIT]), AttemptRow(*row[_SPLIT:])


@cache
def _requested(count: int) -> Executable:
    """An expanding parameter would have the statement's text rewritten for each call."""
    return _PAIRS.where(attempts.c.request_id.in_([bindparam(f"id{at}") for at in range(count)]))


def from_requests(
    db: Connection, study: StudyRow, request_ids: Sequence[str]
) -> list[tuple[TrialRow, AttemptRow]]:
    # The study is matched here: in the query it tempts SQLite to read all of the study's attempts.
    values = {f"id{at}": request_id for at, request_id in enumerate(request_ids)}
    rows = db.execute(_requested(len(values)), values).all() if values else []
    pairs = [(TrialRow(*row[:_SPLIT]), AttemptRow(*row[_SPLIT:])) for row in rows]
    return sorted((pair for pair in pairs if pair[0].study_id == study.id), key=lambda pair: pair[0].number)


def task_of_request(db: Connection, request_id: str) -> str | None:
    """The name of the study with a task that has served this request."""
    query = select(studies.c.name).where(studies.c.id == attempts.c.study_id, studies.c.has_task)
    name: str | None = db.scalar(query.where(attempts.c.request_id == request_id).limit(1))
    return name


def latest(db: Connection, trial: TrialRow) -> AttemptRow:
    key = {"study": trial.study_id, "trial": trial.number, "index": trial.attempts}
    return AttemptRow(*db.execute(_NUMBERED, key).one())


def add(db: Connection, *rows: AttemptRow) -> None:
    db.execute(_ADD, [values_of(attempt, _COLUMNS) for attempt in rows])


def save(db: Connection, attempt: AttemptRow) -> None:
    key = {"study": attempt.study_id, "trial": attempt.number, "index": attempt.attempt}
    db.execute(_SAVE, values_of(attempt, _CHANGING) | key)


def add_reports(db: Connection, rows: Sequence[ReportRow]) -> None:
    """A report for a fold and step that has one already is passed over."""
    upsert(db, reports, [values_of(report, reports.c) for report in rows])


def add_file(db: Connection, file: FileRow) -> None:
    upsert(db, files, [values_of(file, files.c)], "digest", "size")


def curves(db: Connection, study: StudyRow, rows: Sequence[TrialRow]) -> dict[int, Curve]:
    """The finite reports that count, of each of these trials that has any."""
    counted = {trial.number: trial.attempt for trial in rows if trial.last_step is not None}
    found: dict[int, Curve] = defaultdict(list)
    stored = db.execute(_CURVES, {"study": study.id, "numbers": list(counted)}) if counted else ()
    for number, attempt, fold, step, value in stored:
        if attempt == counted[number] and value is not None and abs(value) != float("inf"):
            found[number].append((fold, step, value))
    for curve in found.values():
        curve.sort()
    return found


def _between(
    db: Connection, table: Table, row: type[Row], study: StudyRow, first: int, last: int
) -> list[Row]:
    query = select(*columns_of(table, row)).order_by(*table.primary_key)
    query = query.where(table.c.study_id == study.id, table.c.number.between(first, last))
    return [row(*values) for values in db.execute(query)]


def attempts_of(db: Connection, study: StudyRow, first: int, last: int) -> list[AttemptRow]:
    """Those of the trials numbered `first` to `last`; likewise `reports_of` and `files_of`."""
    return _between(db, attempts, AttemptRow, study, first, last)


def reports_of(db: Connection, study: StudyRow, first: int, last: int) -> list[ReportRow]:
    return _between(db, reports, ReportRow, study, first, last)


def files_of(db: Connection, study: StudyRow, first: int, last: int) -> list[FileRow]:
    return _between(db, files, FileRow, study, first, last)
