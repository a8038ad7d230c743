"""Results. The first value told wins, however late; an error ends only its own attempt."""

import math
from collections.abc import Iterator, Sequence

from dialin.errors import InvalidRequest, Superseded
from dialin.wire.trial import NewTrial, Tell
from dialin_server.store import attempts
from dialin_server.store.rows import AttemptRow, TrialRow
from dialin_server.studies import reporting, scoring
from dialin_server.studies.change import Change
from dialin_server.studies.service import Service

MODEL_FILE = "model"


def tell(service: Service, name: str, number: int, request: Tell, synced: bool = True) -> TrialRow:
    with service.changing(name, synced=synced) as change:
        return _record(change, number, request)


def tell_together(
    service: Service, name: str, tells: Sequence[tuple[int, Tell]]
) -> Iterator[tuple[int, TrialRow]]:
    """Records all in one transaction, or none. Yields each tell's place and trial, once stored."""
    with service.changing(name) as change:
        told = [_record(change, number, request) for number, request in tells]
    yield from enumerate(told)


def _record(change: Change, number: int, request: Tell) -> TrialRow:
    trial, attempt = attempts.leased(change.db, change.study, number, request.lease)
    if not _counts(change, trial, attempt, request):
        if request.output and trial.attempt == attempt.attempt and trial.output is None:
            trial.output = request.output  # from a command that was pruned or diverged
            change.save(trial)
        return trial
    if trial.state == "running" and trial.attempts != attempt.attempt:
        change.end(attempts.latest(change.db, trial), "superseded")
    if trial.attempt != attempt.attempt:
        trial.attempt, trial.worker, trial.started_at = (
            attempt.attempt,
            attempt.worker,
            attempt.started_at,
        )
    trial.output = request.output
    reporting.store(change, trial, attempt, request.reports)
    if attempt.ending != "diverged":
        conclude(change, trial, request)
    if trial.kind == "final" and trial.state == "complete":
        _deliver(change, trial, request)
    ending = {"complete": "told", "pruned": "pruned"}.get(trial.state, "failed")
    change.end(attempt, "diverged" if trial.failure == "diverged" else ending)
    change.save(trial)
    return trial


def conclude(change: Change, trial: TrialRow, result: Tell | NewTrial) -> None:
    """Give `trial` its result. The caller stores it."""
    spec, value, metrics = change.spec, result.value, result.metrics
    trial.metrics = metrics if value is not None else metrics or trial.metrics
    if value is None or result.pruned:
        change.move(trial, "pruned" if result.pruned else "failed")
        trial.failure, trial.error = (None, None) if result.pruned else ("error", result.error)
        return
    if trial.kind == "final":  # scored on the test rows, so it has no part in objectives and constraints
        spec = spec.model_copy(update={"objectives": None, "constraints": {}})
    if diverged := scoring.divergence(spec, value, metrics):
        change.move(trial, "failed")
        trial.failure, trial.error = "diverged", diverged
        return
    found = scoring.measures(spec, value, metrics)
    change.move(trial, "complete")
    trial.value, trial.failure, trial.error = value, None, None
    trial.feasible = all(past <= 0 for past in scoring.excess(spec, found))
    if trial.feasible and trial.kind in ("search", "imported"):
        trial.loss = scoring.losses(spec, found)[0]


def _counts(change: Change, trial: TrialRow, attempt: AttemptRow, request: Tell) -> bool:
    """Whether this tell decides the trial. A repeat, or an error that comes too late to matter, does not."""
    if attempt.ending == "told":
        if request.value == trial.value:
            return False
    elif attempt.ending == "diverged":
        reported_nan = not all(math.isfinite(item.value) for item in request.reports)
        if (
            request.value is None
            or reported_nan
            or scoring.divergence(change.spec, request.value, request.metrics)
        ):
            return False
    elif attempt.ending == "failed":
        if request.value is None:
            return False
    elif trial.state not in ("complete", "void") and trial.failure != "diverged":
        if request.value is not None:
            return True
        if trial.attempts == attempt.attempt:
            return attempt.ending in (None, "expired")
        raise Superseded(f"Trial {trial.number} has gone to a newer attempt, so this error was not recorded.")
    what = "was voided" if trial.state == "void" else "already has a result"
    raise Superseded(f"Trial {trial.number} {what}, so this one was not recorded.")


def _deliver(change: Change, trial: TrialRow, request: Tell) -> None:
    files = attempts.files_of(change.db, change.study, trial.number, trial.number)
    if request.outcome is None or not any(f.name == MODEL_FILE and f.attempt == trial.attempt for f in files):
        raise InvalidRequest(f"A final trial needs an outcome, and a file named {MODEL_FILE!r} stored first.")
    trial.outcome = request.outcome.model_dump(mode="json")
    change.study.refit = (change.study.refit or {}) | {"trial": trial.number}
