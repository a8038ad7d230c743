"""Makes a study from a JSON export: all of it, or nothing."""

import base64
import hashlib
import io
import json
import math
import secrets
from datetime import datetime
from pathlib import Path
from typing import Any

from dialin.errors import Conflict, InvalidData
from dialin.wire.base import parse
from dialin.wire.export import FORMAT, ExportedAttempt, ExportedStudy, ExportedTrial
from dialin.wire.space import check_space
from dialin.wire.trial import NewTrial
from dialin_server.store import attempts, blobs, trials
from dialin_server.store.rows import AttemptRow, Definition, FileRow, ReportRow, TrialRow
from dialin_server.studies import creating, files, telling
from dialin_server.studies.cache import new_search
from dialin_server.studies.change import Change
from dialin_server.studies.service import Service, commit

BATCH = 1000


def import_study(service: Service, file: Path, name: str | None) -> str:
    head, listed = _read(file)
    spec = head.spec.model_copy(update={"name": name or head.spec.name})
    fields = head.model_dump(mode="json", include={"original", "plan", "earlier"})
    defined = Definition(spec.model_dump(mode="json"), **fields)
    defined.original["name"] = spec.name
    new_search(spec, defined)  # refuses what cannot be searched
    for dataset_id in spec.task.datasets() if spec.task else ():
        with blobs.scratch_file() as path:
            path.write_bytes(base64.b64decode(head.datasets.get(dataset_id, "")))
            if spec.task is None or blobs.digest_of(path) != dataset_id:
                raise InvalidData(f"The export's data set {dataset_id} is missing or damaged.")
            files.add_dataset(service, path, spec.task.reading)

    study_id = creating.new_study_id()
    try:
        with service.database.write() as db:
            change = creating.add_study(db, spec, defined, study_id, head.created_at.timestamp())
            for start in range(0, len(listed), BATCH):
                _add_trials(
                    service, change, [parse(ExportedTrial, item) for item in listed[start : start + BATCH]]
                )
            _restore_state(change, head)
            commit(change)
    except BaseException as error:
        service.blobs.remove(blobs.study_key(study_id))
        if isinstance(error, Conflict):
            raise Conflict(
                f"A study named {spec.name!r} exists, or the export contradicts itself. Try another name."
            ) from None
        raise
    service.announce()
    return spec.name


def _read(file: Path) -> tuple[ExportedStudy, list[Any]]:
    try:
        found = json.loads(file.read_bytes())
        version, listed = int(found["format"]), list(found.pop("trials"))
    except (ValueError, TypeError, LookupError, RecursionError, OverflowError):
        raise InvalidData("This is not a study that Dialin exported as JSON.") from None
    if version > FORMAT:
        raise InvalidData(
            f"The export is from a newer release (format {version}). Upgrade Dialin to open it."
        )
    head = parse(ExportedStudy, found)
    try:
        if not check_space(head.spec.space or {}) or head.spec.seed is None:
            raise ValueError("it has no space or no seed.")
    except ValueError as error:
        raise InvalidData(f"The export is damaged: {error}") from None
    return head, listed


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None


def _add_trials(service: Service, change: Change, exported: list[ExportedTrial]) -> None:
    rows = [_trial(change, item) for item in exported]
    change.insert(*rows)
    history = [
        (row, index, attempt)
        for row, item in zip(rows, exported, strict=True)
        for index, attempt in enumerate(item.history, 1)
    ]
    if history:
        attempts.add(change.db, *(_attempt(change, *entry) for entry in history))
    reports = [
        ReportRow(
            row.study_id,
            row.number,
            index,
            r.fold or 0,
            r.step,
            None if math.isnan(r.value) else r.value,
            r.metrics or None,
        )
        for row, index, attempt in history
        for r in attempt.reports
    ]
    if reports:
        attempts.add_reports(change.db, reports)
    for row, item in zip(rows, exported, strict=True):
        for file_name, text in item.files.items():
            content = base64.b64decode(text)
            digest = hashlib.sha256(content).hexdigest()
            service.blobs.put(blobs.study_key(row.study_id, digest), io.BytesIO(content))
            attempts.add_file(
                change.db, FileRow(row.study_id, row.number, row.attempt, file_name, digest, len(content))
            )


def _trial(change: Change, item: ExportedTrial) -> TrialRow:
    if item.number != change.study.next_number or item.attempt > len(item.history):
        raise InvalidData(f"The export is damaged at trial {change.study.next_number}.")
    row = change.draft(item.kind, item.params, item.parent)
    if item.state == "complete":
        telling.conclude(change, row, NewTrial(params={}, value=item.value, metrics=item.metrics))
    elif item.state != "running":  # its lease stays behind, so it is queued again
        change.move(row, item.state)
    row.value, row.metrics, row.failure, row.error, row.output = (
        item.value,
        item.metrics,
        item.failure,
        item.error,
        item.output,
    )
    row.outcome = item.outcome.model_dump(mode="json") if item.outcome else None
    row.attempts, row.attempt, row.finished_at = len(item.history), item.attempt, _seconds(item.finished_at)
    if item.attempt:
        counted = item.history[item.attempt - 1]
        row.worker, row.started_at = counted.worker, counted.started_at.timestamp()
        for report in counted.reports:
            if math.isfinite(report.value):
                row.last_step, row.last_value = report.step, report.value
    return row


def _attempt(change: Change, trial: TrialRow, index: int, item: ExportedAttempt) -> AttemptRow:
    times = item.started_at.timestamp(), _seconds(item.ended_at) or change.now
    return AttemptRow(
        trial.study_id,
        trial.number,
        index,
        secrets.token_hex(12),
        0,
        None,
        item.worker,
        *times,
        item.ending or "released",
    )


def _restore_state(change: Change, head: ExportedStudy) -> None:
    study = change.study
    change.touch()
    study.state, study.exhausted = head.state, head.exhausted
    study.reason = "stopped" if head.state == "stopped" else None
    study.started_at, study.deadline, study.ended_at = map(
        _seconds, (head.started_at, head.deadline, head.ended_at)
    )
    study.confirming = head.confirming.model_dump() if head.confirming else None
    study.refit = {str(key): number for key, number in head.refit.items()} if head.refit else None
    if study.refit and "trial" in study.refit:
        final = trials.get(change.db, study, study.refit["trial"])
        if final.outcome is None or final.parent is None:
            raise InvalidData("The export is damaged: its model has no test score.")
