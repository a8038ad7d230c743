"""Changes to a live study: its budget, state and space, and trials queued, added, voided or retried."""

import math
from collections.abc import Sequence

from dialin.errors import Conflict, InvalidRequest, InvalidSpace
from dialin.wire.base import Params
from dialin.wire.space import Parameter, check_space, configuration
from dialin.wire.study import StudyChange, StudySpec
from dialin.wire.trial import NewTrial, NewTrials
from dialin_server.search.engine import Search
from dialin_server.store import attempts, trials
from dialin_server.store.rows import AttemptRow, TrialRow
from dialin_server.studies import leases, reporting, telling
from dialin_server.studies.change import Change, fingerprint


def amend(change: Change, request: StudyChange) -> None:
    study, before = change.study, change.spec
    fields = {name: getattr(request, name) for name in request.model_fields_set - {"state", "space"}}
    if request.space:
        fields["space"] = _edited(before, request.space)
    spec = before.model_copy(update=fields)
    if spec.max_trials is not None and spec.max_trials < study.spent:
        raise Conflict(f"max_trials: the study already has {study.spent} trials. Stop it instead.")
    if spec.max_seconds != before.max_seconds and study.started_at is not None:
        study.deadline = _deadline(change, study.started_at, spec.max_seconds)
    if spec.model_dump_json() != before.model_dump_json():
        change.redefine(spec)
        if request.space:
            _follow_space(change)
    if "state" in request.model_fields_set:
        _steer(change, request.state)


def _deadline(change: Change, started_at: float, max_seconds: float | None) -> float | None:
    deadline, before = change.study.deadline, change.spec.max_seconds
    if max_seconds is None or deadline is None or before is None:
        return max_seconds and started_at + max_seconds
    # Time added to a study whose time ran out long ago counts from now.
    return (max(deadline, change.now) if max_seconds > before else deadline) + max_seconds - before


def _edited(spec: StudySpec, edits: dict[str, Parameter | None]) -> dict[str, Parameter]:
    space = {
        name: parameter for name, parameter in ((spec.space or {}) | edits).items() if parameter is not None
    }
    try:
        if not space:
            raise ValueError("a study needs at least one parameter.")
        check_space(space)
    except ValueError as error:
        raise InvalidSpace(f"space: {error}") from None
    Search(spec.model_copy(update={"space": space}))  # refuses what cannot be searched
    return space


def _follow_space(change: Change) -> None:
    study = change.study
    study.memo, study.exhausted = {}, False
    for trial in trials.queued(change.db, study, ["search"], study.next_number):
        if not _allowed(change.spec, trial.params):
            void(change, trial)


def _steer(change: Change, state: str) -> None:
    study = change.study
    change.touch()
    study.state = "paused" if state == "paused" else "running"
    study.reason = "stopped" if state == "stopped" else None
    if state != "running":
        for trial in trials.running(change.db, study):
            if state == "paused" or trial.kind != "final":  # a stopped task still delivers its model
                leases.requeue(change, trial, attempts.latest(change.db, trial), "stopped")


def checked(spec: StudySpec, params: Params) -> Params:
    """`params` as a configuration that the study may run, or an error that says why it may not."""
    found = configuration(spec.space or {}, params)
    for rule in spec.rules:
        total = math.fsum(weight * found.get(name, 0) for name, weight in rule.weights.items())
        if max(rule.excess(total)) > 1e-9:
            raise InvalidRequest(f"params: these break the rule {rule.model_dump(exclude_none=True)}.")
    return found


def _allowed(spec: StudySpec, params: Params) -> bool:
    try:
        checked(spec, params)
    except InvalidRequest:
        return False
    return True


def queue_starts(change: Change, starts: Sequence[Params]) -> None:
    for params in [params for params in starts if _allowed(change.spec, params)][: change.study.max_trials]:
        _queue(change, params)


def add_trials(change: Change, request: NewTrials) -> list[TrialRow]:
    """Queue configurations and record results from elsewhere: all of them, or none."""
    earlier = iter(
        trials.from_request(change.db, change.study, request.request_id) if request.request_id else []
    )
    found, imported = [], []
    for new in request.trials:
        if new.value is None and new.error is None and not new.pruned:
            found.append(_queue(change, new.params))
        elif repeated := next(earlier, None):
            found.append(repeated)
        else:
            found.append(_import(change, new, request.request_id))
            imported.append((found[-1], new))
    change.insert(*(trial for trial, _ in imported))
    for trial, new in imported:
        if new.reports:
            _import_reports(change, trial, new)
    return found


def _queue(change: Change, params: Params) -> TrialRow:
    study, params = change.study, checked(change.spec, params)
    if existing := trials.with_fingerprint(change.db, study, fingerprint(params)):
        return existing
    if study.max_trials is not None and study.spent >= study.max_trials:
        raise Conflict(f"The study has used its {study.max_trials} trials. Raise max_trials to queue more.")
    trial = change.draft("search", params)
    change.insert(trial)
    return trial


def _import(change: Change, new: NewTrial, request_id: str | None) -> TrialRow:
    """A result from elsewhere may lie outside the space. It still teaches, and spends no budget."""
    space = change.spec.space or {}
    if unknown := new.params.keys() - space.keys():
        raise InvalidRequest(f"params: {min(unknown)} is not in the space. Add it to the space first.")
    trial = change.draft("imported", {name: space[name].typed(value) for name, value in new.params.items()})
    trial.request_id = request_id
    telling.conclude(change, trial, new)
    return trial


def _import_reports(change: Change, trial: TrialRow, new: NewTrial) -> None:
    now, ending = change.now, "pruned" if new.pruned else "told"
    attempt = AttemptRow(trial.study_id, trial.number, 1, "", 0, None, None, now, now, ending)
    trial.attempts = trial.attempt = 1
    attempts.add(change.db, attempt)
    reporting.store(change, trial, attempt, new.reports)
    attempts.save(change.db, attempt)
    change.save(trial)


def void(change: Change, trial: TrialRow) -> None:
    """The record stays. Its place in the budget and its configuration are free again."""
    study = change.study
    if trial.state == "void":
        return
    if trial.state == "running":
        change.end(attempts.latest(change.db, trial), "stopped")
    if trial.kind == "final" or (study.refit and trial.number == study.refit.get("winner")):
        study.refit = None  # the model goes with it, and the next winner is refitted
    study.exhausted = False
    change.move(trial, "void")
    change.save(trial)


def retry(change: Change, numbers: Sequence[int] | None) -> list[TrialRow]:
    """Queue failed trials again. Those outside today's space stay failed."""
    db, study = change.db, change.study
    found = (
        trials.failed(db, study)[::-1]
        if numbers is None
        else [trials.get(db, study, n) for n in set(numbers)]
    )
    found = [trial for trial in found if trial.state == "failed" and trial.kind != "imported"]
    found = [trial for trial in found if trial.kind != "search" or _allowed(change.spec, trial.params)]
    for trial in found:
        trial.times_lost = 0
        change.move(trial, "queued")
        change.save(trial)
    return found
