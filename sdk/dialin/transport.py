"""HTTP to the server: retries through outages, and the border at which its errors become Dialin's."""

import logging
import os
import random
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

import httpx2
from pydantic import BaseModel, ValidationError

from dialin import limits
from dialin.errors import DialinError, InvalidRequest, StorageFull, TooLarge, Unavailable, from_code
from dialin.home import local_token
from dialin.private import PrivateServer
from dialin.wire.base import Schema
from dialin.wire.service import ErrorAnswer

log = logging.getLogger("dialin")

FIRST_CONTACT_SECONDS = 4.0  # a server that has never answered is more likely a wrong address than an outage
LOOPBACK = ("127.0.0.1", "::1", "localhost")
Body = BaseModel | Path | bytes | None


class Transport:
    def __init__(self, url: str | None, token: str | None, retry_seconds: float) -> None:
        self.retry_seconds = retry_seconds
        self._private = None if url else PrivateServer()
        self._reachable: Callable[[], bool] = lambda: True
        if self._private:
            url, token, self._reachable = self._private.url, self._private.token, self._private.ensure
        self.url = _checked(url or "")
        self._token = (token or "").strip()
        if not self._token.isascii() or not self._token.isprintable():
            raise InvalidRequest("The token has characters that no token has. Copy it again.")
        if not self._token and self.url.host in LOOPBACK:
            self.url = self.url.copy_with(host="127.0.0.1") if self.url.host == "localhost" else self.url
            self._reachable = self._take_local_token
        self._base = str(self.url).rstrip("/")
        self._answered = False
        self._connect()

    @property
    def is_private(self) -> bool:
        return self._private is not None

    def _connect(self) -> None:
        self._pid = os.getpid()
        self._random = random.Random()  # the user's seeded generator is not ours to draw from
        # A proxy must not see a loopback token. Loading certificates is slow, and plain HTTP needs none.
        self._http = httpx2.Client(trust_env=self.url.host not in LOOPBACK, verify=self.url.scheme == "https")

    def _take_local_token(self) -> bool:
        """Whether it is safe to send. Once our server is gone, its token must not reach the port's next owner."""
        found = local_token(self.url.host, self.url.port or 80)
        self._token = found or self._token
        return bool(found) or not self._token

    def call(self, method: str, path: str, answer: type[Schema], body: Body = None, **options: Any) -> Schema:
        content = self.fetch(method, path, body, **options)
        try:
            return answer.model_validate_json(content)
        except ValidationError:
            raise DialinError(f"{self.url} does not answer like a Dialin server.") from None

    def fetch(self, method: str, path: str, body: Body = None, **options: Any) -> bytes:
        return self._retrying(method, path, body, httpx2.Response.read, **options)

    def download(
        self, method: str, path: str, target: Path, body: Body = None, mode: int = 0o666, **options: Any
    ) -> Path:
        """Write the answer to `target`, which appears whole or not at all."""

        def save(response: httpx2.Response) -> bytes:
            with replacing(target, mode) as file:
                file.writelines(response.iter_bytes())
            return b""

        self._retrying(method, path, body, save, **options)
        return target

    def _retrying(
        self,
        method: str,
        path: str,
        body: Body,
        read: Callable[[httpx2.Response], bytes],
        *,
        seconds: float | None = None,
        timeout: float = 600,
        outlast_full_disk: bool = False,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        """Every write can be repeated safely, so whatever may be an outage is tried again, for `seconds`."""
        started, tries, warned = time.monotonic(), 0, False
        while True:
            try:
                with self._content(body) as (content, kind):
                    request = self._request(
                        method, path, content, query, {**kind, **(headers or {})}, timeout
                    )
                    with closing(self._http.send(request, stream=True)) as response:
                        self._answered = True
                        if response.is_success or (
                            tries and (method, response.status_code) == ("DELETE", 404)
                        ):
                            return read(response)
                        raise _refusal(response)
            except httpx2.TransportError as error:
                problem: DialinError = Unavailable(
                    f"Cannot reach Dialin at {self.url}: {error or 'timed out'}."
                )
            except (Unavailable, StorageFull) as error:
                if isinstance(error, StorageFull) and not outlast_full_disk:
                    raise
                problem = error
            waited = time.monotonic() - started
            patience = self.retry_seconds if seconds is None else seconds
            if waited >= (patience if self._answered else min(patience, FIRST_CONTACT_SECONDS)):
                raise problem from None
            if waited > FIRST_CONTACT_SECONDS and not warned:
                warned = True
                log.warning("%s Trying again; no result is lost.", problem)
            time.sleep(min(0.02 * 2 ** min(tries, 10), 1.5) * self._random.uniform(0.5, 1))
            tries += 1

    def _request(
        self,
        method: str,
        path: str,
        content: Any,
        query: Mapping[str, Any] | None,
        headers: dict[str, str],
        timeout: float,
    ) -> httpx2.Request:
        if self._pid != os.getpid():  # after a fork, the parent's connections are not ours to use
            self._connect()
        if self._http.is_closed:
            raise DialinError("This client is closed. Open a new one.")
        if not self._reachable():
            raise Unavailable(f"The local server at {self.url} is not running.")
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        params = query and {key: value for key, value in query.items() if value is not None}
        waits = {"timeout": {"connect": 5.0, "read": timeout, "write": timeout, "pool": None}}
        url = self._base + path
        return httpx2.Request(method, url, params=params, headers=headers, content=content, extensions=waits)

    @contextmanager
    def _content(self, body: Body) -> Iterator[tuple[Any, dict[str, str]]]:
        if isinstance(body, BaseModel):
            content = body.model_dump_json(exclude_unset=True).encode()
            _refuse_over(len(content), limits.BODY_BYTES, "The request")
            yield content, {"Content-Type": "application/json"}
        elif isinstance(body, Path):
            _refuse_over(body.stat().st_size, limits.UPLOAD_BYTES, str(body))
            with body.open("rb") as file:
                yield file, {}
        else:
            yield body, {}

    def close(self) -> None:
        self._http.close()
        if self._private:
            self._private.close()


@contextmanager
def replacing(target: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """A file to write to, which takes the place of `target` if the block ends well."""
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}")
    try:
        draft.touch(mode)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InvalidRequest(f"Cannot write {target}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)


def _checked(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InvalidRequest("The server's URL must look like http://HOST:PORT.")
    return url.copy_with(userinfo=b"", query=None, fragment=None)


def _refuse_over(size: int, most: int, what: str) -> None:
    if size > most:
        raise TooLarge(f"{what} is larger than the limit of {most // 2**20:,} MiB.")


def _refusal(response: httpx2.Response) -> DialinError:
    try:
        return from_code(**dict(ErrorAnswer.model_validate_json(response.read()).error))
    except ValidationError:
        kind = Unavailable if response.status_code in (429, 502, 503, 504) else DialinError
        return kind(f"{response.url} answered {response.status_code} {response.reason_phrase}.")
