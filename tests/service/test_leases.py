"""Lost trials, late results, and pausing, on both databases."""

import time

import pytest

from tests.support.processes import checked, refused


def ask_and_lose(api):
    trial = api.ask(lease_seconds=0.05)
    time.sleep(0.07)
    return trial


@pytest.mark.parametrize("first", ["old", "new"])
def test_when_both_holders_tell_the_first_result_counts(api, first):
    api.create(max_trials=1)
    holders = {"old": ask_and_lose(api), "new": api.ask()}
    assert holders["old"]["params"] == holders["new"]["params"]
    api.tell(holders.pop(first), value=1)
    (other,) = holders.values()
    assert checked(api.send(other, "heartbeat"))["stop"] == "superseded"
    assert api.send(other, "tell", value=2).json()["error"]["code"] == "superseded"
    assert [(trial["state"], trial["value"]) for trial in api.trials()] == [("complete", 1)]


def test_an_expired_lease_cannot_end_a_newer_attempt(api):
    api.create(max_trials=1)
    old, new = ask_and_lose(api), api.ask()
    refused(api.send(old, "tell", error="boom"), 409)
    assert api.report(old, (1, "NaN"))["stop"] == "superseded"
    api.send(old, "release")
    assert checked(api.send(new, "heartbeat"))["stop"] is None
    assert api.trials()[0]["state"] == "running"


def test_the_third_loss_fails_the_trial_and_a_late_value_still_wins(api):
    api.create(max_trials=1)
    holders = [ask_and_lose(api) for _ in range(3)]
    assert api.post("/ask")["done"]
    assert api.trials()[0]["failure"] == "lost"
    assert api.tell(holders[0], value=4)["state"] == "complete"
    assert (api.get()["reason"], api.get("/best")["value"]) == ("budget", 4)


def test_releases_are_not_losses(api):
    api.create(max_trials=1)
    for _ in range(5):
        api.send(api.ask(), "release")
    assert api.tell(api.ask(), value=1)["attempts"] == 6


def test_a_slow_holder_keeps_its_trial_if_nobody_took_it(api):
    api.create(max_trials=1)
    trial = api.ask(lease_seconds=1)
    while api.trials()[0]["state"] == "running":
        time.sleep(0.1)
    assert checked(api.send(trial, "heartbeat"))["stop"] is None
    assert api.tell(trial, value=1)["attempts"] == 1


def test_pause_resume_and_stop_reach_running_trials(api):
    api.create()
    trial = api.ask(worker=api.name)
    workers = {worker["name"]: worker["trials"] for worker in checked(api.http.get("/v1/workers"))["workers"]}
    assert [(held["study"], held["number"]) for held in workers[api.name]] == [(api.name, 0)]

    assert api.patch(state="paused")["counts"]["queued"] == 1
    assert checked(api.send(trial, "heartbeat"))["stop"] == "stopped"
    assert api.post("/ask") == {"trials": [], "done": False, "running": 0}

    api.patch(state="running")
    again = api.ask()
    assert again["params"] == trial["params"]
    assert api.patch(state="stopped")["state"] == "stopped"
    assert api.report(again, (1, 0.5))["stop"] == "stopped"
    assert api.post("/ask")["done"]
    assert api.tell(again, value=1)["state"] == "complete"
    assert api.get()["state"] == "stopped"


def test_repeated_reports_are_stored_once_and_new_folds_are_kept(api):
    api.create(pruner="none")
    trial = api.ask()
    for fold in range(3):
        for step in range(1, 6):
            for _ in range(2):
                api.report(trial, (step, fold + 1 / step))
    stored = api.get("/trials/0")["history"][0]["reports"]
    assert [(r["fold"], r["step"]) for r in stored] == [(f, s) for f in range(3) for s in range(1, 6)]
