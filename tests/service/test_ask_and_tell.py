"""The ask and tell path, on both databases."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.processes import Api, refused

STRATEGIES = ["auto", "gp", "tpe", "anneal", "random", "grid"]


def run_all(api, objective, workers=1):
    def work(_):
        while not (answer := api.post("/ask", wait_seconds=5))["done"]:
            for trial in answer["trials"]:
                api.tell(trial, value=objective(trial["params"]))

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, range(workers)))
    return api.trials()


def distinct(trials):
    return len({json.dumps(trial["params"], sort_keys=True) for trial in trials})


def grid(*sizes):
    return {f"p{i}": {"type": "int", "low": 1, "high": size} for i, size in enumerate(sizes)}


def test_values_keep_their_types_and_every_digit(api):
    values = [200, 1.0, 1, True, None, "1", "a\0b", 0.1 + 0.2, 2**70, [64, 64.0], {"k": False}]
    api.create(
        space={"v": {"type": "choice", "values": values}, "epochs": {"type": "int", "low": 9, "high": 9}}
    )
    trials = run_all(api, lambda params: 0.1 + 0.2)
    assert sorted(repr(trial["params"]["v"]) for trial in trials) == sorted(map(repr, values))
    assert {repr(trial["params"]["epochs"]) for trial in trials} == {"9"}
    assert api.get("/best")["value"] == 0.30000000000000004
    assert api.get()["reason"] == "exhausted"


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_nan_and_infinities_fail_as_diverged_and_are_never_best(api, direction):
    api.create(direction=direction)
    for value in ("NaN", "Infinity", "-Infinity"):
        trial = api.ask()
        assert api.tell(trial, value=value, metrics={"m": value})["failure"] == "diverged"
        assert api.tell(trial, value=value)["state"] == "failed"
        trial = api.ask()
        assert api.report(trial, (1, 0.5), (2, value))["stop"] == "stopped"
        refused(api.send(trial, "tell", value=0), 409)
        assert api.get(f"/trials/{trial['number']}")["history"][0]["reports"][1]["value"] == value
    for value in (2, 3):
        api.tell(api.ask(), value=value)
    assert api.get("/best")["value"] == (2 if direction == "minimize" else 3)
    assert api.get()["counts"]["failed"] == 6


def test_eight_workers_run_each_point_of_a_grid_once(api):
    api.create(space=grid(3, 4, 5), strategy="grid")
    trials = run_all(api, lambda params: 1, workers=8)
    assert len(trials) == distinct(trials) == 60


def test_a_conditional_grid_has_no_trials_for_inactive_parameters(api):
    momentum = {"type": "ordinal", "values": [0, 0.9], "when": {"optimizer": ["sgd"]}}
    api.create(
        space={"optimizer": {"type": "choice", "values": ["adam", "sgd"]}, "momentum": momentum},
        strategy="grid",
    )
    found = [trial["params"] for trial in run_all(api, lambda params: 1)]
    assert len(found) == 3
    assert {"optimizer": "adam"} in found


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_small_space_gives_no_configuration_twice(sqlite_server, name, strategy):
    api = Api(sqlite_server.http(), name)
    api.create(space=grid(6, 5, 4), strategy=strategy, max_trials=100)
    trials = run_all(api, lambda params: sum(params.values()), workers=2)
    assert len(trials) == distinct(trials) == 100


def test_the_budget_is_exact_with_sixteen_workers_started_twice(api):
    for _ in range(2):
        api.create(max_trials=300)
        assert len(run_all(api, lambda params: params["x"], workers=16)) == 300
    assert api.get()["counts"]["complete"] == 300


def test_no_trial_starts_after_the_time_is_up_and_added_time_counts_from_now(api):
    api.create(max_seconds=0.5)
    time.sleep(0.6)  # the clock starts at the first ask
    trial = api.ask()
    time.sleep(1.1)
    assert api.post("/ask") == {"trials": [], "done": False, "running": 1}
    api.tell(trial, value=1)
    assert (api.get()["state"], api.get()["reason"]) == ("done", "time")
    api.create(max_seconds=1.0)
    assert api.ask()["number"] == 1


def test_the_same_request_gets_the_same_trials_and_the_same_tell_succeeds(api):
    api.create(max_trials=3)
    first = api.post("/ask", count=3, request_id="r")
    assert api.post("/ask", count=3, request_id="r")["trials"] == first["trials"]
    trial = first["trials"][0]
    assert api.tell(trial, value=0.5) == api.tell(trial, value=0.5)
    assert "already has a result" in refused(api.send(trial, "tell", value=0.4), 409)
    assert len(api.trials()) == 3


def test_a_tell_can_ask_for_the_next_trial_and_be_repeated(api):
    api.create()
    trial = api.ask()
    answers = [api.tell(trial, value=1, ask={"request_id": "next"})["next"] for _ in range(2)]
    assert answers[0]["trials"] == answers[1]["trials"]
    assert len(api.trials()) == 2


def test_a_waiting_ask_is_answered_when_a_trial_comes_free(api):
    api.create(max_trials=1)
    held = api.ask()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.ask, wait_seconds=30)
        api.send(held, "release")
        assert waiting.result()["params"] == held["params"]


@pytest.mark.parametrize("strategy", ["auto", "tpe", "random"])
def test_a_seed_gives_the_same_suggestions_on_either_database(
    sqlite_server, postgresql_server, name, strategy
):
    space = {"x": {"type": "float", "low": 0, "high": 1}, "c": {"type": "choice", "values": ["a", "b"]}}
    runs = []
    for server in (sqlite_server, postgresql_server):
        api = Api(server.http(), name)
        api.create(space=space, strategy=strategy, seed=7, max_trials=25)
        runs.append([trial["params"] for trial in run_all(api, lambda params: (params["x"] - 0.3) ** 2)])
    assert runs[0] == runs[1]


@pytest.mark.parametrize("rule", [{"target_value": 3}, {"patience": 2}])
def test_a_study_ends_on_its_target_or_when_it_stops_improving(api, rule):
    api.create(**rule)
    values = iter([9, 4, 5, 3, 8, 8, 1])
    assert len(run_all(api, lambda params: next(values))) == (4 if "target_value" in rule else 6)
    assert api.get()["reason"] in ("target", "patience")
