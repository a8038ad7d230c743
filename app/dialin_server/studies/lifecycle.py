"""When a search ends, and what follows: the confirmation, a task's refit, and then the study is done."""

from dialin.wire.study import Ending
from dialin.wire.trial import Kind
from dialin_server.store import trials
from dialin_server.store.rows import StudyRow
from dialin_server.studies import confirming
from dialin_server.studies.change import Change
from dialin_server.studies.scoring import SIGN

FAILURES_TO_GIVE_UP = 15  # with nothing but failures before them


def open_kinds(study: StudyRow) -> list[Kind]:
    """The kinds of trial that may start now."""
    if study.state != "running":
        return []
    if study.reason is None:
        return ["final", "confirm", "search"]
    return ["final"] if study.reason == "stopped" else ["final", "confirm"]


def waiting(study: StudyRow, kinds: list[Kind]) -> int:
    return sum(study.count("queued", kind) for kind in kinds)


def room(study: StudyRow) -> float:
    """How many more search trials may be created."""
    if study.exhausted:
        return 0
    return float("inf") if study.max_trials is None else study.max_trials - study.spent


def out_of_time(study: StudyRow) -> bool:
    return study.deadline is not None and study.now >= study.deadline


def settle(change: Change) -> None:
    """Bring the study's state in line with its trials. Runs at the end of every change."""
    study = change.study
    if study.state == "paused":
        return
    study.state, study.message = "running", None
    study.reason = _ending(change)
    if study.reason != "stopped":
        confirming.advance(
            change, search_over=study.reason is not None and not study.count("running", "search")
        )
    if _idle(study):
        _queue_refit(change)
    if not _idle(study):
        study.ended_at = None
        return
    study.state = "stopped" if study.reason == "stopped" else "done"
    study.ended_at = study.ended_at or change.now
    if study.reason == "failing" or study.count("failed", "final"):
        for trial in trials.failed(change.db, study, limit=1):
            study.message = f"Trial {trial.number} failed: {trial.error}"


def _idle(study: StudyRow) -> bool:
    return study.reason is not None and not study.count("running") and not waiting(study, open_kinds(study))


def _ending(change: Change) -> Ending | None:
    study, spec = change.study, change.spec
    if study.reason == "stopped":
        return "stopped"
    spent = not room(study) and not study.count("queued", "search")
    failed = study.count("failed", "search")
    hopeless = failed >= FAILURES_TO_GIVE_UP or (spent and failed and not study.count("running", "search"))
    if hopeless and not study.count("complete", "search") and not study.count("pruned", "search"):
        return "failing"
    if spent:
        return "exhausted" if study.exhausted else "budget"
    if out_of_time(study):
        return "time"
    if spec.target_value is None and spec.patience is None:
        return None
    for best in trials.best(change.db, study):
        assert best.loss is not None
        if spec.target_value is not None and best.loss <= SIGN[spec.direction] * spec.target_value:
            return "target"
        if (
            spec.patience is not None
            and trials.finished_after(change.db, study, best.number) >= spec.patience
        ):
            return "patience"
    return None


def _queue_refit(change: Change) -> None:
    """A task's winner is refitted, and scored on the test rows, once."""
    study = change.study
    if not study.has_task:
        return
    confirmed = confirming.result(study)
    winners = [trials.get(change.db, study, confirmed.number)] if confirmed else trials.best(change.db, study)
    for winner in winners:
        if winner.number != (study.refit or {}).get("winner"):
            study.refit = (study.refit or {}) | {"winner": winner.number}
            change.insert(change.draft("final", winner.params, winner.number))
