"""Workers and trials that crash, hang, leak or are interrupted."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import dialin
from tests.support.processes import DIALIN, Api, checked, environment, is_alive, wait_until

SPACE = {"x": dialin.Float(0, 1)}
OBJECTIVE = """
import os, pathlib, time

def slow_once(trial):
    mark = pathlib.Path("started")
    if not mark.exists():
        mark.write_text(str(os.getpid()))
        time.sleep(600)
    return trial.params["x"]
"""
SCRIPT = """
import sys, dialin, objective
study = dialin.Client().create_study("interrupted", {"x": dialin.Float(0, 1)}, max_trials=3)
study.optimize(objective.slow_once, workers=int(sys.argv[1]))
print([(trial.state, trial.attempts) for trial in study.trials()])
"""


def started_pid(folder):
    return int(wait_until(lambda: (folder / "started").exists() and (folder / "started").read_text()))


def test_the_trial_of_a_killed_worker_is_run_again(sqlite_server, client, name, spawn, tmp_path):
    (tmp_path / "objective.py").write_text(OBJECTIVE)
    study = client.create_study(name, SPACE, max_trials=1)
    command = [*DIALIN, "worker", "--study", name, "--objective", "objective:slow_once"]
    worker = spawn(command, sqlite_server.client_environment())
    child = started_pid(tmp_path)
    worker.kill()
    wait_until(lambda: not is_alive(child))
    assert spawn(command, sqlite_server.client_environment()).wait(timeout=120) == 0
    trial = study.trial(0)
    assert (trial.value, [attempt.ending for attempt in trial.history]) == (
        trial.params["x"],
        ["expired", "told"],
    )


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_an_interrupt_leaves_no_traceback_and_a_rerun_resumes(spawn, tmp_path, number, workers):
    (tmp_path / "objective.py").write_text(OBJECTIVE)
    command, env = [sys.executable, "-c", SCRIPT, workers], environment(home=tmp_path)
    script = spawn(
        command, env, process_group=0, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    child = started_pid(tmp_path)
    os.killpg(script.pid, number)  # as a terminal does
    assert (script.communicate(timeout=60)[0], script.returncode) == ("", 128 + number)
    assert not is_alive(child)
    trials = eval(spawn(command, env).communicate(timeout=25)[0])  # sooner than a lease would run out
    assert [state for state, _ in trials] == ["complete"] * 3
    assert max(attempts for _, attempts in trials) == 2


def test_limits_and_crashes_fail_the_trial_and_not_the_worker(client, name, tmp_path):
    def objective(trial):
        if trial.number == 0:
            sleepers = [
                subprocess.Popen(["sleep", "600"], start_new_session=apart) for apart in (False, True)
            ]
            (tmp_path / "pids").write_text(" ".join(str(sleeper.pid) for sleeper in sleepers))
            time.sleep(600)
        if trial.number == 1:
            hoard = b"x" * 400_000_000
            time.sleep(len(hoard))
        if trial.number == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        if trial.number == 3:
            sys.exit(7)
        return 1.0

    study = client.create_study(name, SPACE, max_trials=1)
    with pytest.raises(dialin.StudyFailed, match="time limit of 2 s"):
        study.optimize(objective, time_limit=2)
    wait_until(lambda: not any(is_alive(int(pid)) for pid in (tmp_path / "pids").read_text().split()), 5)
    study.void(0)
    study.update(max_trials=4)
    study.optimize(objective, memory_limit=300)
    errors = [trial.error for trial in study.trials()[1:]]
    assert "memory limit of 300 MB" in errors[0]
    assert "memory ran out" in errors[1]
    assert "status 7" in errors[2]
    assert study.best.number == 4


def test_a_stop_ends_a_trial_that_never_reports(client, name, tmp_path):
    def objective(trial):
        (tmp_path / "started").write_text(str(os.getpid()))
        time.sleep(600)

    study = client.create_study(name, SPACE)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(study.optimize, objective, time_limit=600)
        child = started_pid(tmp_path)
        study.stop()
        running.result(timeout=60)
    assert not is_alive(child)
    assert study.trial(0).state == "queued"


def test_a_function_that_does_not_load_spends_no_trial(client, cli, name):
    study = client.create_study(name, SPACE)
    assert (
        "No module named 'nowhere'"
        in cli("worker", "--study", name, "--objective", "nowhere:f", status=2).stderr
    )
    assert study.trials() == []


def test_studies_share_workers_fairly(start_server, houses):
    server = start_server()
    with server.client() as client, server.http() as http:
        task = {"dataset": client.upload(houses).id, "target": "price", "models": ["ridge"]}
        for name in "abc":
            client.create_study(name, task=task, strategy="random")
        Api(http, "a").post("/ask", count=2)
        asks = [
            checked(http.post("/v1/tasks/ask", json={"request_id": str(i)}))["trials"][0]
            for i in (*range(7), 0)
        ]
    assert sorted(trial["study"] for trial in asks[:7]) == [*"abbbccc"]
    assert asks[7] == asks[0]


def test_a_dask_cluster_runs_functions_and_tasks_and_survives_a_lost_worker(
    client, cli, name, tmp_path, houses
):
    distributed = pytest.importorskip("distributed")

    def objective(trial):
        trial.report(step=1, value=0.5)
        if trial.number == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        trial.attach(b"weights")
        return {"value": trial.params["x"], "pid": os.getpid()}

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**options, local_directory=tmp_path) as cluster,
        distributed.Client(cluster) as dask,
    ):
        study = client.create_study(name, SPACE, max_trials=10, pruner="none")
        study.optimize(objective, executor=dask)
        trials = study.trials("complete")
        assert len(trials) == 10
        assert trials[2].attempts > 1
        assert len({trial.metrics["pid"] for trial in trials} - {os.getpid()}) >= 2

        task = {"dataset": client.upload(houses).id, "target": "price", "models": ["ridge"]}
        study = client.create_study(f"{name}-task", task=task, max_trials=3)
        cli("worker", "--study", study.name, "--dask", cluster.scheduler_address)
        assert study.info.test.learned
