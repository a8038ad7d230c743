"""Intermediate reports: storing them, and asking the pruner about them."""

import math
from collections.abc import Sequence
from itertools import dropwhile, pairwise

from dialin import limits
from dialin.errors import TooLarge
from dialin.wire.trial import Report, Reports, Verdict
from dialin_server.store import attempts
from dialin_server.store.rows import AttemptRow, ReportRow, TrialRow
from dialin_server.studies import leases
from dialin_server.studies.change import Change
from dialin_server.studies.service import Service


def heartbeat(service: Service, name: str, number: int, lease: str) -> Verdict:
    with service.changing(name) as change:
        trial, attempt = attempts.leased(change.db, change.study, number, lease)
        return Verdict(stop=leases.renew(change, trial, attempt))


def release(service: Service, name: str, number: int, lease: str) -> Verdict:
    with service.changing(name) as change:
        trial, attempt = attempts.leased(change.db, change.study, number, lease)
        if attempt.ending is None:
            leases.requeue(change, trial, attempt, "released")
        return Verdict(stop=leases.stop_reason(attempt))


def report(service: Service, name: str, number: int, request: Reports) -> Verdict | None:
    """Store the reports. None means that the pruner has to be heard: call `judge`."""
    with service.changing(name) as change:
        trial, attempt = attempts.leased(change.db, change.study, number, request.lease)
        leases.renew(change, trial, attempt)
        store(change, trial, attempt, request.reports)
        if trial.kind != "search" or change.spec.pruner == "none":
            attempt.next_step = None
        attempts.save(change.db, attempt)
        if trial.attempt == attempt.attempt:
            change.save(trial)
    return None if _due(attempt) else _verdict(attempt)


def judge(service: Service, name: str, number: int, lease: str) -> Verdict:
    """Ask the pruner, outside any transaction, and record its decision before answering."""
    with service.reading(name) as (db, study):
        loaded = service.cache.load(db, study)
        with loaded.lock:
            judgement = loaded.search(db, study).judge(number)
    with service.changing(name) as change:
        trial, attempt = attempts.leased(change.db, change.study, number, lease)
        if _due(attempt) and judgement.prune:
            change.end(attempt, "pruned")
            change.move(trial, "pruned")
            change.save(trial)
        elif _due(attempt):
            attempt.next_step = judgement.next_step
            attempts.save(change.db, attempt)
    return _verdict(attempt)


def store(change: Change, trial: TrialRow, attempt: AttemptRow, reports: Sequence[Report]) -> None:
    """Add reports to an attempt, and fail the trial if one is not finite. The caller saves both."""
    rows = []
    for item in _unseen(change, attempt, reports):
        fold = item.fold
        if fold is None:
            fold = attempt.fold + (attempt.step is not None and item.step <= attempt.step)
        value = None if math.isnan(item.value) else item.value
        rows.append(
            ReportRow(
                trial.study_id, trial.number, attempt.attempt, fold, item.step, value, item.metrics or None
            )
        )
        if attempt.step is not None and (fold, item.step) <= (attempt.fold, attempt.step):
            continue
        if fold != attempt.fold:
            attempt.next_step = 0
        attempt.fold, attempt.step = fold, item.step
        if math.isfinite(item.value) and trial.attempt == attempt.attempt:
            trial.last_step, trial.last_value = item.step, item.value
            if trial.state == "running":
                trial.metrics = item.metrics  # a pruned trial keeps these
    attempt.reported += len(rows)
    if attempt.reported > limits.REPORTS_PER_TRIAL:
        raise TooLarge(f"A trial can have {limits.REPORTS_PER_TRIAL:,} reports at most. Report less often.")
    if rows:
        attempts.add_reports(change.db, rows)
    diverged = next((item for item in reports if not math.isfinite(item.value)), None)
    if diverged and attempt.ending is None:
        attempt.ending, attempt.ended_at = "diverged", change.now
        change.move(trial, "failed")
        trial.failure, trial.error = "diverged", f"Diverged: step {diverged.step} reported {diverged.value}."


def _unseen(change: Change, attempt: AttemptRow, reports: Sequence[Report]) -> Sequence[Report]:
    """Tell a repeated call from a new fold, where reports name no fold: a repeat has the same values."""
    if attempt.step is None or all(item.fold is not None for item in reports):
        return reports
    if all(before < step for before, step in pairwise([attempt.step, *(item.step for item in reports)])):
        return reports
    rows = attempts.reports_of(change.db, change.study, attempt.number, attempt.number)
    seen = {(row.step, row.value) for row in rows if row.attempt == attempt.attempt}
    return list(dropwhile(lambda r: (r.step, None if math.isnan(r.value) else r.value) in seen, reports))


def _due(attempt: AttemptRow) -> bool:
    if attempt.ending is not None or attempt.step is None or attempt.next_step is None:
        return False
    return attempt.step >= attempt.next_step


def _verdict(attempt: AttemptRow) -> Verdict:
    stop = leases.stop_reason(attempt)
    return Verdict(stop=stop, next_step=None if stop else attempt.next_step)
