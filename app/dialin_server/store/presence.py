"""Queries on who is alive: the servers' pulse, and the workers seen lately."""

from collections.abc import Collection

from sqlalchemy import Connection, case, delete, select, update

from dialin_server.store import studies
from dialin_server.store.sql import Now, upsert
from dialin_server.store.tables import pulse, workers

BEAT_SECONDS = 0.5
OUTAGE_SECONDS = 2.0  # a longer silence means that no holder could reach the service
WORKER_SECONDS = 15.0

_RESUMED = case((Now() - pulse.c.beat_at > OUTAGE_SECONDS, Now()), else_=pulse.c.resumed_at)
_BEAT = update(pulse).values(beat_at=Now(), resumed_at=_RESUMED)


def beat(db: Connection) -> None:
    db.execute(_BEAT)


def resumed_at(db: Connection) -> float:
    """When the last outage ended: now, if no beat has followed it yet."""
    found: float = db.execute(select(_RESUMED)).scalar_one()
    return found


def see_workers(db: Connection, names: Collection[str]) -> None:
    now = studies.now(db)
    db.execute(delete(workers).where(workers.c.seen_at < now - 3600))
    upsert(db, workers, [{"name": name, "seen_at": now} for name in sorted(names)], "seen_at")


def recent_workers(db: Connection) -> list[str]:
    return list(db.scalars(select(workers.c.name).where(workers.c.seen_at > Now() - WORKER_SECONDS)))
