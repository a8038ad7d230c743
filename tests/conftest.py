import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import numpy as np
import pytest

from dialin.processes import thread_limits
from tests.support.postgres import Postgres, binaries
from tests.support.processes import DIALIN, Api, Server, environment


def pytest_configure():
    os.environ.update(thread_limits(1))  # tests run side by side
    # Keep scratch files in memory where there is room: the tests sync the disk thousands of times.
    memory = Path("/dev/shm")
    if "TMPDIR" not in os.environ and os.access(memory, os.W_OK) and shutil.disk_usage(memory).free > 2**32:
        os.environ["TMPDIR"] = tempfile.tempdir = str(memory)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets beside the checkout. They may not be redistributed, so it is optional."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("no shared/ folder of real data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def needs():
    """Skip for want of a program, except in CI, which must run everything."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
        return found

    return check


@pytest.fixture(scope="session")
def postgres(needs):
    needs(binaries(), "PostgreSQL's initdb")
    cluster = Postgres()
    yield cluster
    cluster.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/dialin.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def sqlite_server(tmp_path_factory):
    running = Server(tmp_path_factory.mktemp("sqlite"))
    yield running
    running.close()


@pytest.fixture(scope="session")
def postgresql_server(tmp_path_factory, postgres):
    running = Server(tmp_path_factory.mktemp("postgresql"), postgres.new_database())
    yield running
    running.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def server(request):
    """A server on each kind of database, shared between tests."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def start_server(tmp_path):
    """Starts servers that the test has to itself."""
    started = []

    def start(database=None, **options):
        started.append(Server(tmp_path, database, **options))
        return started[-1]

    yield start
    for running in started:
        running.close()


@pytest.fixture
def name():
    return f"study-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def api(server, name):
    with server.http() as http:
        yield Api(http, name)


@pytest.fixture
def client(sqlite_server):
    with sqlite_server.client() as opened:
        yield opened


@pytest.fixture
def cli(sqlite_server, tmp_path):
    """Runs `dialin` in a scratch folder against the shared server or, with `local`, on a private one."""

    def run(*arguments, status=0, local=False):
        env = environment(home=tmp_path / "home") if local else sqlite_server.client_environment()
        command = [*DIALIN, *map(str, arguments)]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=240)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def spawn(tmp_path):
    """Starts commands in the background, and ends those that are left."""
    started = []

    def start(command, env, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(list(map(str, command)), env=env, cwd=tmp_path, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def houses(tmp_path):
    """A CSV with a category and gaps, whose `price` is linear in the rest, with noise of 1."""
    rng = np.random.default_rng(0)
    lines = ["size,age,district,price,dear"]
    for _ in range(300):
        size, age, district = rng.uniform(30, 130), rng.uniform(0, 50), rng.integers(3)
        price = 0.3 * size - 0.02 * age + 5 * district + rng.normal()
        shown_age = "" if rng.random() < 0.05 else f"{age:.1f}"
        lines.append(f"{size:.1f},{shown_age},{'NSW'[district]},{price:.2f},{'yes' if price > 28 else 'no'}")
    (tmp_path / "houses.csv").write_text("\n".join(lines) + "\n")
    return tmp_path / "houses.csv"
