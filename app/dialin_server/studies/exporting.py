"""A study as a file: JSON that imports again whole, or CSV for a spreadsheet. Both show one moment."""

import base64
import csv
import io
from collections.abc import Iterator
from typing import IO, Any

from dialin import tabular
from dialin.wire.export import ExportedAttempt, ExportedStudy, ExportedTrial
from dialin_server.store import attempts, blobs, studies, trials
from dialin_server.store.database import Connection
from dialin_server.store.rows import StudyRow, TrialRow
from dialin_server.studies import views
from dialin_server.studies.service import Service

PAGE = 500


def write_json(service: Service, name: str, out: IO[bytes]) -> None:
    with service.database.snapshot() as db:
        study = studies.get(db, name)
        loaded = service.cache.load(db, study)
        task = loaded.spec.task
        fields = {
            field: getattr(study, field, None) for field in ExportedStudy.model_fields if field != "format"
        }
        fields |= {
            field: getattr(loaded.definition, field) for field in ("spec", "original", "plan", "earlier")
        }
        fields["datasets"] = {
            i: _content(service, blobs.dataset_key(i)) for i in (task.datasets() if task else ())
        }
        out.write(ExportedStudy.model_validate(fields).model_dump_json().encode()[:-1] + b',"trials":[')
        for rows in _pages(db, study):
            for trial in _exported(service, db, study, rows):
                out.write((b",\n" if trial.number else b"\n") + trial.model_dump_json().encode())
        out.write(b"\n]}\n")


def write_csv(service: Service, name: str, out: IO[bytes]) -> None:
    with service.database.snapshot() as db:
        study = studies.get(db, name)
        params = dict.fromkeys(service.cache.load(db, study).spec.space or ())
        metrics: dict[str, Any] = {}
        for rows in _pages(db, study):
            for trial in rows:
                params.update(trial.params)
                metrics.update(trial.metrics)
        text = io.TextIOWrapper(out, "utf-8-sig", newline="")  # Excel needs the mark
        columns = [
            *tabular.FIRST,
            *(f"params_{p}" for p in params),
            *(f"metrics_{m}" for m in metrics),
            *tabular.LAST,
        ]
        writer = csv.DictWriter(text, columns)
        writer.writeheader()
        for rows in _pages(db, study):
            writer.writerows(map(_csv_row, rows))
        text.detach()


def _csv_row(trial: TrialRow) -> dict[str, Any]:
    row = tabular.flat(views.trial_info(trial))
    row |= {f"params_{n}": tabular.spelled(v) for n, v in trial.params.items() if type(v) not in (int, float)}
    return {column: tabular.as_text(cell) if isinstance(cell, str) else cell for column, cell in row.items()}


def _pages(db: Connection, study: StudyRow) -> Iterator[list[TrialRow]]:
    for after in range(-1, study.next_number - 1, PAGE):
        yield trials.page(db, study, after, PAGE)


def _exported(
    service: Service, db: Connection, study: StudyRow, rows: list[TrialRow]
) -> Iterator[ExportedTrial]:
    files = attempts.files_of(db, study, rows[0].number, rows[-1].number)
    digests = {(file.number, file.attempt, file.name): file.digest for file in files}
    for row, detail in zip(rows, views.details(db, study, rows), strict=True):
        keys = {
            f.name: blobs.study_key(study.id, digests[row.number, row.attempt, f.name]) for f in detail.files
        }
        fields = {field: getattr(row, field, None) for field in ExportedTrial.model_fields}
        fields["history"] = [ExportedAttempt(**dict(attempt)) for attempt in detail.history]
        fields["files"] = {file_name: _content(service, key) for file_name, key in keys.items()}
        yield ExportedTrial.model_validate(fields)


def _content(service: Service, key: str) -> str:
    with service.blobs.open(key) as file:
        return base64.b64encode(file.read()).decode()
