"""Confirms a winner: reruns the leaders, picks one, and measures it on runs that had no part in the pick.

The best of many noisy scores is too good, since luck helped to select it. Fresh runs carry no such luck.
"""

import math
from collections import defaultdict
from statistics import mean, stdev

from dialin.errors import Conflict
from dialin.wire.export import Confirming
from dialin.wire.study import Confirm, Confirmation
from dialin_server.store import trials
from dialin_server.store.rows import StudyRow, TrialRow
from dialin_server.studies.change import Change
from dialin_server.studies.scoring import SIGN


def result(study: StudyRow) -> Confirmation | None:
    state = _current(study)
    return state.result if state else None


def busy(study: StudyRow) -> bool:
    return study.count("queued", "confirm") + study.count("running", "confirm") > 0


def request(change: Change, plan: Confirm) -> None:
    """Confirm now. Asking again for the same plan, with no new results, changes nothing."""
    study, state = change.study, _current(change.study)
    if study.state == "paused" or study.reason == "stopped":
        raise Conflict(f"The study {study.name!r} is {study.state}. Resume it before confirming.")
    if not trials.best(change.db, study):
        raise Conflict(f"The study {study.name!r} has no complete trial to confirm.")
    if not busy(study) and not (state and state.result and dict(state.plan) == dict(plan)):
        _start(change, plan)


def advance(change: Change, search_over: bool) -> None:
    study, wanted = change.study, change.spec.confirm
    if study.confirming and study.confirming["stage"] != "ended" and not busy(study):
        state = Confirming.model_validate(study.confirming)
        runs = trials.of_kind(change.db, study, "confirm", state.first)
        runs = [run for run in runs if run.state == "complete"]
        if state.stage == "picking":
            _pick(change, state, [run for run in runs if run.feasible])
        else:
            state.stage, state.result = "ended", _estimate(runs)
        study.confirming = state.model_dump()
    if wanted and search_over and not busy(study) and _current(study) is None:
        _start(change, wanted if isinstance(wanted, Confirm) else Confirm())


def _current(study: StudyRow) -> Confirming | None:
    """The confirmation, unless results have come or gone since it began."""
    if study.confirming is None or study.confirming["basis"] != _basis(study):
        return None
    return Confirming.model_validate(study.confirming)


def _basis(study: StudyRow) -> list[int]:
    return [study.count("complete", "search", "imported"), study.count("void")]


def _start(change: Change, plan: Confirm) -> None:
    study = change.study
    if leaders := trials.best(change.db, study, plan.leaders):
        study.confirming = Confirming(plan=plan, basis=_basis(study), first=study.next_number).model_dump()
        change.insert(
            *(change.draft("confirm", leader.params, leader.number) for leader in leaders * plan.repeats)
        )


def _pick(change: Change, state: Confirming, runs: list[TrialRow]) -> None:
    losses: dict[int | None, list[float]] = defaultdict(list)
    for run in runs:
        losses[run.parent].append(SIGN[change.spec.direction] * (run.value or 0.0))
    state.stage, state.first = "measuring", change.study.next_number
    if not runs:
        state.stage = "ended"
        return
    # A leader that sometimes fails or breaks a constraint ranks behind those that never did.
    number = min(losses, key=lambda leader: (-len(losses[leader]), mean(losses[leader])))
    params = next(run.params for run in runs if run.parent == number)
    change.insert(*(change.draft("confirm", params, number) for _ in range(state.plan.runs)))


def _estimate(runs: list[TrialRow]) -> Confirmation | None:
    from scipy.special import stdtrit

    values = [run.value for run in runs if run.value is not None]
    if len(values) < 2 or runs[0].parent is None:
        return None
    centre = mean(values)
    margin = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))  # Student's t
    return Confirmation(
        number=runs[0].parent,
        params=runs[0].params,
        value=centre,
        low=centre - margin,
        high=centre + margin,
        runs=len(values),
    )
