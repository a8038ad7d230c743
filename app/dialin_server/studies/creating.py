"""Creating a study, opening it again, and deleting it."""

import secrets
from contextlib import ExitStack, suppress
from typing import Any

from pydantic import BaseModel

from dialin.errors import Conflict, InvalidRequest, NotFound
from dialin.wire.base import Params, canonical
from dialin.wire.study import StudyChange, StudySpec
from dialin.wire.task import Task
from dialin_server.store import blobs, datasets, studies, trials
from dialin_server.store.database import Connection
from dialin_server.store.rows import Definition, StudyRow
from dialin_server.studies import repairs, scoring
from dialin_server.studies.cache import new_search
from dialin_server.studies.change import Change
from dialin_server.studies.service import Service, commit

TASK_TRIALS = 100
BUDGETS = ("max_trials", "max_seconds")
WARM_TRIALS = 500  # kept from each earlier study


def create(service: Service, sent: StudySpec) -> None:
    """Create the study or, if the name exists, check that `sent` describes it."""
    with suppress(NotFound):
        return _reopen(service, sent)
    spec = sent.model_copy(update={"seed": secrets.randbits(31)} if sent.seed is None else {})
    defined = Definition(
        {}, sent.model_dump(mode="json"), None, [_snapshot(service, n) for n in sent.warm_start]
    )
    starts: list[Params] = []
    if spec.task:
        spec, defined.plan, starts = _plan(service, spec, spec.task)
    defined.spec = spec.model_dump(mode="json")
    new_search(spec, defined)  # refuses what cannot be searched
    try:
        with service.database.write() as db:
            change = add_study(db, spec, defined, new_study_id())
            repairs.queue_starts(change, starts)
            commit(change)
    except Conflict:
        return _reopen(service, sent)
    return service.announce()


def new_study_id() -> int:
    return secrets.randbits(62)


def add_study(
    db: Connection, spec: StudySpec, defined: Definition, study_id: int, created_at: float | None = None
) -> Change:
    now = studies.now(db)
    study = StudyRow(
        study_id, spec.name, created_at or now, bool(spec.task), max_trials=spec.max_trials, now=now
    )
    studies.add(db, study, defined)
    datasets.use(db, study, spec.task.datasets() if spec.task else [])
    return Change(db, study, spec)


def delete(service: Service, name: str) -> None:
    """Delete the study with its files, and its data sets unless another study uses them."""
    with service.database.write() as db:
        study = studies.get(db, name, lock=True)
        task = service.cache.load(db, study).spec.task
        studies.remove(db, study)
        unused = datasets.remove_unused(db, task.datasets() if task else [])
    for key in [blobs.study_key(study.id), *map(blobs.dataset_key, unused)]:
        service.blobs.remove(key)
    service.announce()


def _plan(service: Service, spec: StudySpec, task: Task) -> tuple[StudySpec, dict[str, Any], list[Params]]:
    from dialin_models.planning import plan_task

    assert spec.seed is not None
    with service.database.read() as db:
        ids = [datasets.get(db, dataset_id).id for dataset_id in task.datasets()]
    with ExitStack() as stack:
        files = {i: stack.enter_context(service.blobs.on_disk(blobs.dataset_key(i))) for i in ids}
        planned = plan_task(
            task, files, spec.space, spec.seed, service.last_upload.take(task.dataset, task.reading)
        )
    if "direction" in spec.model_fields_set and spec.direction != planned.direction:
        raise InvalidRequest(
            f"direction: the metric {planned.plan.metric} is to {planned.direction}, not to {spec.direction}. "
            "Leave direction out."
        )
    fields = {name: getattr(planned, name) for name in ("task", "space", "direction", "max_steps")}
    if spec.max_trials is None and spec.max_seconds is None:
        fields["max_trials"] = TASK_TRIALS
    starts = planned.starts if spec.strategy == "auto" else []
    return spec.model_copy(update=fields), planned.plan.model_dump(mode="json"), starts


def _snapshot(service: Service, name: str) -> list[dict[str, Any]]:
    """An earlier study's results, copied so that later changes to it never change a suggestion."""
    with service.reading(name) as (db, study):
        spec = service.cache.load(db, study).spec
        ranked = trials.best(db, study, study.next_number)
    if not ranked:
        raise InvalidRequest(f"warm_start: the study {name!r} has no complete trial to learn from.")
    half = WARM_TRIALS // 2
    kept = ranked[:half] + ranked[half :: len(ranked) // half + 1 if len(ranked) > WARM_TRIALS else 1]
    records = (scoring.record(spec, trial, []) for trial in sorted(kept, key=lambda trial: trial.number))
    return [{"number": r.number, "params": r.params, "losses": r.losses} for r in records]


def _reopen(service: Service, sent: StudySpec) -> None:
    with service.changing(sent.name) as change:
        defined = service.cache.load(change.db, change.study).definition
        larger = {}
        for path, value in _fields_sent(sent):
            original, current = (_at(path, known) for known in (defined.original, defined.spec))
            if canonical(value) in (canonical(original), canonical(current)):
                continue
            if path[0] in BUDGETS and (
                value > current if current is not None else _only_imported(change.study)
            ):
                larger[path[0]] = value
                continue
            raise Conflict(
                f"The study {sent.name!r} exists with another {_difference(path, current, value)}. "
                "Use a new name, or leave the field out to go on with the study as it is."
            )
        if larger:
            repairs.amend(change, StudyChange(**larger))


def _only_imported(study: StudyRow) -> bool:
    """A study that was imported from another tool gets its first budget from the script that goes on with it."""
    return "imported" in study.counts and study.started_at is None


def _fields_sent(sent: BaseModel, path: tuple[str, ...] = ()) -> list[tuple[tuple[str, ...], Any]]:
    found = []
    for name, value in sent.model_dump(mode="json").items():
        if name not in sent.model_fields_set or value is None:
            continue
        if (*path, name)[0] == "task" and isinstance(inner := getattr(sent, name), BaseModel):
            found += _fields_sent(inner, (*path, name))
        else:
            found.append(((*path, name), value))
    return found


def _at(path: tuple[str, ...], fields: Any) -> Any:
    for name in path:
        fields = (fields or {}).get(name)
    return fields


def _difference(path: tuple[str, ...], stored: Any, sent: Any) -> str:
    if isinstance(stored, dict) and isinstance(sent, dict):
        name = next(key for key in [*sent, *stored] if canonical(stored.get(key)) != canonical(sent.get(key)))
        return _difference((*path, name), stored.get(name), sent.get(name))
    return f"{'.'.join(path)}: it has {canonical(stored)[:200]}, and this call has {canonical(sent)[:200]}"
