"""Leases: granting, renewing, giving back and losing them."""

import secrets

from dialin.wire.trial import Ask, Stop
from dialin_server.store import attempts, presence, trials
from dialin_server.store.rows import AttemptRow, StudyRow, TrialRow
from dialin_server.studies import lifecycle
from dialin_server.studies.change import Change

MOST_LOSSES = 3
GRACE_SECONDS = (10.0, 60.0)  # after an outage a holder has its lease's length to return, within these bounds


def grant(change: Change, trial: TrialRow, ask: Ask) -> AttemptRow:
    """Start a new attempt at a queued trial. The caller stores both."""
    change.move(trial, "running")
    trial.attempts += 1
    trial.attempt, trial.worker, trial.started_at = trial.attempts, ask.worker, change.now
    trial.last_step, trial.last_value, trial.metrics = None, None, {}
    trial.lease_expires_at = change.now + ask.lease_seconds
    lease = secrets.token_hex(12)
    return AttemptRow(
        trial.study_id,
        trial.number,
        trial.attempt,
        lease,
        ask.lease_seconds,
        ask.request_id,
        ask.worker,
        change.now,
    )


def renew(change: Change, trial: TrialRow, attempt: AttemptRow) -> Stop | None:
    """Extend the lease, or say why its holder should stop."""
    unclaimed = trial.state == "queued" and trial.attempts == attempt.attempt
    if attempt.ending == "expired" and unclaimed and change.study.state != "paused":
        if change.study.reason == "stopped":
            return "stopped"
        # The holder was only slow and nobody has taken its place, so its work need not be done twice.
        change.move(trial, "running")
        trial.times_lost -= 1
        trial.lease_expires_at = change.now + attempt.lease_seconds
        attempt.ending = attempt.ended_at = None
        attempts.save(change.db, attempt)
        change.save(trial)
    elif attempt.ending is None:
        trial.lease_expires_at = change.now + attempt.lease_seconds
        trials.save(change.db, trial)
    return stop_reason(attempt)


def stop_reason(attempt: AttemptRow) -> Stop | None:
    if attempt.ending is None:
        return None
    if attempt.ending == "pruned":
        return "pruned"
    return "superseded" if attempt.ending in ("expired", "superseded") else "stopped"


def requeue(change: Change, trial: TrialRow, attempt: AttemptRow, ending: str) -> None:
    change.end(attempt, ending)
    change.move(trial, "queued")
    change.save(trial)


def overdue(study: StudyRow) -> bool:
    """Whether the clock alone has changed something: a lease or the time budget has run out."""
    lease_over = study.first_expiry is not None and study.first_expiry < study.now
    return study.state == "running" and (
        lease_over or (study.reason is None and lifecycle.out_of_time(study))
    )


def catch_up(change: Change) -> None:
    """Apply what the clock has changed."""
    study = change.study
    if study.reason is None and lifecycle.out_of_time(study):
        change.touch()
    resumed_at = presence.resumed_at(change.db)
    for trial in trials.running(change.db, study, expired_by=change.now):
        attempt = attempts.latest(change.db, trial)
        if not _in_grace(trial, attempt, resumed_at, change.now):
            _lose(change, trial, attempt)


def _in_grace(trial: TrialRow, attempt: AttemptRow, resumed_at: float, now: float) -> bool:
    assert trial.lease_expires_at is not None
    renewed_at = trial.lease_expires_at - attempt.lease_seconds
    grace = min(max(attempt.lease_seconds, GRACE_SECONDS[0]), GRACE_SECONDS[1])
    return renewed_at < resumed_at and now < resumed_at + grace


def _lose(change: Change, trial: TrialRow, attempt: AttemptRow) -> None:
    trial.times_lost += 1
    if trial.times_lost < MOST_LOSSES:
        requeue(change, trial, attempt, "expired")
        return
    change.end(attempt, "expired")
    change.move(trial, "failed")
    trial.failure, trial.error = "lost", f"The trial was lost {MOST_LOSSES} times: its leases ran out."
    change.save(trial)
