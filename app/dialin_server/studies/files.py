"""Files that go with studies: data sets, what trials attach, and a task's model."""

from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

from dialin import limits
from dialin.errors import Conflict, NotFound, TooLarge
from dialin.wire.task import ColumnRole, Dataset, Reading
from dialin.wire.trial import FileInfo
from dialin_server.store import attempts, blobs, datasets, trials
from dialin_server.store.blobs import Blobs
from dialin_server.store.database import Connection
from dialin_server.store.rows import FileRow, StudyRow
from dialin_server.studies.service import Service
from dialin_server.studies.telling import MODEL_FILE

if TYPE_CHECKING:
    from dialin_models.modelfile import Model


def add_dataset(service: Service, file: Path, reading: Reading) -> Dataset:
    """Keep the file as it is, once it is known to be readable."""
    from dialin_models.reading import read_table
    from dialin_models.text.vectors import is_vector_file

    dataset = Dataset(id=blobs.digest_of(file), rows=0, columns=[])
    if not is_vector_file(file):
        table = read_table(file, reading)
        dataset.rows, dataset.columns = table.rows, table.names
        service.last_upload.keep(dataset.id, reading, table)
    with file.open("rb") as content:
        service.blobs.put(blobs.dataset_key(dataset.id), content)
    with service.database.write() as db:
        datasets.add(db, dataset)
    return dataset


def open_dataset(service: Service, dataset_id: str) -> IO[bytes]:
    with service.database.read() as db:
        datasets.get(db, dataset_id)
    return service.blobs.open(blobs.dataset_key(dataset_id))


def dataset_columns(service: Service, dataset_id: str, reading: Reading) -> list[ColumnRole]:
    from dialin_models.reading import describe, read_table

    with service.database.read() as db:
        datasets.get(db, dataset_id)
    with service.blobs.on_disk(blobs.dataset_key(dataset_id)) as file:
        return describe(read_table(file, reading))


def delete_dataset(service: Service, dataset_id: str) -> None:
    with service.database.write() as db:
        datasets.get(db, dataset_id)
        if not datasets.remove_unused(db, [dataset_id], even_awaited=True):
            raise Conflict("A study uses this data set. Delete the study, and the data set goes with it.")
    service.blobs.remove(blobs.dataset_key(dataset_id))


def attach(service: Service, name: str, number: int, lease: str, file_name: str, file: Path) -> FileInfo:
    with service.reading(name) as (db, study):
        _, attempt = attempts.leased(db, study, number, lease)
        others = [f for f in attempts.files_of(db, study, number, number) if f.attempt == attempt.attempt]
    if sum(other.name != file_name for other in others) >= limits.FILES_PER_TRIAL:
        raise TooLarge(f"A trial can have {limits.FILES_PER_TRIAL} files at most. Attach an archive instead.")
    row = FileRow(study.id, number, attempt.attempt, file_name, blobs.digest_of(file), file.stat().st_size)
    with file.open("rb") as content:
        service.blobs.put(blobs.study_key(study.id, row.digest), content)
    with service.changing(name) as change:
        attempts.add_file(change.db, row)
    return FileInfo(name=row.name, size=row.size)


def open_file(service: Service, name: str, number: int, file_name: str) -> IO[bytes]:
    with service.reading(name) as (db, study):
        return service.blobs.open(_file_key(db, study, number, file_name))


def open_model(service: Service, name: str) -> IO[bytes]:
    return service.blobs.open(_model_key(service, name))


def model(service: Service, name: str) -> "Model":
    return _loaded_model(service.blobs, _model_key(service, name))


@lru_cache(maxsize=8)
def _loaded_model(store: Blobs, key: str) -> "Model":
    from dialin_models.modelfile import load_model

    with store.open(key) as content:
        return load_model(content.read())


def _model_key(service: Service, name: str) -> str:
    with service.reading(name) as (db, study):
        if not study.refit or "trial" not in study.refit:
            why = "its search and refit have not ended" if study.has_task else "it has no task"
            raise NotFound(f"The study {name!r} has no model: {why}.")
        return _file_key(db, study, study.refit["trial"], MODEL_FILE)


def _file_key(db: Connection, study: StudyRow, number: int, file_name: str) -> str:
    trial = trials.get(db, study, number)
    for file in attempts.files_of(db, study, number, number):
        if (file.attempt, file.name) == (trial.attempt, file_name):
            return blobs.study_key(study.id, file.digest)
    raise NotFound(f"Trial {number} has no file named {file_name!r}.")
