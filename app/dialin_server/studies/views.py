"""Rows as the API shows them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from dialin.errors import NotFound
from dialin.wire.service import HeldTrial, WorkerInfo, WorkerList
from dialin.wire.study import Counts, StudyInfo, StudyPage, TaskResult
from dialin.wire.trial import AttemptInfo, FileInfo, Report, TrialDetail, TrialInfo, TrialPage, TrialState
from dialin_server.store import attempts, presence, studies, trials
from dialin_server.store.database import Connection
from dialin_server.store.rows import StudyRow, TrialRow
from dialin_server.studies import confirming
from dialin_server.studies.service import Service


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def trial_fields(trial: TrialRow) -> dict[str, Any]:
    return {name: getattr(trial, name) for name in TrialInfo.model_fields}


def trial_info(trial: TrialRow) -> TrialInfo:
    return TrialInfo(**trial_fields(trial))


def study_info(service: Service, db: Connection, study: StudyRow) -> StudyInfo:
    loaded = service.cache.load(db, study)
    return StudyInfo(
        **dict(loaded.spec),
        state=study.state,
        reason=study.reason,
        message=study.message,
        counts=Counts(**study.counts.get("search", {})),
        revision=study.revision,
        created_at=moment(study.created_at),
        started_at=moment(study.started_at) if study.started_at else None,
        seconds=(study.ended_at or study.now) - study.started_at if study.started_at else 0.0,
        best=next(map(trial_info, trials.best(db, study)), None),
        plan=loaded.plan,
        test=_task_result(db, study),
        confirming=confirming.busy(study) and study.reason != "stopped",
        confirmation=confirming.result(study),
    )


def _task_result(db: Connection, study: StudyRow) -> TaskResult | None:
    if not study.refit or "trial" not in study.refit:
        return None
    final = trials.get(db, study, study.refit["trial"])
    scored = study.count("complete", "final") + study.count("void", "final")
    known = {"trial": final.number, "winner": final.parent, "times_scored": scored}
    return TaskResult.model_validate((final.outcome or {}) | known)


def study(service: Service, name: str) -> StudyInfo:
    with service.reading(name) as (db, row):
        return study_info(service, db, row)


def study_page(service: Service, after: str, limit: int) -> StudyPage:
    with service.database.snapshot() as db:
        rows = studies.page(db, after, limit + 1)
        found = [study_info(service, db, row) for row in rows[:limit]]
    return StudyPage(studies=found, next=found[-1].name if len(rows) > limit else None)


def trial_page(service: Service, name: str, after: int, limit: int, state: TrialState | None) -> TrialPage:
    with service.reading(name) as (db, row):
        rows = trials.page(db, row, after, limit + 1, state)
    found = [trial_info(trial) for trial in rows[:limit]]
    return TrialPage(trials=found, next=found[-1].number if len(rows) > limit else None)


def best(service: Service, name: str) -> TrialInfo:
    with service.reading(name) as (db, row):
        for trial in trials.best(db, row):
            return trial_info(trial)
    which = " that meets its constraints" if row.count("complete") else ""
    raise NotFound(f"The study {name!r} has no complete trial{which} yet.")


def trial(service: Service, name: str, number: int) -> TrialDetail:
    with service.reading(name) as (db, row):
        return details(db, row, [trials.get(db, row, number)])[0]


def details(db: Connection, study: StudyRow, rows: Sequence[TrialRow]) -> list[TrialDetail]:
    """Trials with their attempts, reports and files. `rows` are in order of number, and close together."""
    span = (db, study, rows[0].number, rows[-1].number)
    reports, history, files = defaultdict(list), defaultdict(list), defaultdict(list)
    for r in attempts.reports_of(*span):
        value = math.nan if r.value is None else r.value
        reports[r.number, r.attempt].append(
            Report(step=r.step, value=value, metrics=r.metrics or {}, fold=r.fold)
        )
    for a in attempts.attempts_of(*span):
        fields = {
            name: getattr(a, name) for name in ("attempt", "worker", "started_at", "ended_at", "ending")
        }
        history[a.number].append(AttemptInfo(**fields, reports=reports[a.number, a.attempt]))
    for f in attempts.files_of(*span):
        files[f.number, f.attempt].append(FileInfo(name=f.name, size=f.size))
    return [
        TrialDetail(
            **trial_fields(t), output=t.output, history=history[t.number], files=files[t.number, t.attempt]
        )
        for t in rows
    ]


def workers(service: Service) -> WorkerList:
    with service.database.read() as db:
        held: dict[str, list[HeldTrial]] = {name: [] for name in presence.recent_workers(db)}
        now = studies.now(db)
        for name, row in trials.running_anywhere(db):
            item = HeldTrial(study=name, number=row.number, seconds=now - (row.started_at or now))
            held.setdefault(row.worker or "(unnamed)", []).append(item)
    return WorkerList(workers=[WorkerInfo(name=name, trials=held[name]) for name in sorted(held)])
