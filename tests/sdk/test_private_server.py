"""The server that a client without a URL starts for itself."""

import signal
import sys

import psutil
import pytest

import dialin
from tests.support.postgres import free_port
from tests.support.processes import environment, is_alive, wait_until

SPACE = {"x": dialin.Float(0, 1)}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for setting in ("DIALIN_URL", "DIALIN_TOKEN", "DIALIN_DATABASE", "DIALIN_FILES"):
        monkeypatch.delenv(setting, raising=False)
    monkeypatch.setenv("DIALIN_HOME", str(tmp_path))
    return tmp_path


def private_servers(parent=None):
    return [child for child in psutil.Process(parent).children() if "dialin_server" in child.cmdline()]


def test_suggestions_survive_the_death_of_the_server(client):
    def run(study, between):
        for _ in range(16):
            trial = study.ask()
            between(trial.number)
            trial.tell((trial.params["x"] - 0.3) ** 2)
        return [trial.params for trial in study.trials()]

    with dialin.Client() as local:
        study = local.create_study("restarts", SPACE, seed=3)
        disturbed = run(study, lambda number: number == 10 and private_servers()[0].kill())
    assert not private_servers()
    assert disturbed == run(client.create_study("restarts", SPACE, seed=3), lambda number: None)


def test_the_server_ends_when_its_parent_is_killed(home, spawn):
    code = (
        "import dialin, time; client = dialin.Client(); print(client.studies(), flush=True); time.sleep(99)"
    )
    parent = spawn([sys.executable, "-c", code], environment(home=home))
    assert parent.stdout.readline() == "[]\n"
    (server,) = private_servers(parent.pid)
    parent.send_signal(signal.SIGKILL)
    wait_until(lambda: not is_alive(server.pid))


def test_a_file_in_use_by_another_host_is_refused(home):
    (home / "dialin.db.host").write_text("other-node")
    with dialin.Client() as local, pytest.raises(dialin.Conflict, match=r"other-node.*dialin serve"):
        local.studies()
    assert not (home / "dialin.db").exists()


def test_an_unreachable_server_gets_one_message_without_the_password():
    with pytest.raises(dialin.Unavailable, match="Cannot reach Dialin at http://127") as caught:
        dialin.Client(f"http://user:hunter2@127.0.0.1:{free_port()}", "token", retry_seconds=0.1).studies()
    assert "hunter2" not in str(caught.value)
