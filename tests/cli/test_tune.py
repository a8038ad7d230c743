"""From a file to a model and its predictions, through the real command, server and workers."""

import csv
import hashlib
import io
import json

import numpy as np
import pytest

import dialin
from tests.support.postgres import free_port
from tests.support.processes import DIALIN, Api, checked, refused, wait_until


def test_tune_gives_a_model_that_predict_uses_and_a_rerun_scores_nothing_twice(cli, houses):
    command = (
        "tune",
        houses,
        "--target",
        "price",
        "--drop",
        "dear",
        "--model",
        "ridge",
        "--trials",
        8,
        "--seed",
        1,
    )
    (page := houses.with_name("m.html")).write_text("the user's own page")
    result = json.loads(cli(*command, "--out", "m.dialin", "--json", local=True).stdout)
    assert (result["report"], page.read_text()) == ("m-2.html", "the user's own page")
    assert (result["rows"], result["problem"], result["metric"], result["trials"]) == (
        300,
        "regression",
        "rmse",
        8,
    )
    assert result["test"]["low"] < result["test"]["value"] < result["test"]["high"] < 1.6

    predicted = [
        float(row["prediction"])
        for row in csv.DictReader(io.StringIO(cli("predict", "m.dialin", houses).stdout))
    ]
    prices = [float(row["price"]) for row in csv.DictReader(houses.open())]
    assert np.std(np.subtract(predicted, prices)) == pytest.approx(1, abs=0.2)

    again = cli(*command, "--out", "m.dialin", local=True).stdout
    assert all(
        part in again for part in ("300 rows", "training rmse", "validation rmse", "test rmse", "m-2.html")
    )
    (study,) = json.loads(cli("studies", "--json", local=True).stdout)["studies"]
    assert (study["name"], study["test"]["times_scored"]) == (result["study"], 1)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (None, ("--target", "prize"), "prize"),
        (None, ("--target", "price", "--model", "magic"), "magic"),
        (None, ("--target", "price", "--out", "no/folder/m"), "no/folder/m"),
        (None, ("--target", "price", "--out", "houses.csv"), "replace an input"),
        (b"", ("--target", "price"), "empty"),
        (bytes(range(256)) * 20, ("--target", "price"), "binary"),
    ],
    ids=["target", "model", "out", "out is the data", "empty", "binary"],
)
def test_bad_input_gets_one_message_and_makes_no_study(cli, client, houses, content, options, cause):
    if content is not None:
        houses.write_bytes(content)
    before = len(client.studies())
    message = cli("tune", houses, *options, "--workers", 1, status=2).stderr
    assert cause in message
    assert len(message.splitlines()) == 1
    assert len(client.studies()) == before


def test_an_unreachable_server_gets_one_message(cli):
    message = cli("studies", "--url", f"http://127.0.0.1:{free_port()}", status=1).stderr
    assert message.startswith("Error: Cannot reach Dialin")
    assert len(message.splitlines()) == 1


def test_a_task_runs_over_http_with_a_separate_worker(server, api, spawn, houses, cli):
    dataset = checked(api.http.post("/v1/datasets", files={"file": houses.read_bytes()}))
    assert dataset == checked(api.http.post("/v1/datasets", content=houses.read_bytes()))
    assert (dataset["rows"], len(dataset["columns"])) == (300, 5)
    task = {
        "dataset": dataset["id"],
        "target": "dear",
        "models": ["logistic"],
        "metric": "accuracy",
        "drop": ["price"],
    }
    spec = {"name": api.name, "task": task, "max_trials": 4}
    assert "direction" in refused(api.http.post("/v1/studies", json=spec | {"direction": "minimize"}), 422)
    for _ in range(2):
        assert checked(api.http.post("/v1/studies", json=spec))["direction"] == "maximize"
    refused(api.http.get(f"{api.path}/model"), 404)

    spawn([*DIALIN, "worker"], server.client_environment())
    assert wait_until(lambda: api.get()["test"])["value"] > 0.85
    rows = [{"size": 125, "age": 1, "district": "W"}, {"district": "unheard of", "size": 31, "age": None}]
    assert api.post("/predict", rows=rows)["predictions"] == ["yes", "no"]

    houses.with_name("m.dialin").write_bytes(api.http.get(f"{api.path}/model").content)
    served = api.http.post(f"{api.path}/predict", content=houses.read_bytes()).text
    assert served.splitlines() == cli("predict", "m.dialin", houses).stdout.splitlines()

    digest = hashlib.sha256(houses.with_name("m.dialin").read_bytes()).hexdigest()
    copies = len(list(server.folder.rglob(digest)))
    api.http.delete(api.path)
    assert len(list(server.folder.rglob(digest))) == copies - 1


def test_tune_takes_a_dataframe_and_an_extended_study_counts_its_looks_at_the_test_rows(client, houses, name):
    frame = pytest.importorskip("pandas").read_csv(houses).drop(columns="dear")
    options = {
        "models": "ridge",
        "name": name,
        "client": client,
        "workers": 1,
        "strategy": "random",
        "seed": 0,
    }
    study = dialin.tune(frame, "price", trials=1, **options)
    assert np.corrcoef(study.predict(frame)["prediction"], frame["price"])[0, 1] > 0.9
    study.void(0)
    assert dialin.tune(frame, "price", trials=3, **options).info.test.times_scored == 2


def test_a_stopped_task_delivers_its_best_model_and_a_lost_refit_runs_again(
    sqlite_server, client, houses, name
):
    task = {"dataset": client.upload(houses).id, "target": "price", "models": ["ridge"]}
    study = client.create_study(name, task=task)
    assert study.info.max_trials == 100
    study.ask().tell(1.0)
    study.stop()
    assert Api(sqlite_server.http(), name).ask(lease_seconds=0.01)["kind"] == "final"
    study.work(1)
    assert (study.info.state, study.info.test.winner) == ("stopped", 0)
    assert study.trial(study.info.test.trial).attempts == 2


@pytest.mark.parametrize(
    ("file", "options", "rows", "bound"),
    [
        ("winequality-white.csv", ("--target", "quality", "--problem", "regression"), 4898, 0.8),
        ("titanic.csv", ("--target", "Survived"), 891, None),
        ("penguins.csv", ("--target", "species"), 344, None),
    ],
)
def test_real_tables_need_only_a_target(cli, shared, file, options, rows, bound):
    result = json.loads(
        cli("tune", shared / "data/tables" / file, *options, "--trials", 5, "--seed", 0, "--json").stdout
    )
    assert result["rows"] == rows
    assert result["test"]["learned"]
    assert bound is None or result["test"]["value"] < bound


def test_a_task_reads_its_file_by_its_own_options_and_not_those_of_the_upload(client, name, houses):
    dataset = client.upload(houses, header=False)
    study = client.create_study(name, task={"dataset": dataset.id, "target": "last", "models": ["logistic"]})
    assert (dataset.rows, study.info.plan.rows, study.info.plan.target) == (301, 300, "dear")
    study.delete()
