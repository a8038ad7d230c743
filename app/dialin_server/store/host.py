"""Keeps a SQLite file to one host at a time. Its write-ahead log needs memory that hosts cannot share."""

import socket
import time
from contextlib import suppress
from pathlib import Path

from dialin.errors import Conflict

STALE_SECONDS = 15


class HostMark:
    """A file beside the database that names the host using it, kept fresh while a server runs."""

    def __init__(self, database: Path) -> None:
        self.database = database
        self.path = database.with_name(f"{database.name}.host")
        self.host = socket.gethostname()

    def claim(self) -> None:
        with suppress(FileNotFoundError):
            other = self.path.read_text()
            if other not in ("", self.host) and time.time() - self.path.stat().st_mtime < STALE_SECONDS:
                raise Conflict(
                    f"{self.database} is in use on the host {other}, and SQLite is not safe across hosts. "
                    "Run `dialin serve` on one host and set DIALIN_URL on the others."
                )
        self.refresh()

    def refresh(self) -> None:
        with suppress(OSError):  # on a full disk the database itself says so
            self.path.touch()
            with self.path.open("r+") as mark:
                mark.write(self.host)
                mark.truncate()

    def drop(self) -> None:
        self.path.unlink(missing_ok=True)
