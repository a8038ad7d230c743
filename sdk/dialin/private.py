"""The private server of a client that was given no URL: a child process on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

from dialin.errors import DialinError, from_code
from dialin.home import home, new_token
from dialin.processes import thread_limits


class PrivateServer:
    """Starts at once, and is waited for only at the first request, so that the caller can do other work."""

    def __init__(self) -> None:
        self.token = new_token()
        self._owner = os.getpid()
        self._environment = os.environ | thread_limits(1) | {"DIALIN_HOME": str(home())}
        self._folder = Path.cwd()
        self._lock = threading.Lock()
        # We keep the port, so that nobody else can take it and be sent our token.
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._start()

    def _start(self) -> None:
        descriptor = self._listener.fileno()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "dialin_server", str(descriptor), str(self._owner)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            cwd=self._folder,
            pass_fds=[descriptor],
            start_new_session=True,  # Ctrl-C must not reach it before we have given our trials back
            text=True,
        )
        self._ready = False
        assert self._process.stdin is not None
        with self._process.stdin as pipe:
            pipe.write(f"{self.token}\n")

    def ensure(self) -> bool:
        """Wait until it serves. If it has died, start it again."""
        with self._lock:
            if self._owner == os.getpid() and self._process.poll() is not None and self._ready:
                self._start()
            if not self._ready:
                self._await_start()
        return True

    def _await_start(self) -> None:
        assert self._process.stdout is not None
        line = self._process.stdout.readline()
        self._process.stdout.close()
        self._ready = True
        if line.strip() != "{}":
            status = self._process.wait()
            if line:
                raise from_code(**json.loads(line))
            raise DialinError(f"Dialin's local server ended with status {status} as it started.")

    def close(self) -> None:
        if self._owner != os.getpid():  # a forked copy of the client does not own the server
            return
        self._listener.close()
        self._process.terminate()
        try:
            self._process.wait(timeout=15)
        except subprocess.TimeoutExpired:
            self._process.kill()
        assert self._process.stdout is not None
        self._process.stdout.close()
