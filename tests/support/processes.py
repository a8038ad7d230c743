"""Real servers and commands, as a user would start them."""

import os
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import psutil

import dialin
from tests.support.postgres import free_port

TOKEN = "admin-secret-91c2"
DIALIN = [sys.executable, "-m", "dialin_cli"]


def environment(**settings):
    """Ours, without the developer's own Dialin settings."""
    clean = {key: value for key, value in os.environ.items() if not key.startswith("DIALIN_")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{clean['PATH']}"
    return clean | {"PATH": path} | {f"DIALIN_{key.upper()}": str(value) for key, value in settings.items()}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return found


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Server:
    """`dialin serve` on a port of its own, which it keeps across restarts."""

    def __init__(self, folder, database=None, arguments=(), wait=True, **settings):
        self.folder, self.port = Path(folder), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.database = database or f"sqlite:///{self.folder}/dialin.db"
        self.log = self.folder / f"server-{self.port}.log"
        self.env = environment(**{"home": folder, "token": TOKEN, "database": self.database} | settings)
        self.command = [*DIALIN, "serve", "--port", str(self.port), *arguments]
        self.start(wait)

    def start(self, wait=True):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stdout=log, stderr=log)
        if wait:
            wait_until(self.is_up, 120)

    def is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return httpx2.get(f"{self.url}/healthz", verify=False, trust_env=False).status_code == 200
        except httpx2.TransportError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.process.terminate()
        return self.process.wait(timeout=30)

    def client(self, **options):
        return dialin.Client(self.url, **{"token": TOKEN} | options)

    def http(self, token=TOKEN):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx2.Client(base_url=self.url, headers=headers, timeout=120, verify=False, trust_env=False)

    def client_environment(self):
        return environment(home=self.folder, url=self.url, token=TOKEN)


class Api:
    """One study through bare HTTP."""

    def __init__(self, http, name):
        self.http, self.name, self.path = http, name, f"/v1/studies/{name}"

    def create(self, **spec):
        spec.setdefault("space", {"x": {"type": "float", "low": 0, "high": 1}})
        return checked(self.http.post("/v1/studies", json={"name": self.name, "strategy": "random"} | spec))

    def get(self, path="", **query):
        return checked(self.http.get(self.path + path, params=query))

    def post(self, path, **body):
        return checked(self.http.post(self.path + path, json=body))

    def patch(self, **body):
        return checked(self.http.patch(self.path, json=body))

    def ask(self, **body):
        (trial,) = self.post("/ask", **body)["trials"]
        return trial

    def send(self, trial, verb, **body):
        """The raw answer to a tell, report, heartbeat or release."""
        return self.http.post(
            f"{self.path}/trials/{trial['number']}/{verb}", json={"lease": trial["lease"]} | body
        )

    def tell(self, trial, **body):
        return checked(self.send(trial, "tell", **body))

    def report(self, trial, *points):
        return checked(self.send(trial, "report", reports=[{"step": s, "value": v} for s, v in points]))

    def trials(self):
        return self.get("/trials", limit=1000)["trials"]


def checked(response):
    assert response.is_success, response.text
    return response.json(parse_constant=lambda name: 1 / 0)  # answers must be strict JSON


def refused(response, status):
    """The error's message, after a check of its status and shape."""
    assert response.status_code == status, response.text
    assert response.json()["error"].keys() == {"code", "message"}
    return response.json()["error"]["message"]
