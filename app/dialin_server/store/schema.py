"""Brings a database to this release's schema, however many servers start at once."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, inspect, text

from dialin.errors import DialinError
from dialin_server.store.database import Database
from dialin_server.store.tables import REVISION

VERSION_TABLE = "dialin_version"
MIGRATION_LOCK = 0x6469616C696E  # "dialin"


def prepare(database: Database) -> None:
    with _alone_with_file(database):
        with database.read() as db:
            if database.file:
                db.exec_driver_sql("PRAGMA journal_mode = WAL")
            if revision(db) == REVISION:
                return
        with database.write() as db:
            migrate(db, REVISION)


def revision(db: Connection) -> str | None:
    if not inspect(db).has_table(VERSION_TABLE):
        return None
    found: str | None = db.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return found


def refuse_newer(found: str | None, what: str) -> None:
    if found is not None and found > REVISION:
        raise DialinError(
            f"{what} is from a newer release of Dialin (schema {found}; this one knows up to {REVISION}). "
            "Upgrade Dialin to open it. Nothing was changed."
        )


def migrate(db: Connection, target: str) -> None:
    """Run the migrations up to `target`, inside the caller's transaction."""
    from alembic import command, config  # a third of a second, which most starts can do without

    if db.dialect.name == "postgresql":
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
    refuse_newer(revision(db), "The database")
    settings = config.Config(attributes={"connection": db, "version_table": VERSION_TABLE})
    settings.set_main_option("script_location", "dialin_migrations:.")
    command.upgrade(settings, target)


@contextmanager
def _alone_with_file(database: Database) -> Iterator[None]:
    """SQLite does not wait for its lock while it turns on WAL, so starting servers take turns."""
    if database.file is None:
        yield
        return
    with database.file.with_name(f"{database.file.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
