"""`optimize`, and ask and tell by hand."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import dialin
from dialin import Choice, Float, Int

SPACE = {"x": Float(-5, 5)}


def square(trial):
    return (trial.params["x"] - 1) ** 2


def test_import_loads_no_server_model_or_numerical_code():
    code = "import sys, dialin; dialin.Client, dialin.tune; print(*sys.modules)"
    loaded = {
        name.split(".")[0]
        for name in subprocess.check_output([sys.executable, "-c", code], text=True).split()
    }
    assert not loaded & {"dialin_server", "dialin_models", "numpy", "sqlalchemy", "fastapi"}


def test_every_exported_name_exists():
    assert all(getattr(dialin, name).__name__ == name for name in dialin.__all__)


def test_optimize_finds_the_minimum_and_a_rerun_adds_nothing(client, name):
    for _ in range(2):
        study = client.create_study(name, space=SPACE, max_trials=40, seed=0)
        study.optimize(square, progress=True)
    assert len(study.trials()) == 40
    assert study.best.params["x"] == pytest.approx(1, abs=0.5)


def test_workers_are_reused_processes_without_the_token(client, name, monkeypatch):
    monkeypatch.setenv("DIALIN_TOKEN", "secret")
    offset = 3  # a closure, as in a notebook

    def objective(trial):
        trial.report(step=1, value=np.float32(2))
        return {"value": np.array([offset]), "pid": os.getpid(), "token": "DIALIN_TOKEN" in os.environ}

    study = client.create_study(name, space=SPACE, max_trials=12, strategy="random")
    study.optimize(objective, workers=2)
    trials = study.trials()
    assert {(trial.value, trial.last_value, trial.metrics["token"]) for trial in trials} == {(3, 2, 0)}
    assert len({trial.metrics["pid"] for trial in trials} - {os.getpid()}) == 2


def test_an_objective_that_always_raises_stops_early_and_runs_again_once_mended(client, name):
    study = client.create_study(name, space=SPACE, max_trials=40)
    with pytest.raises(dialin.StudyFailed, match=r"(?s)Traceback.*KeyError: 'y'"):
        study.optimize(lambda trial: trial.params["y"])
    assert len(study.trials()) < 20
    study.optimize(square)
    assert study.info.counts.complete == 40


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        (None, "returned None"),
        ("0.5", "must be a number"),
        ((1, 2), "1 objective"),
        (float("nan"), "Diverged"),
    ],
)
def test_a_result_that_is_no_number_fails_its_trial_with_the_reason(client, name, result, reason):
    study = client.create_study(name, space=SPACE, max_trials=2)
    study.optimize(lambda trial: 1.0 if trial.number else result)
    assert reason in study.trial(0).error
    assert study.best.number == 1


def test_an_objective_can_prune_itself_and_errors_with_odd_characters_are_kept(client, name):
    def objective(trial):
        if trial.number == 0:
            raise dialin.TrialStopped
        raise ValueError("bad \0 \udc80 bytes")

    study = client.create_study(name, space=SPACE, max_trials=2)
    study.optimize(objective)
    assert [trial.state for trial in study.trials()] == ["pruned", "failed"]
    assert study.trial(1).error.endswith("bad ? ? bytes")


def test_ask_raises_when_only_our_own_trials_block_it_and_waits_for_others(client, name):
    study = client.create_study(name, space=SPACE, max_trials=1)
    trial = study.ask()
    with pytest.raises(dialin.Conflict, match="tell the 1 that you hold"):
        study.ask()
    answers = []
    other = threading.Thread(target=lambda: answers.append(study.ask()))
    other.start()
    trial.fail(MemoryError("out of memory"))
    other.join()
    assert answers == [None]
    assert study.trial(0).error == "MemoryError: out of memory"


def test_closing_the_client_gives_untold_trials_back(sqlite_server, client, name):
    with sqlite_server.client() as other:
        params = other.create_study(name, space=SPACE).ask().params
    assert client.get_study(name).ask().params == params


def test_attached_files_come_back(client, name, tmp_path):
    (tmp_path / "weights.bin").write_bytes(b"\0\1\2")
    study = client.create_study(name, space=SPACE, max_trials=1)
    study.optimize(lambda trial: trial.attach(tmp_path / "weights.bin") or 1.0, time_limit=60)
    assert study.download(0, "weights.bin", tmp_path / "copy").read_bytes() == b"\0\1\2"
    with pytest.raises(dialin.NotFound):
        study.download(0, "other", tmp_path / "other")
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Float(2, 1), "above high"),
        (lambda: Int(0.5, 3), "integer"),
        (lambda: Choice([(64, 64)]), "tuple"),
        (lambda: Choice([len]), "inside the objective"),
        (lambda: Choice([float("inf")]), "cannot be stored"),
    ],
)
def test_a_value_that_would_not_come_back_the_same_is_refused_at_once(make, cause):
    with pytest.raises(dialin.InvalidSpace, match=cause):
        make()


def test_numpy_numbers_are_taken_wherever_a_number_is(client, name):
    space = {
        "x": Float(np.float32(0.5), np.int64(2)),
        "n": Int(np.int64(1), np.int32(3)),
        "c": Choice(np.arange(2)),
    }
    study = client.create_study(
        name, space, max_trials=np.int64(2), seed=np.uint32(1), max_seconds=np.float32(60)
    )
    study.enqueue({"x": np.float64(1), "n": np.int8(2), "c": np.int64(0)})
    trial = study.ask()
    trial.report(step=np.int64(1), value=np.float16(0.5), metrics={"m": np.int64(3)})
    trial.tell(np.float32(0.25))
    assert repr((study.best.params, study.best.value)) == "({'x': 1.0, 'n': 2, 'c': 0}, 0.25)"
