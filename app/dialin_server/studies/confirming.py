"""Confirms a winner: reruns the leaders, picks one, and measures it on runs that had no part in the pick.

The best of many noisy scores is too good, since luck helped to select it. Fresh runs carry no such luck.
"""

import math
from collections import defaultdict
from statistics import fmean, stdev

from dialin.errors import Conflict
from dialin.wire.study import Confirm, Confirmation
from dialin_server.store import trials
from dialin_server.store.rows import StudyRow, TrialRow
from dialin_server.studies.change import Change
from dialin_server.studies.scoring import SIGN


def result(study: StudyRow) -> Confirmation | None:
    """The confirmation, unless results have come or gone since it began."""
    state = study.confirming
    if state is None or state["basis"] != _basis(study) or "result" not in state:
        return None
    return Confirmation.model_validate(state["result"])


def request(change: Change, plan: Confirm) -> None:
    """Confirm now. Asking again for the same plan, with no new results, changes nothing."""
    study, state = change.study, change.study.confirming
    if study.state == "paused" or study.reason == "stopped":
        raise Conflict(f"The study {study.name!r} is {study.state}. Resume it before confirming.")
    if not trials.best(change.db, study):
        raise Conflict(f"The study {study.name!r} has no complete trial to confirm.")
    same = state is not None and state["basis"] == _basis(study) and state["plan"] == plan.model_dump()
    if not busy(study) and not (same and result(study)):
        _start(change, plan)


def advance(change: Change, search_over: bool) -> None:
    study, state, wanted = change.study, change.study.confirming, change.spec.confirm
    if busy(study):
        return
    if state is not None and state["stage"] == "picking":
        _pick(change, Confirm(**state["plan"]), trials.of_kind(change.db, study, "confirm", state["first"]))
    elif state is not None and state["stage"] == "measuring":
        _estimate(change, trials.of_kind(change.db, study, "confirm", state["first"]))
    if wanted and search_over and not busy(study) and (state is None or state["basis"] != _basis(study)):
        _start(change, wanted if isinstance(wanted, Confirm) else Confirm())


def _basis(study: StudyRow) -> list[int]:
    return [study.count("complete", "search", "imported"), study.count("void")]


def busy(study: StudyRow) -> bool:
    return study.count("queued", "confirm") + study.count("running", "confirm") > 0


def _start(change: Change, plan: Confirm) -> None:
    study = change.study
    leaders = trials.best(change.db, study, plan.leaders)
    if leaders:
        study.confirming = {"plan": plan.model_dump(), "basis": _basis(study)}
        _stage(change, "picking", first=study.next_number)
        runs = leaders * plan.repeats
        change.insert(*(change.draft("confirm", leader.params, leader.number) for leader in runs))


def _pick(change: Change, plan: Confirm, runs: list[TrialRow]) -> None:
    losses: dict[int, list[float]] = defaultdict(list)
    for run in runs:
        if run.state == "complete" and run.feasible and run.value is not None and run.parent is not None:
            losses[run.parent].append(SIGN[change.spec.direction] * run.value)
    if not losses:
        _stage(change, "ended")
        return
    # A leader that sometimes fails or breaks a constraint ranks behind those that never did.
    number = min(losses, key=lambda leader: (-len(losses[leader]), fmean(losses[leader])))
    params = next(run.params for run in runs if run.parent == number)
    _stage(change, "measuring", first=change.study.next_number)
    change.insert(*(change.draft("confirm", params, number) for _ in range(plan.runs)))


def _estimate(change: Change, runs: list[TrialRow]) -> None:
    from scipy.special import stdtrit

    values = [run.value for run in runs if run.state == "complete" and run.value is not None]
    if len(values) < 2 or runs[0].parent is None:
        _stage(change, "ended")
        return
    mean = fmean(values)
    margin = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))  # Student's t
    found = Confirmation(
        number=runs[0].parent,
        params=runs[0].params,
        value=mean,
        low=mean - margin,
        high=mean + margin,
        runs=len(values),
    )
    _stage(change, "ended", result=found.model_dump())


def _stage(change: Change, stage: str, **fields: object) -> None:
    assert change.study.confirming is not None
    change.study.confirming.update(stage=stage, **fields)
