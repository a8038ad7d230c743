"""The server's background round: it shows that the service is up, and applies what the clock has changed."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dialin.errors import DialinError, NotFound
from dialin_server.store import presence, schema, studies
from dialin_server.store.blobs import Blobs
from dialin_server.store.database import Database
from dialin_server.store.host import HostMark
from dialin_server.studies import leases
from dialin_server.studies.service import Service

log = logging.getLogger("dialin.server")


@contextmanager
def open_service(database_url: str, files_url: str) -> Iterator[Service]:
    """A service on a migrated database, looked after until the block ends."""
    database = Database(database_url)
    mark = HostMark(database.file) if database.file else None
    if mark:
        mark.claim()
    stopping = threading.Event()
    try:
        schema.prepare(database)
        service = Service(database, Blobs(files_url))
        _round_or_log(service, healthy=True)
        keeper = threading.Thread(target=_keep, args=(service, mark, stopping), name="upkeep", daemon=True)
        keeper.start()
        yield service
        stopping.set()
        keeper.join(timeout=5)
    finally:
        stopping.set()
        database.close()
        if mark:
            mark.drop()


def one_round(service: Service) -> None:
    service.last_upload.drop_if_old()
    seen, service.idle_workers = service.idle_workers, set()
    with service.database.write(synced=False) as db:
        presence.beat(db)
        if seen:
            presence.see_workers(db, seen)
    with service.database.read() as db:
        names = studies.overdue(db)
    for name in names:
        with suppress(NotFound), service.changing(name) as change:
            leases.catch_up(change)


def _keep(service: Service, mark: HostMark | None, stopping: threading.Event) -> None:
    healthy = True
    while not stopping.wait(presence.BEAT_SECONDS):
        if mark:
            mark.refresh()
        healthy = _round_or_log(service, healthy)


def _round_or_log(service: Service, healthy: bool) -> bool:
    """Whether the round went well. Only a change of health is logged."""
    try:
        one_round(service)
    except Exception as error:
        if healthy:
            log.error("upkeep failed: %s", error, exc_info=not isinstance(error, DialinError))
        return False
    if not healthy:
        log.info("upkeep works again")
    return True
