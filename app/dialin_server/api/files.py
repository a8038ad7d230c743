"""Routes for data sets, trial files, models and predictions."""

import io
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError

from dialin import limits
from dialin.errors import TooLarge
from dialin.wire.base import Label, Name, refusal
from dialin.wire.service import Predictions, Rows
from dialin.wire.study import StudyInfo
from dialin.wire.task import ColumnRole, Dataset, DatasetId, Reading
from dialin.wire.trial import FileInfo
from dialin_server.api.guard import PathName, PathNumber, guarded
from dialin_server.api.hub import Shared
from dialin_server.api.transfer import FILE_TYPES, GIVES_FILE, TAKES_FILE, download, received, spooled
from dialin_server.studies import exporting, files, importing, views
from dialin_server.studies.service import Service

reading = guarded("read", "Data and models", most_bytes=limits.UPLOAD_BYTES)
working = guarded("worker", "Running trials", most_bytes=limits.UPLOAD_BYTES)
writing = guarded("write", "Data and models", most_bytes=limits.UPLOAD_BYTES)
TRIAL_FILE = "/studies/{name}/trials/{number}/files/{file_name}"
JSON = "application/json"
TAKES_ROWS = {"requestBody": {"content": {JSON: {"schema": Rows.model_json_schema()}, **FILE_TYPES}}}


@writing.post("/datasets", openapi_extra=TAKES_FILE)
async def upload_dataset(request: Request, hub: Shared, options: Annotated[Reading, Query()]) -> Dataset:
    """Upload a table or images. The id is the content's SHA-256, so uploading again changes nothing."""
    async with received(request) as file:
        return await run_in_threadpool(files.add_dataset, hub.service, file, options)


@reading.get("/datasets/{dataset_id}/file", **GIVES_FILE)
def download_dataset(dataset_id: DatasetId, hub: Shared) -> Response:
    """The file as it was uploaded."""
    return download(files.open_dataset(hub.service, dataset_id), dataset_id)


@reading.get("/datasets/{dataset_id}/columns")
def describe_dataset(
    dataset_id: DatasetId, hub: Shared, options: Annotated[Reading, Query()]
) -> list[ColumnRole]:
    """Each column as it is understood."""
    return files.dataset_columns(hub.service, dataset_id, options)


@writing.delete("/datasets/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: DatasetId, hub: Shared) -> None:
    """Delete a data set that no study uses."""
    files.delete_dataset(hub.service, dataset_id)


@reading.get("/studies/{name}/export", **GIVES_FILE)
def export_study(name: PathName, hub: Shared, format: Literal["json", "csv"] = "json") -> Response:
    """The study as JSON, whole and with its files, or its trials as CSV."""
    write = exporting.write_json if format == "json" else exporting.write_csv
    return download(spooled(partial(write, hub.service, name)), f"{name}.{format}")


@writing.post("/imports", openapi_extra=TAKES_FILE)
async def import_study(request: Request, hub: Shared, name: Name | None = None) -> StudyInfo:
    """Make a study from a JSON export, under its own name or `name`."""
    async with received(request) as file:
        name = await run_in_threadpool(importing.import_study, hub.service, file, name)
    return await run_in_threadpool(views.study, hub.service, name)


@working.put(TRIAL_FILE, openapi_extra=TAKES_FILE)
async def attach_file(
    name: PathName,
    number: PathNumber,
    file_name: PathName,
    dialin_lease: Annotated[Label, Header()],
    request: Request,
    hub: Shared,
) -> FileInfo:
    """Keep a file, such as a checkpoint, with a trial."""
    async with received(request) as file:
        return await run_in_threadpool(files.attach, hub.service, name, number, dialin_lease, file_name, file)


@reading.get(TRIAL_FILE, **GIVES_FILE)
def download_file(name: PathName, number: PathNumber, file_name: PathName, hub: Shared) -> Response:
    """A file that a trial attached."""
    return download(files.open_file(hub.service, name, number, file_name), file_name)


@reading.get("/studies/{name}/model", **GIVES_FILE)
def download_model(name: PathName, hub: Shared) -> Response:
    """A task's trained model with its preprocessing, for `dialin predict`."""
    return download(files.open_model(hub.service, name), f"{name}.dialin")


@reading.post(
    "/studies/{name}/predict",
    openapi_extra=TAKES_ROWS,
    response_model=Predictions,
    responses={200: {"content": {"text/csv": {}}}},
)
async def predict(
    name: PathName, request: Request, hub: Shared, options: Annotated[Reading, Query()]
) -> Predictions | Response:
    """Predict with a task's model. JSON rows get JSON; a file gets CSV, unless `Accept` asks for JSON."""
    if request.headers.get("content-type", "").startswith(JSON):
        return await run_in_threadpool(_predict_rows, hub.service, name, await _json_body(request))
    async with received(request) as file:
        as_json = request.headers.get("accept") == JSON
        return await run_in_threadpool(_predict_file, hub.service, name, file, options, as_json)


async def _json_body(request: Request) -> bytearray:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.BODY_BYTES:
            raise TooLarge(
                f"JSON rows may take {limits.BODY_BYTES // 2**20} MiB at most. Send a file instead."
            )
    return body


def _predict_rows(service: Service, name: str, body: bytearray) -> Predictions:
    from dialin_models.reading import table_from_records

    try:
        rows = Rows.model_validate_json(body).rows
    except ValidationError as error:
        raise refusal(error.errors()) from None
    return _as_json(files.model(service, name).predict(table_from_records(rows)))


def _as_json(found: Mapping[str, Any]) -> Predictions:
    columns = {column: values.tolist() for column, values in found.items()}
    return Predictions(predictions=columns.pop("prediction"), probabilities=columns)


def _predict_file(
    service: Service, name: str, file: Path, options: Reading, as_json: bool
) -> Predictions | Response:
    from dialin_models.modelfile import write_csv
    from dialin_models.reading import read_table

    found = files.model(service, name).predict(read_table(file, options))
    if as_json:
        return _as_json(found)
    write_csv(found, out := io.StringIO())
    return download(io.BytesIO(out.getvalue().encode()), f"{name}-predictions.csv", "text/csv")
