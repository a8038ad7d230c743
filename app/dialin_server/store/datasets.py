"""Queries on data sets, and on which studies use them."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, exists, insert, select

from dialin.errors import NotFound
from dialin.wire.task import Dataset
from dialin_server.store import studies
from dialin_server.store.rows import StudyRow
from dialin_server.store.sql import upsert
from dialin_server.store.tables import dataset_uses, datasets


def get(db: Connection, dataset_id: str) -> Dataset:
    row = db.execute(select(datasets).where(datasets.c.id == dataset_id)).first()
    if row is None:
        raise NotFound(f"There is no data set {dataset_id}. Upload the file to /v1/datasets first.")
    return Dataset(id=row.id, rows=row.rows, columns=row.columns)


def add(db: Connection, dataset: Dataset) -> None:
    upsert(db, datasets, [dataset.model_dump() | {"uploaded_at": studies.now(db)}], "uploaded_at")


def use(db: Connection, study: StudyRow, dataset_ids: Iterable[str]) -> None:
    for dataset_id in set(dataset_ids):
        db.execute(insert(dataset_uses), {"study_id": study.id, "dataset_id": dataset_id})


def remove_unused(db: Connection, dataset_ids: Iterable[str], uploaded_by: float) -> list[str]:
    """Remove those that no study uses, unless they were uploaded again after `uploaded_by`."""
    unused = ~exists().where(dataset_uses.c.dataset_id == datasets.c.id)
    query = delete(datasets).where(datasets.c.id.in_(list(dataset_ids)), unused)
    return list(db.scalars(query.where(datasets.c.uploaded_at <= uploaded_by).returning(datasets.c.id)))
