"""What a server remembers of a study between calls. All of it can be rebuilt from the database."""

import threading
from collections import OrderedDict
from collections.abc import Iterator

from dialin.wire.study import StudySpec
from dialin.wire.task import Plan
from dialin_server.search.engine import Search
from dialin_server.search.records import Record
from dialin_server.store import attempts, studies, trials
from dialin_server.store.database import Connection
from dialin_server.store.rows import Definition, StudyRow
from dialin_server.studies import scoring

MOST_STUDIES = 256
MOST_TRIALS = 150_000


def new_search(spec: StudySpec, defined: Definition) -> Search:
    earlier = [
        [Record(r["number"], r["params"], "complete", tuple(r["losses"])) for r in rows]
        for rows in defined.earlier
    ]
    return Search(spec, earlier)


class Loaded:
    """One version of a study's definition, and its history in the form that the search keeps."""

    def __init__(self, defined: Definition, version: int) -> None:
        self.definition = defined
        self.version = version
        self.spec = StudySpec.model_validate(defined.spec)
        self.plan = Plan.model_validate(defined.plan) if defined.plan else None
        self.lock = threading.Lock()  # for `search`; never taken inside a write transaction
        self.size = 0
        self._search: Search | None = None
        self._revision = -1

    def search(self, db: Connection, study: StudyRow) -> Search:
        """The search, told of every change up to `study`'s revision. Only the changes are read."""
        if self._search is None:
            search = new_search(self.spec, self.definition)
            search.fill(list(self._changes(db, study)))
            self._search = search
        elif self._revision < study.revision:
            for record in self._changes(db, study):
                self._search.record(record)
        return self._search

    def _changes(self, db: Connection, study: StudyRow) -> Iterator[Record]:
        for batch in trials.changed(db, study, self._revision if self._search else -1):
            curves = attempts.curves(db, study, batch)
            for trial in batch:
                if trial.kind in ("search", "imported"):
                    yield scoring.record(self.spec, trial, curves.get(trial.number, []))
        self._revision, self.size = study.revision, study.next_number


class Cache:
    def __init__(self) -> None:
        self._studies: OrderedDict[int, Loaded] = OrderedDict()
        self._lock = threading.Lock()

    def load(self, db: Connection, study: StudyRow) -> Loaded:
        with self._lock:
            loaded = self._studies.get(study.id)
            if loaded is not None and loaded.version == study.version:
                self._studies.move_to_end(study.id)
                return loaded
        loaded = Loaded(studies.definition(db, study), study.version)
        with self._lock:
            self._studies.pop(study.id, None)
            self._make_room()
            self._studies[study.id] = loaded
        return loaded

    def _make_room(self) -> None:
        """Drop the least recently used. Listing many studies must not cost a busy one its history."""
        held = self._studies
        if len(held) >= MOST_STUDIES:
            del held[next((key for key, loaded in held.items() if not loaded.size), next(iter(held)))]
        searched = [key for key, loaded in held.items() if loaded.size]
        while len(searched) > 1 and sum(held[key].size for key in searched) > MOST_TRIALS:
            del held[searched.pop(0)]
