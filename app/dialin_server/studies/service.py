"""The handles that every operation on studies needs, and the one way to write to a study."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dialin_server.store import presence, studies
from dialin_server.store.blobs import Blobs
from dialin_server.store.database import Connection, Database
from dialin_server.store.rows import StudyRow
from dialin_server.studies import lifecycle
from dialin_server.studies.cache import Cache
from dialin_server.studies.change import Change
from dialin_server.studies.last_upload import LastUpload


class Service:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self.database = database
        self.blobs = blobs
        self.cache = Cache()
        self.last_upload = LastUpload()
        self.idle_workers: set[str] = set()  # seen since the last pulse
        self.announce: Callable[[], None] = lambda: None  # wakes the asks that wait on this server

    @contextmanager
    def reading(self, name: str) -> Iterator[tuple[Connection, StudyRow]]:
        with self.database.read() as db:
            yield db, studies.get(db, name)

    @contextmanager
    def changing(self, name: str, *, synced: bool = True) -> Iterator[Change]:
        """Lock the study, and commit when the block ends. An error leaves nothing changed."""
        with self.database.write(synced=synced) as db:
            study = studies.get(db, name, lock=True)
            before = _prospects(study)
            change = Change(db, study, self.cache.load(db, study).spec)
            yield change
            commit(change)
        if _prospects(study) != before:
            self.announce()

    def sync(self) -> None:
        """Make the writes that were not synced durable. Any synced write does that."""
        if self.database.file:
            with self.database.write() as db:
                presence.beat(db)


def commit(change: Change) -> None:
    if change.touched:
        lifecycle.settle(change)
        studies.save(change.db, change.study)


def _prospects(study: StudyRow) -> tuple[object, ...]:
    """What a waiting ask depends on."""
    return study.state, study.reason is None, study.count("queued") > 0, study.count("void")
