"""The way in: a connection to a Dialin server, or to a private one that it starts."""

import os
import weakref
from functools import cache
from pathlib import Path
from typing import Any, Self

from dialin.running.holding import Holder
from dialin.study import FilePath, Study
from dialin.transport import Transport
from dialin.uploads import as_file
from dialin.wire.base import check_name, parse
from dialin.wire.service import (
    IssuedToken,
    NewToken,
    Role,
    SignIn,
    TokenInfo,
    TokenList,
    WorkerInfo,
    WorkerList,
)
from dialin.wire.study import StudyInfo, StudyPage, StudySpec
from dialin.wire.task import Dataset, Reading


class Client:
    """Talks to `url` or DIALIN_URL. With neither, it starts a private server on the data under DIALIN_HOME.

    Once the server has answered, calls wait through an outage of up to `retry_seconds`.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, retry_seconds: float = 86_400
    ) -> None:
        url, token = url or os.environ.get("DIALIN_URL"), token or os.environ.get("DIALIN_TOKEN")
        self.transport = Transport(url, token, retry_seconds)
        self.holder = Holder(self.transport)
        self._finalize = weakref.finalize(self, _close, self.holder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client {self.url}>"

    @property
    def url(self) -> str:
        return str(self.transport.url).rstrip("/")

    def close(self) -> None:
        """Give back the trials that were not told, and end the private server. Also happens at exit."""
        self._finalize()

    def create_study(self, name: str, space: Any = None, **fields: Any) -> Study:
        """Create a study, or open the one with this name. Takes the fields of `POST /v1/studies`."""
        given = {
            key: value
            for key, value in ({"name": name, "space": space} | fields).items()
            if value is not None
        }
        self.transport.call("POST", "/v1/studies", StudyInfo, parse(StudySpec, given))
        return Study(self, name)

    def get_study(self, name: str) -> Study:
        study = Study(self, check_name(name, "study"))
        study.info  # noqa: B018  (raises NotFound)
        return study

    def studies(self) -> list[StudyInfo]:
        found: list[StudyInfo] = []
        after = None
        while True:
            page = self.transport.call("GET", "/v1/studies", StudyPage, query={"after": after, "limit": 200})
            found += page.studies
            if (after := page.next) is None:
                return found

    def upload(self, data: Any, **reading: Any) -> Dataset:
        """Upload a file, a folder of images or a DataFrame. `reading` settles what a file leaves ambiguous."""
        query = parse(Reading, reading).model_dump()
        with as_file(data) as file:
            return self.transport.call("POST", "/v1/datasets", Dataset, file, query=query)

    def import_study(self, file: FilePath, name: str | None = None) -> Study:
        """Make a study from a JSON export, under its own name or `name`."""
        with as_file(file) as path:
            return Study(
                self, self.transport.call("POST", "/v1/imports", StudyInfo, path, query={"name": name}).name
            )

    def backup(self, to: FilePath) -> Path:
        """Save one moment of the whole service, for `dialin restore`. Only its owner may read the file."""
        return self.transport.download("GET", "/v1/backup", Path(to), mode=0o600, timeout=86_400)

    def sign_in_link(self, study: str | None = None) -> str:
        """A link to the dashboard that signs a browser in with this client's role. It works once, for ten minutes."""
        code = self.transport.call("POST", "/v1/sign-in", SignIn).code
        return f"{self.url}/login?code={code}" + (f"&study={check_name(study, 'study')}" if study else "")

    def workers(self) -> list[WorkerInfo]:
        return self.transport.call("GET", "/v1/workers", WorkerList).workers

    def create_token(self, name: str, role: Role = "write") -> str:
        request = parse(NewToken, {"name": name, "role": role})
        return self.transport.call("POST", "/v1/tokens", IssuedToken, request).token

    def tokens(self) -> list[TokenInfo]:
        return self.transport.call("GET", "/v1/tokens", TokenList).tokens

    def revoke_token(self, name: str) -> None:
        self.transport.fetch("DELETE", f"/v1/tokens/{check_name(name, 'token')}")


def shared_client() -> Client:
    """One client for the process, for code that has no place to keep one: starting a private server takes a second."""
    return _client_for(os.getpid(), *map(os.environ.get, ("DIALIN_URL", "DIALIN_TOKEN", "DIALIN_HOME")))


@cache
def _client_for(*_: object) -> Client:
    return Client()


def _close(holder: Holder) -> None:
    try:
        holder.close()
    finally:
        holder.transport.close()
