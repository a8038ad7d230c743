"""Queries on studies."""

from dataclasses import asdict

from sqlalchemy import Connection, bindparam, delete, func, insert, or_, select, update

from dialin.errors import NotFound
from dialin_server.store.rows import Definition, StudyRow
from dialin_server.store.sql import Now, columns_of, values_of
from dialin_server.store.tables import studies, trials

_COLUMNS = columns_of(studies, StudyRow)
_CHANGING = [column for column in _COLUMNS if column.name not in ("id", "name", "created_at", "has_task")]
_FIRST_EXPIRY = (
    select(func.min(trials.c.lease_expires_at))
    .where(trials.c.study_id == studies.c.id, trials.c.lease_expires_at.is_not(None))
    .scalar_subquery()
)
_ALL = select(*_COLUMNS, Now(), _FIRST_EXPIRY)
_NAMED = _ALL.where(studies.c.name == bindparam("name"))
_LOCKED = _NAMED.with_for_update(of=studies, key_share=True)
_SAVE = update(studies).where(studies.c.id == bindparam("study"))
_OPEN_TASKS = _ALL.where(studies.c.state == "running", studies.c.has_task)


def get(db: Connection, name: str, *, lock: bool = False) -> StudyRow:
    """With `lock`, every other writer to this study waits until the transaction ends."""
    row = db.execute(_LOCKED if lock else _NAMED, {"name": name}).first()
    if row is None:
        raise NotFound(f"There is no study named {name!r}.")
    return StudyRow(*row)


def page(db: Connection, after: str, limit: int) -> list[StudyRow]:
    query = _ALL.where(studies.c.name > after).order_by(studies.c.name).limit(limit)
    return [StudyRow(*row) for row in db.execute(query)]


def newest(db: Connection, containing: str, offset: int, limit: int) -> list[StudyRow]:
    query = _ALL.where(studies.c.name.icontains(containing, autoescape=True))
    query = query.order_by(studies.c.created_at.desc()).offset(offset).limit(limit)
    return [StudyRow(*row) for row in db.execute(query)]


def open_tasks(db: Connection) -> list[StudyRow]:
    return [StudyRow(*row) for row in db.execute(_OPEN_TASKS)]


_LATE = or_(Now() > _FIRST_EXPIRY, (studies.c.deadline < Now()) & studies.c.reason.is_(None))
_OVERDUE = select(studies.c.name).where(studies.c.state == "running", _LATE)


def overdue(db: Connection) -> list[str]:
    """The studies in which a lease or the time budget has run out."""
    return list(db.scalars(_OVERDUE))


def tallies(db: Connection) -> list[tuple[str, dict[str, dict[str, int]]]]:
    """Each study's state and counts."""
    return [(state, counts) for state, counts in db.execute(select(studies.c.state, studies.c.counts))]


def definition(db: Connection, study: StudyRow) -> Definition:
    row = db.execute(select(*columns_of(studies, Definition)).where(studies.c.id == study.id)).first()
    if row is None:
        raise NotFound(f"The study {study.name!r} was deleted.")
    return Definition(*row)


def now(db: Connection) -> float:
    return db.execute(select(Now())).scalar_one()


def add(db: Connection, study: StudyRow, defined: Definition) -> None:
    db.execute(insert(studies), values_of(study, _COLUMNS) | asdict(defined))


def save(db: Connection, study: StudyRow) -> None:
    db.execute(_SAVE, values_of(study, _CHANGING) | {"study": study.id})


def save_spec(db: Connection, study: StudyRow, spec: dict[str, object]) -> None:
    db.execute(_SAVE, {"spec": spec, "study": study.id})


def remove(db: Connection, study: StudyRow) -> None:
    db.execute(delete(studies).where(studies.c.id == study.id))
