"""Connections and transactions, and the border at which the driver's errors become Dialin's."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, exc, make_url

from dialin.errors import Conflict, DialinError, InvalidRequest, StorageFull, Unavailable

__all__ = ["Connection", "Database"]

SETTINGS = {
    "sqlite": ["PRAGMA foreign_keys = ON", "PRAGMA fullfsync = ON", "PRAGMA wal_autocheckpoint = 4000"],
    "postgresql": [
        "SET synchronous_commit = on",
        "SET idle_in_transaction_session_timeout = '30s'",  # a frozen replica must not keep a study locked
        "SET enable_seqscan = off",  # a plan made while a table was small is kept while it grows
        "SET jit = off",
    ],
}
DRIVER_OPTIONS: dict[str, dict[str, Any]] = {
    "sqlite": {"timeout": 60},
    "postgresql": {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 30_000},
}
DISK_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE, "53100")
SQLITE_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PROTOCOL)


def database_url(text: str) -> URL:
    """A `postgresql://` or `sqlite:///` URL, or the path of a SQLite file."""
    if "://" not in text:
        return URL.create("sqlite", database=str(Path(text).expanduser().absolute()))
    try:
        url = make_url(text.replace("postgres://", "postgresql://", 1))
    except (exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in SETTINGS or url.database in (":memory:", None, ""):
        raise InvalidRequest("The database must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH.")
    return url


class Database:
    def __init__(self, url: str) -> None:
        self.url = database_url(url)
        backend = self.url.get_backend_name()
        self.file = Path(self.url.database or "") if backend == "sqlite" else None
        if self.file and not os.access(self.file.absolute().parent, os.W_OK):
            raise InvalidRequest(
                f"Cannot keep a database at {self.file}: its folder is missing or read-only."
            )
        # The driver stays in autocommit and `write` opens transactions itself: a read is then one round
        # trip, and SQLite takes its write lock at the start, where waiting for it is safe.
        self.engine = create_engine(
            self.url,
            isolation_level="AUTOCOMMIT",
            connect_args=DRIVER_OPTIONS[backend],
            pool_size=18,
            max_overflow=12,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        # SQLite has one writer. Queueing here is faster than its busy handler, which sleeps.
        self._one_writer: AbstractContextManager[Any] = threading.Lock() if self.file else nullcontext()

        @event.listens_for(self.engine, "connect")
        def configure(connection: Any, _: object) -> None:
            for setting in SETTINGS[backend]:
                connection.execute(setting)

    def __str__(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as db:
                yield db
        except (exc.DBAPIError, exc.TimeoutError) as error:
            translated = self._translate(error)
            if translated is None:
                raise
            raise translated from None

    @contextmanager
    def write(self, *, synced: bool = True) -> Iterator[Connection]:
        """One transaction, durable when the block ends. The pool rolls back whatever is left open.

        On SQLite, one that is not `synced` becomes durable with the next that is: only a power cut can lose
        it, and that ends this server too. PostgreSQL could restart in between, so it always syncs.
        """
        with self._one_writer, self.read() as db:
            if self.file and db.info.get("synced") != synced:
                db.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
                db.info["synced"] = synced
            db.exec_driver_sql("BEGIN IMMEDIATE" if self.file else "BEGIN")
            yield db
            db.exec_driver_sql("COMMIT")

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads that all see one moment, and block no writer."""
        with self.read() as db:
            db.exec_driver_sql("BEGIN" if self.file else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            if not self.file:  # it locks nothing, so it may take its time
                db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield db

    def close(self) -> None:
        self.engine.dispose()

    def _translate(self, error: exc.DBAPIError | exc.TimeoutError) -> DialinError | None:
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlite_errorcode", None) or getattr(cause, "sqlstate", None)
        reason = str(cause).partition("\n")[0]
        if code in DISK_FULL:
            return StorageFull(
                f"The database cannot write ({reason}): its disk is full. Nothing stored is harmed. "
                "Free some space and try again."
            )
        if isinstance(error, exc.IntegrityError):
            return Conflict(f"Another request got there first ({reason}).")
        if isinstance(code, int) and code & 0xFF not in SQLITE_PASSING:  # waiting would not mend it
            return DialinError(f"{self.file} cannot be used as Dialin's database: {reason}.")
        gone = getattr(error, "connection_invalidated", False)
        if gone or isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError):
            return Unavailable(f"The database {self} is not available: {reason}")
        return None
