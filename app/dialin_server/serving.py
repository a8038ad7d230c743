"""Runs the application on a socket until it is told to stop."""

import gc
import signal
import socket
from collections.abc import Callable
from types import FrameType

import uvicorn

from dialin.errors import InvalidRequest
from dialin.home import home
from dialin_server.api.app import create_app
from dialin_server.api.hub import Hub
from dialin_server.store.database import database_url
from dialin_server.studies.access import Access
from dialin_server.studies.upkeep import open_service


def locations(database: str | None, files: str | None) -> tuple[str, str]:
    """Where the database and the files are. Files go beside a SQLite database, else under DIALIN_HOME."""
    database = database or str(home() / "dialin.db")
    url = database_url(database)
    beside = f"{url.database}.files" if url.get_backend_name() == "sqlite" else None
    return database, files or beside or str(home() / "files")


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InvalidRequest(
            f"Cannot listen on {host}:{port}: {error}. Try another --host or --port."
        ) from None


def serve(
    listener: socket.socket,
    token: str,
    database: str | None,
    files: str | None,
    on_ready: Callable[[Access], None],
    before_exit: Callable[[], None] = lambda: None,
) -> None:
    """Serve until SIGINT or SIGTERM. `before_exit` runs while requests are still answered."""
    with open_service(*locations(database, files)) as service:
        hub = Hub(service, Access(service.database, token))
        config = uvicorn.Config(
            create_app(hub),
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
        )
        server = _Server(config, hub, before_exit)
        for number in (
            signal.SIGINT,
            signal.SIGTERM,
        ):  # uvicorn hands the signal back to this when it is done
            signal.signal(number, server.handle_exit)
        gc.freeze()  # the collector need never look through the libraries again
        gc.set_threshold(10_000)  # nor through a large study after every 700 new objects
        gc.enable()
        on_ready(hub.access)
        server.run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, hub: Hub, before_exit: Callable[[], None]) -> None:
        super().__init__(config)
        self._hub = hub
        self._before_exit = before_exit

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.force_exit, self.should_exit = self.should_exit and sig == signal.SIGINT, True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._hub.run(self._before_exit)
        self._hub.close()
        await super().shutdown(sockets)
