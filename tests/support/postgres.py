"""A real PostgreSQL that the tests start, stop and kill."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

PASSWORD = "pg-secret-4f7a"


def binaries():
    """The folder with initdb and pg_ctl, or None. Debian keeps them off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, user="dialin", password=PASSWORD):
        self.user, self.password, self.port = user, password, free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="dialin-pg-"))
        self._owner = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        (self._folder / "password").write_text(password)
        if self._owner:
            shutil.chown(self._folder, self._owner)
        self._run("initdb", "-U", user, "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
        self.start()

    def _run(self, program, *arguments, check=True):
        command = [binaries() / program, "-D", "data", *arguments]
        return subprocess.run(command, cwd=self._folder, user=self._owner, check=check, capture_output=True)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -N 200"
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        """Without a checkpoint, so that the next start recovers as it would after a crash."""
        self._run("pg_ctl", "stop", "-w", "-m", "immediate", check=False)

    def kill(self):
        main = psutil.Process(int((self._folder / "data/postmaster.pid").read_text().split()[0]))
        main.suspend()
        processes = [*main.children(), main]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)
        psutil.wait_procs(processes, timeout=5)
        for lock in (self._folder / "data/postmaster.pid", *self._folder.glob(".s.PGSQL*")):
            lock.unlink()

    def url(self, database):
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, name=None):
        name = name or f"db_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)
