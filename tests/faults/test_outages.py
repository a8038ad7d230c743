"""Servers and databases that crash, start together, fill their disk or lose their answers."""

import os
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import dialin
from benchmarks import chaos
from tests.support.postgres import Postgres, binaries
from tests.support.processes import TOKEN, Api, checked, environment, refused, wait_until
from tests.support.proxy import Proxy

SPACE = {"x": dialin.Float(0, 1)}
START = """
import sys
from dialin_server.store import database, schema
import alembic.command
print(flush=True)
sys.stdin.readline()
schema.prepare(database.Database(sys.argv[1]))
"""


@pytest.fixture
def own_postgres(needs):
    needs(binaries(), "PostgreSQL's initdb")
    with closing(Postgres()) as cluster:
        yield cluster


def test_workers_wait_out_half_a_second_and_a_minute_without_postgresql(own_postgres, start_server):
    server = start_server(own_postgres.new_database())
    with server.client() as client, ThreadPoolExecutor(4) as pool:
        study = client.create_study("outage", SPACE, strategy="random", max_trials=60)
        held = study.ask()  # its lease of 30 s is shorter than the outage
        workers = [
            pool.submit(study.optimize, lambda trial: time.sleep(0.3) or trial.params["x"]) for _ in range(4)
        ]
        for seconds in (0.5, 60):
            time.sleep(0.5)
            own_postgres.stop()
            assert "127.0.0.1" not in refused(server.http().get("/healthz"), 503)
            time.sleep(seconds)
            own_postgres.start()
        wait_until(lambda: study.info.counts.complete == 59)
        held.tell(held.params["x"])
        for worker in workers:
            worker.result()
        assert [(trial.value, trial.attempts) for trial in study.trials()] == [
            (t.params["x"], 1) for t in study.trials()
        ]
    assert own_postgres.password not in server.log.read_text()


@pytest.mark.parametrize("kind", ["postgresql", "sqlite"])
def test_chaos_loses_and_doubles_nothing(request, tmp_path, kind):
    postgres = request.getfixturevalue("own_postgres") if kind == "postgresql" else None
    found = chaos.run(tmp_path, postgres, trials=250, clients=4, seed=1, lease_seconds=4, calm_seconds=1)
    assert not any(found["faults"].values()), found
    assert len(found["killed"]) == 3
    assert found["answers dropped"]


def test_sixteen_processes_start_at_once_on_an_empty_database(database_url, spawn):
    starters = [
        spawn([sys.executable, "-c", START, database_url], environment(), stdin=-1) for _ in range(16)
    ]
    for starter in starters:
        starter.stdout.readline()
    for starter in starters:
        starter.stdin.close()
    assert [(starter.wait(), starter.stdout.read()) for starter in starters] == [(0, "")] * 16


def test_no_lock_error_reaches_32_clients_and_a_reader_on_one_sqlite_file(start_server):
    replicas = [start_server(wait=False), start_server()]
    wait_until(replicas[0].is_up)
    apis = [
        Api(replicas[index % 2].http(), "busy") for index in range(33)
    ]  # bare HTTP, so nothing is retried
    apis[0].create(max_trials=320)

    def work(api):
        while trials := api.post("/ask")["trials"]:
            api.tell(trials[0], value=1)

    with ThreadPoolExecutor(32) as pool:
        workers = [pool.submit(work, api) for api in apis[1:]]
        while not all(worker.done() for worker in workers):
            apis[0].trials()
        for worker in workers:
            worker.result()
    assert apis[0].get()["counts"]["complete"] == 320


def test_dropped_answers_add_no_trial_and_no_error(sqlite_server, name):
    def objective(trial):
        trial.report(step=1, value=1)
        trial.attach(b"weights")
        return trial.params["x"]

    with closing(Proxy([sqlite_server.port], drop=0.3)) as proxy, dialin.Client(proxy.url, TOKEN) as client:
        study = client.create_study(name, SPACE, strategy="random", pruner="none", max_trials=15)
        study.optimize(objective)
        for _ in range(5):
            study.add({"x": 0.5}, 2)
        assert [(trial.state, trial.attempts) for trial in study.trials()] == [("complete", 1)] * 15 + [
            ("complete", 0)
        ] * 5
        assert len(study.trial(3).history[0].reports) == 1
        study.delete()
        assert proxy.dropped > 10


def test_after_all_servers_were_down_a_holder_has_time_to_return(start_server):
    server = start_server()
    api = Api(server.http(), "grace")
    api.create(max_trials=1)
    trial = api.ask(lease_seconds=2)
    server.kill()
    time.sleep(2.1)
    server.start()
    assert api.post("/ask")["trials"] == []
    assert checked(api.send(trial, "heartbeat"))["stop"] is None


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux to limit another process's files")
def test_a_full_disk_gives_a_clear_error_and_harms_nothing(start_server):
    server = start_server()
    api = Api(server.http(), "full")
    api.create()
    api.tell(api.ask(), value=1)
    trial = api.ask()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    assert "disk is full" in refused(api.send(trial, "tell", value=2), 507)
    assert "disk is full" in refused(api.http.post("/v1/datasets", content=os.urandom(10**5)), 507)
    assert api.get("/best")["value"] == 1
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    api.tell(trial, value=2)
    assert [trial["value"] for trial in api.trials()] == [1, 2]


def test_a_slow_suggestion_blocks_no_other_study(sqlite_server, name):
    slow, quick = Api(sqlite_server.http(), name), Api(sqlite_server.http(), f"{name}-quick")
    slow.create(strategy="tpe", space={f"x{i}": {"type": "float", "low": 0, "high": 1} for i in range(10)})
    slow.post(
        "/trials", trials=[{"params": {f"x{i}": n / 40 for i in range(10)}, "value": n} for n in range(30)]
    )
    quick.create()
    with ThreadPoolExecutor(40) as pool:
        first = pool.submit(slow.post, "/ask", count=100)
        time.sleep(0.1)
        others = [pool.submit(slow.ask) for _ in range(30)]  # more than the server has threads for trials
        quick.tell(quick.ask(), value=1)
        assert not first.done()
        assert len({other.result()["number"] for other in others}) == 30


def test_sigterm_answers_waiting_asks_and_exits_cleanly(start_server):
    server = start_server(arguments=["--workers", "1"])
    api = Api(server.http(), "closing")
    api.create()
    api.patch(state="paused")
    wait_until(lambda: checked(api.http.get("/v1/workers"))["workers"])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.post, "/ask", wait_seconds=60, worker="waiter")
        wait_until(lambda: "waiter" in api.http.get("/v1/workers").text)
        assert server.close() == 0
        assert waiting.result()["trials"] == []
    assert "Traceback" not in server.log.read_text()
