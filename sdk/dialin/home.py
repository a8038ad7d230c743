"""DIALIN_HOME, and the token that `dialin serve` keeps there when it is given none."""

import fcntl
import os
import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dialin.errors import InvalidRequest


def home() -> Path:
    folder = Path(os.environ.get("DIALIN_HOME") or "~/.dialin").expanduser().absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidRequest(
            f"Cannot use {folder} ({error.strerror}). Set DIALIN_HOME to a folder."
        ) from None
    return folder


def new_token() -> str:
    return f"dialin_{secrets.token_urlsafe(32)}"


def token_file() -> Path:
    """The file with the local admin token: made whole on first use, and readable by its owner only."""
    path = home() / "token"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(new_token())
            draft.flush()
            os.link(draft.name, path)
    return path


def _sign(address: str, port: int) -> Path:
    return home() / f"serving-{socket.gethostname()}-{address}-{port}"


@contextmanager
def serving_with_local_token(address: str, port: int) -> Iterator[None]:
    """Show clients that this address is our server's. The lock ends with the process, however that ends."""
    sign = _sign(address, port)
    with sign.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            sign.unlink(missing_ok=True)


def local_token(address: str, port: int) -> str | None:
    """The local token, if the server that uses it is listening at this address right now."""
    try:
        with _sign(address, port).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return token_file().read_text().strip()
    except OSError:
        pass
    return None
