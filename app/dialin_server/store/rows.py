"""Rows as plain objects. The layers above change them, and hand them back to be saved."""

from dataclasses import dataclass, field
from typing import Any

from dialin.wire.base import Params
from dialin.wire.service import Role
from dialin.wire.study import Ending, StudyState
from dialin.wire.trial import Failure, Kind, TrialState


@dataclass(slots=True)
class StudyRow:
    """The part of a study that changes with its trials. The rest, which can be large, is a `Definition`."""

    id: int
    name: str
    created_at: float
    has_task: bool
    version: int = 1  # of the definition
    state: StudyState = "running"
    reason: Ending | None = None
    message: str | None = None
    revision: int = 0
    next_number: int = 0
    max_trials: int | None = None
    spent: int = 0  # search trials that are not void
    exhausted: bool = False
    counts: dict[str, dict[str, int]] = field(default_factory=dict)  # by kind, then state
    memo: dict[str, Any] = field(default_factory=dict)  # the strategy's
    confirming: dict[str, Any] | None = None
    refit: dict[str, int] | None = None  # `winner` last queued for a refit, and the `trial` that delivered
    started_at: float | None = None
    deadline: float | None = None
    ended_at: float | None = None
    served_at: float = 0.0

    # Read with the row, not stored in it.
    now: float = 0.0
    first_expiry: float | None = None

    def count(self, state: TrialState, *kinds: Kind) -> int:
        """Trials in `state`, of the given kinds or of all."""
        return sum(self.counts.get(kind, {}).get(state, 0) for kind in kinds or self.counts)


@dataclass(slots=True)
class Definition:
    spec: dict[str, Any]  # today's, with everything filled in
    original: dict[str, Any]  # the fields sent at creation
    plan: dict[str, Any] | None
    earlier: list[list[dict[str, Any]]]  # the trials of each warm-start study, as they were at creation


@dataclass(slots=True)
class TrialRow:
    study_id: int
    number: int
    kind: Kind
    params: Params
    parent: int | None = None
    request_id: str | None = None
    fingerprint: str | None = None
    state: TrialState = "queued"
    revision: int = 0
    value: float | None = None
    loss: float | None = None  # lower is better; set only if the trial may be the best
    metrics: dict[str, float] = field(default_factory=dict)
    feasible: bool = True
    failure: Failure | None = None
    error: str | None = None
    output: str | None = None
    outcome: dict[str, Any] | None = None
    last_step: int | None = None
    last_value: float | None = None
    attempts: int = 0
    attempt: int = 0  # whose reports and files count: the latest, unless an earlier one told first
    times_lost: int = 0
    worker: str | None = None
    lease_expires_at: float | None = None
    started_at: float | None = None
    finished_at: float | None = None


@dataclass(slots=True)
class AttemptRow:
    study_id: int
    number: int
    attempt: int
    lease: str
    lease_seconds: float
    request_id: str | None
    worker: str | None
    started_at: float
    ended_at: float | None = None
    ending: str | None = None
    reported: int = 0
    fold: int = 0  # with `step`, the furthest report
    step: int | None = None
    next_step: int | None = 0  # where the pruner next decides


@dataclass(slots=True)
class ReportRow:
    study_id: int
    number: int
    attempt: int
    fold: int
    step: int
    value: float | None
    metrics: dict[str, float] | None


@dataclass(slots=True)
class FileRow:
    study_id: int
    number: int
    attempt: int
    name: str
    digest: str
    size: int


@dataclass(slots=True)
class CredentialRow:
    digest: str
    kind: str  # token, code or session
    name: str | None
    role: Role
    issuer: str | None
    created_at: float
    expires_at: float | None
