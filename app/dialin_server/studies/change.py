"""One write to a study: a transaction that holds the study's row, and keeps its counts true."""

import hashlib

from dialin.wire.base import Params, canonical
from dialin.wire.study import StudySpec
from dialin.wire.trial import Kind, TrialState
from dialin_server.store import attempts, studies, trials
from dialin_server.store.database import Connection
from dialin_server.store.rows import AttemptRow, StudyRow, TrialRow


def fingerprint(params: Params) -> str:
    return hashlib.blake2b(canonical(params).encode(), digest_size=16).hexdigest()


class Change:
    def __init__(self, db: Connection, study: StudyRow, spec: StudySpec) -> None:
        self.db = db
        self.study = study
        self.spec = spec
        self.now = study.now
        self.touched = False

    def touch(self) -> None:
        """Note that the study changes. Its revision rises once for each transaction."""
        if not self.touched:
            self.touched = True
            self.study.revision += 1

    def draft(self, kind: Kind, params: Params, parent: int | None = None) -> TrialRow:
        """A new queued trial, numbered and counted. Pass it to `insert`."""
        trial = TrialRow(self.study.id, self.study.next_number, kind, params, parent)
        self.study.next_number += 1
        if kind == "search":
            trial.fingerprint = fingerprint(params)
            self.study.spent += 1
        self._count(trial, +1)
        return trial

    def move(self, trial: TrialRow, state: TrialState) -> None:
        """Put `trial` in `state`. Pass it to `save` or `insert` once its other fields are set."""
        self._count(trial, -1)
        trial.state = state
        self._count(trial, +1)
        trial.lease_expires_at = trial.loss = None
        if state == "queued":
            trial.failure = trial.error = trial.finished_at = None
        elif state == "void":
            self.study.spent -= trial.kind == "search"
            trial.fingerprint = None
        elif state != "running":
            trial.finished_at = self.now

    def insert(self, *drafts: TrialRow) -> None:
        if drafts:
            self.touch()
            for trial in drafts:
                trial.revision = self.study.revision
            trials.add(self.db, *drafts)

    def save(self, trial: TrialRow) -> None:
        self.touch()
        trial.revision = self.study.revision
        trials.save(self.db, trial)

    def end(self, attempt: AttemptRow, ending: str) -> None:
        attempt.ending, attempt.ended_at = ending, self.now
        attempts.save(self.db, attempt)

    def redefine(self, spec: StudySpec) -> None:
        self.touch()
        self.spec = spec
        self.study.version += 1
        self.study.max_trials = spec.max_trials
        studies.save_spec(self.db, self.study, spec.model_dump(mode="json"))

    def _count(self, trial: TrialRow, by: int) -> None:
        counts = self.study.counts.setdefault(trial.kind, {})
        counts[trial.state] = counts.get(trial.state, 0) + by
