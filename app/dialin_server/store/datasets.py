"""Queries on data sets, and on which studies use them."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, exists, insert, select, update

from dialin.errors import NotFound
from dialin.wire.task import Dataset
from dialin_server.store.rows import StudyRow
from dialin_server.store.sql import upsert
from dialin_server.store.tables import dataset_uses, datasets


def get(db: Connection, dataset_id: str) -> Dataset:
    row = db.execute(select(datasets).where(datasets.c.id == dataset_id)).first()
    if row is None:
        raise NotFound(f"There is no data set {dataset_id}. Upload the file to /v1/datasets first.")
    return Dataset(id=row.id, rows=row.rows, columns=row.columns)


def add(db: Connection, dataset: Dataset) -> None:
    upsert(db, datasets, [dataset.model_dump() | {"awaited": True}], "awaited")


def use(db: Connection, study: StudyRow, dataset_ids: Iterable[str]) -> None:
    for dataset_id in set(dataset_ids):
        db.execute(insert(dataset_uses), {"study_id": study.id, "dataset_id": dataset_id})
        db.execute(update(datasets).where(datasets.c.id == dataset_id).values(awaited=False))


def remove_unused(db: Connection, dataset_ids: Iterable[str], *, even_awaited: bool = False) -> list[str]:
    """Remove those that no study uses. One that was just uploaded is awaited by a study still to be made."""
    unused = ~exists().where(dataset_uses.c.dataset_id == datasets.c.id)
    query = delete(datasets).where(datasets.c.id.in_(list(dataset_ids)), unused)
    return list(
        db.scalars((query if even_awaited else query.where(~datasets.c.awaited)).returning(datasets.c.id))
    )
