"""Queries on trials. The frequent ones are built once: building a statement costs more than running it."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, Executable, bindparam, func, insert, select, text, update

from dialin.errors import NotFound
from dialin.wire.trial import Kind, TrialState
from dialin_server.store.rows import StudyRow, TrialRow
from dialin_server.store.sql import columns_of, values_of
from dialin_server.store.tables import studies, trials

COLUMNS = columns_of(trials, TrialRow)
_FIXED = ("study_id", "number", "kind", "params", "parent", "request_id")
_CHANGING = [column for column in COLUMNS if column.name not in _FIXED]

_IN_STUDY = trials.c.study_id == bindparam("study")
_ALL = select(*COLUMNS).where(_IN_STUDY)
_ONE = _ALL.where(trials.c.number == bindparam("trial"))
# The second bound admits the partial index. It must come last, or SQLite starts its scan there.
_CHANGED = _ALL.where(trials.c.revision > bindparam("since"), text("revision > 0")).order_by(
    trials.c.revision
)
_PAGE = _ALL.where(trials.c.number > bindparam("after")).order_by(trials.c.number).limit(bindparam("limit"))
_BEST = _ALL.where(trials.c.loss.is_not(None)).order_by(trials.c.loss, trials.c.number)
_BEST = _BEST.limit(bindparam("limit"))
_QUEUED = _ALL.where(text("state = 'queued'"), trials.c.kind.in_(bindparam("kinds", expanding=True)))
_QUEUED = _QUEUED.order_by(trials.c.number).limit(bindparam("limit"))
_ADD = insert(trials)
_SAVE = update(trials).where(_IN_STUDY, trials.c.number == bindparam("trial"))


def _rows(db: Connection, query: Executable, study: StudyRow, **values: object) -> list[TrialRow]:
    return [TrialRow(*row) for row in db.execute(query, {"study": study.id} | values).all()]


def get(db: Connection, study: StudyRow, number: int) -> TrialRow:
    for trial in _rows(db, _ONE, study, trial=number):
        return trial
    raise NotFound(f"The study {study.name!r} has no trial {number}.")


def changed(db: Connection, study: StudyRow, since: int) -> Iterator[list[TrialRow]]:
    """The trials changed after the revision `since`, in batches."""
    for rows in db.execute(_CHANGED, {"study": study.id, "since": since}).partitions(1000):
        yield [TrialRow(*row) for row in rows]


def page(
    db: Connection, study: StudyRow, after: int, limit: int, state: TrialState | None = None
) -> list[TrialRow]:
    query = _PAGE if state is None else _PAGE.where(trials.c.state == state)
    return _rows(db, query, study, after=after, limit=limit)


def numbered(db: Connection, study: StudyRow, numbers: Sequence[int]) -> list[TrialRow]:
    """The trials with these numbers, in the same order."""
    found: dict[int, TrialRow] = {}
    for start in range(0, len(numbers), 1000):
        query = _ALL.where(trials.c.number.in_(numbers[start : start + 1000]))
        found |= {trial.number: trial for trial in _rows(db, query, study)}
    return [found[number] for number in numbers if number in found]


def best(db: Connection, study: StudyRow, limit: int = 1) -> list[TrialRow]:
    return _rows(db, _BEST, study, limit=limit)


def queued(db: Connection, study: StudyRow, kinds: Sequence[Kind], limit: int) -> list[TrialRow]:
    return _rows(db, _QUEUED, study, kinds=kinds, limit=limit)


def running(db: Connection, study: StudyRow, expired_by: float | None = None) -> list[TrialRow]:
    expiry = trials.c.lease_expires_at
    return _rows(db, _ALL.where(expiry.is_not(None) if expired_by is None else expiry < expired_by), study)


def running_anywhere(db: Connection) -> list[tuple[str, TrialRow]]:
    """Each running trial, with its study's name."""
    query = select(studies.c.name, *COLUMNS).join_from(studies, trials)
    query = query.where(studies.c.state == "running", trials.c.lease_expires_at.is_not(None))
    return [(name, TrialRow(*row)) for name, *row in db.execute(query)]


def failed(db: Connection, study: StudyRow, limit: int | None = None) -> list[TrialRow]:
    """Latest first."""
    query = _ALL.where(trials.c.state == "failed", trials.c.kind != "imported")
    return _rows(db, query.order_by(trials.c.number.desc()).limit(limit), study)


def of_kind(db: Connection, study: StudyRow, kind: Kind, first: int) -> list[TrialRow]:
    query = _ALL.where(trials.c.number >= first, trials.c.kind == kind).order_by(trials.c.number)
    return _rows(db, query, study)


def with_fingerprint(db: Connection, study: StudyRow, fingerprint: str) -> TrialRow | None:
    return next(iter(_rows(db, _ALL.where(trials.c.fingerprint == fingerprint), study)), None)


def from_request(db: Connection, study: StudyRow, request_id: str) -> list[TrialRow]:
    # Asked for this order, SQLite would read the whole study by its primary key.
    return sorted(_rows(db, _ALL.where(trials.c.request_id == request_id), study), key=lambda row: row.number)


def finished_after(db: Connection, study: StudyRow, number: int) -> int:
    """How many search trials with a higher number have ended."""
    ended = trials.c.state.in_(("complete", "pruned", "failed"))
    query = select(func.count()).where(_IN_STUDY, trials.c.number > number, trials.c.kind == "search", ended)
    return db.execute(query, {"study": study.id}).scalar_one()


def add(db: Connection, *rows: TrialRow) -> None:
    db.execute(_ADD, [values_of(trial, COLUMNS) for trial in rows])


def save(db: Connection, trial: TrialRow) -> None:
    db.execute(_SAVE, values_of(trial, _CHANGING) | {"study": trial.study_id, "trial": trial.number})
