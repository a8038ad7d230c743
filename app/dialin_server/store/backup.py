"""A backup is a zip: `manifest.json`, a file of JSON lines for each table, and the blobs.

It does not depend on the kind of database. It is restored at its own schema, and then migrated.
"""

import json
import re
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import IO

from sqlalchemy import Connection, MetaData, Table, func, insert, select

from dialin.errors import Conflict, InvalidData, NotFound
from dialin_server.store import blobs, schema, tables
from dialin_server.store.blobs import Blobs
from dialin_server.store.database import Database

FLEETING = ("pulse", "workers", schema.VERSION_TABLE)
BATCH = 2000


def _stored(db: Connection) -> list[Table]:
    """Our tables as the database has them, parents first, with JSON as the text that it is stored as."""
    found = MetaData()
    found.reflect(db, only=lambda name, _: name in tables.metadata.tables or name == schema.VERSION_TABLE)
    return found.sorted_tables


def write(database: Database, store: Blobs, out: IO[bytes]) -> None:
    """Back up one moment of a live service."""
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with database.snapshot() as db:
            archive.writestr("manifest.json", json.dumps({"dialin_backup": 1, "schema": schema.revision(db)}))
            for table in _stored(db):
                if table.name not in FLEETING:
                    with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as file:
                        _dump(db, table, file)
            keys = [blobs.dataset_key(found) for found in db.scalars(select(tables.datasets.c.id))]
            owned = select(tables.files.c.study_id, tables.files.c.digest).distinct()
            keys += [blobs.study_key(*found) for found in db.execute(owned)]
        for key in keys:
            try:
                with store.open(key) as blob, archive.open(f"files/{key}", "w", force_zip64=True) as file:
                    shutil.copyfileobj(blob, file)
            except NotFound as error:
                raise Conflict(f"A study was deleted during the backup, so take it again. {error}") from None


def _dump(db: Connection, table: Table, file: IO[bytes]) -> None:
    """The first line names the columns; each further line is a batch of rows."""
    file.write(json.dumps(table.c.keys()).encode() + b"\n")
    for rows in db.execute(select(table).execution_options(yield_per=BATCH)).partitions():
        file.write(json.dumps(list(map(tuple, rows))).encode() + b"\n")


def restore(file: Path, database: Database, store: Blobs) -> int:
    """Fill an empty database, in one transaction. Returns the number of studies."""
    try:
        with zipfile.ZipFile(file) as archive:
            revision = str(json.loads(archive.read("manifest.json"))["schema"])
            schema.refuse_newer(revision, "The backup")
            schema.prepare(database)
            with database.write() as db:
                _start_over(db, database)
                schema.migrate(db, revision)
                for table in _stored(db):
                    if table.name not in FLEETING:
                        _load(db, table, archive)
                schema.migrate(db, tables.REVISION)
                _load_blobs(archive, store)
                return _count(db, tables.studies)
    except OSError as error:
        raise InvalidData(f"Cannot read {file}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        if isinstance(error, InvalidData):
            raise
        raise InvalidData(f"{file} is not a whole Dialin backup ({error}). Nothing was restored.") from None


def _count(db: Connection, table: Table) -> int:
    return db.execute(select(func.count()).select_from(table)).scalar_one()


def _start_over(db: Connection, database: Database) -> None:
    named = select(tables.credentials).where(tables.credentials.c.kind == "token")
    if _count(db, tables.studies) or _count(db, tables.datasets) or db.execute(named).first():
        raise Conflict(f"{database} is not empty. Restore into a new database, so that nothing is lost.")
    for table in reversed(_stored(db)):
        table.drop(db)


def _load(db: Connection, table: Table, archive: zipfile.ZipFile) -> None:
    with archive.open(f"tables/{table.name}.jsonl") as file:
        columns = json.loads(file.readline())
        for line in file:
            db.execute(insert(table), [dict(zip(columns, row, strict=True)) for row in json.loads(line)])


def _load_blobs(archive: zipfile.ZipFile, store: Blobs) -> None:
    for name in archive.namelist():
        if found := re.fullmatch(r"files/((datasets|studies/\d+)/[0-9a-f]{64})", name):
            with archive.open(name) as content:
                store.put(found[1], content)
