"""Repairing a live study, and moving studies in and out."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import dialin
from dialin import Choice, Float, Int
from dialin_cli.importers.history import observed_parameter

GRID = {"a": Int(0, 1), "b": Choice(["p", "q"])}
X = {"x": Float(0, 1)}


def test_four_clients_queue_the_same_point_of_a_grid(server, name):
    def work(_):
        with server.client() as client:
            study = client.create_study(name, GRID, strategy="grid")
            study.enqueue({"b": "q", "a": 1.0})
            study.optimize(lambda trial: 1)
            return study.trials()

    with ThreadPoolExecutor(4) as pool:
        *_, trials = pool.map(work, range(4))
    assert len(trials) == 4
    assert repr(trials[0].params) == "{'a': 1, 'b': 'q'}"


def test_after_an_edit_the_history_is_kept_and_used_and_new_trials_obey(client, name):
    space = X | {"c": Choice(["a", "b"])}
    study = client.create_study(name, space, max_trials=14, seed=0)
    study.optimize(objective := lambda trial: (trial.params["x"] - 0.6) ** 2)
    study.update(max_trials=19)
    outside = study.enqueue({"x": 0.01, "c": "a"})
    study.update(space={"x": Float(0.3, 1), "c": Choice(["a", "b", "new"]), "extra": Int(0, 3, default=0)})
    study.optimize(objective)
    assert study.trial(outside.number).state == "void"
    later = study.trials("complete")[14:]
    assert len(later) == 5
    assert all(trial.params["x"] >= 0.3 and "extra" in trial.params for trial in later)
    assert min(trial.value for trial in later[:2]) < 0.005  # no fresh start
    assert (
        client.create_study(name, space, max_trials=14).info.max_trials == 19
    )  # the first script still runs
    with pytest.raises(dialin.InvalidSpace, match="not in the space"):
        study.update(space={"x": Float(0, 1, when={"gone": [1]})})


def test_a_voided_result_leaves_best_and_plots_and_frees_its_place(client, name):
    study = client.create_study(name, X, max_trials=3)
    study.optimize(lambda trial: 0.0 if trial.number == 1 else 1 + trial.params["x"])
    assert study.void(1) == study.void(1)
    assert (study.best.value >= 1, study.trial(1).value, study.info.state) == (True, 0.0, "running")
    assert all(1 not in (trace.customdata or ()) and 0 not in trace.y for trace in study.plot("history").data)
    study.optimize(lambda trial: 5)
    assert [trial.state for trial in study.trials()] == ["complete", "void", "complete", "complete"]


def test_retry_runs_only_the_failures(client, cli, name):
    study = client.create_study(name, {"a": Int(1, 6)}, strategy="grid")
    study.optimize(lambda trial: 1 / (trial.params["a"] % 3))
    assert "2 trial" in cli("study", "retry", name).stdout
    ran = []
    study.optimize(lambda trial: ran.append(trial.params["a"]) or 0)
    assert (sorted(ran), study.info.counts.complete) == ([3, 6], 6)


def test_the_command_line_repairs_a_study(client, cli, name):
    study = client.create_study(name, X, max_trials=1)
    cli("study", "set", name, "--trials", 3, "--space", "{x: {type: float, low: 1e-5, high: 1, log: true}}")
    cli("study", "queue", name, "{x: 1e-3}")
    cli("study", "add", name, "{x: 7}", "--value", -2)
    assert "outside" in cli("study", "queue", name, "{x: 7}", status=2).stderr
    assert "paused" in cli("study", "pause", name).stdout
    cli("study", "void", name, 0)
    assert [(t.kind, t.state, t.params["x"]) for t in study.trials()] == [
        ("search", "void", 1e-3),
        ("imported", "complete", 7),
    ]
    assert "trial 1: x=7" in cli("show", name).stdout


def test_a_json_export_round_trips_whole(sqlite_server, postgresql_server, cli, name, tmp_path, houses):
    def objective(trial):
        trial.attach(b"\0weights")
        for step in range(3):
            trial.report(
                step=step, value=float("nan") if trial.number == 2 else trial.params["x"], metrics={"m": step}
            )
        return 1 / (trial.number - 3)

    with sqlite_server.client() as here, postgresql_server.client() as there:
        study = here.create_study(
            name, X | {"c": Choice([1, 1.0, None])}, max_trials=12, pruner="median", confirm=True
        )
        study.optimize(objective)
        study.void(0)
        study.add({"x": 2, "c": 1}, 0.5)
        task = dialin.tune(
            houses, "price", models="ridge", trials=2, workers=1, client=here, name=f"{name}-task"
        )
        for original in (study, task):
            copy = there.import_study(original.export(tmp_path / "first.json"))
            assert copy.export(tmp_path / "second.json").read_text() == (tmp_path / "first.json").read_text()
            assert copy.info.counts == original.info.counts
        assert copy.predict(houses) == task.predict(houses)
        assert there.get_study(name).download(1, "file", tmp_path / "file").read_bytes() == b"\0weights"
    assert "exists" in cli("import", "first.json", status=1).stderr
    newer = json.loads((tmp_path / "first.json").read_text()) | {"format": 99}
    (tmp_path / "newer.json").write_text(json.dumps(newer))
    assert "newer release" in cli("import", "newer.json", status=2).stderr


def test_a_csv_export_holds_no_formula_and_imports_again(client, cli, name, tmp_path):
    space = {
        "x": Float(-1, 1),
        "=c": Choice(["=1+1", "-a", "a,b"]),
        "n": Int(1, 9, when={"=c": ["-a"]}),
        "on": Choice([True, False]),
    }
    study = client.create_study(name, space, strategy="random", max_trials=20, seed=0)
    study.optimize(lambda trial: trial.params["x"] if trial.number else trial.fail("@SUM(1)"))
    (tmp_path / "runs.csv").write_text(cli("export", name, "--format", "csv").stdout)
    cells = [cell for row in csv.reader((tmp_path / "runs.csv").open(encoding="utf-8-sig")) for cell in row]
    assert {"'=1+1", "'-a", "'@SUM(1)"} <= set(cells)
    assert study.to_pandas()["params_x"].tolist() == [trial.params["x"] for trial in study.trials()]

    for _ in range(2):
        cli("import", "runs.csv", "--name", f"{name}-copy")
    copy = client.get_study(f"{name}-copy")
    assert [repr((t.params, t.value)) for t in copy.trials()] == [
        repr((t.params, t.value)) for t in study.trials()
    ]
    assert copy.info.space["n"].when == {"=c": ["-a"]}


def test_a_spreadsheet_of_past_runs_starts_a_search(client, cli, name, tmp_path):
    rows = [
        f"{10**-power:f};{'adam' if power % 2 else 'sgd'};{0.9 - (power - 3) ** 2 / 100:.2f}"
        for power in range(1, 7)
    ]
    (tmp_path / "runs.csv").write_text("\n".join(["lr;optimizer;accuracy", *rows]).replace(".", ","))
    assert "--value" in cli("import", "runs.csv", status=2).stderr
    cli("import", "runs.csv", "--name", name, "--value", "accuracy", "--direction", "maximize", "--trials", 1)
    study = client.get_study(name)
    assert (study.best.params, study.info.space["lr"].log) == ({"lr": 0.001, "optimizer": "adam"}, True)
    assert study.ask().number == 6


@pytest.mark.parametrize("runs", [30, 5000])
def test_an_imported_range_is_on_a_log_scale_only_if_its_values_were(runs):
    draws = [(index + 0.01) / runs for index in range(runs)]
    assert not observed_parameter(draws)["log"]
    assert observed_parameter([10 ** (-3 * draw) for draw in draws])["log"]


def test_many_trials_with_long_curves_are_added_in_requests_under_the_limit(client, name, monkeypatch):
    monkeypatch.setattr(dialin.limits, "BODY_BYTES", 2 * 2**20)
    study, reports = (
        client.create_study(name, {"x": Float(0, 1)}),
        [{"step": s, "value": 0.5} for s in range(999)],
    )
    added = study.add_trials({"params": {"x": n / 100}, "value": n, "reports": reports} for n in range(90))
    assert [(trial.value, trial.last_step) for trial in added] == [(n, 998) for n in range(90)]


def test_an_optuna_study_is_imported_and_goes_on(client, cli, name, tmp_path):
    optuna = pytest.importorskip("optuna")

    def objective(trial):
        x = trial.suggest_float("x", 1e-3, 1, log=True)
        depth = trial.suggest_int("depth", 1, 8) if trial.suggest_categorical("kind", ["tree", None]) else 0
        trial.report(x, 1)
        if trial.number == 3:
            raise optuna.TrialPruned
        return float("nan") if trial.number == 4 else -((x - 0.1) ** 2) - depth

    theirs = optuna.create_study(
        storage=f"sqlite:///{tmp_path}/o.db",
        study_name=name,
        direction="maximize",
        sampler=optuna.samplers.RandomSampler(0),
    )
    theirs.optimize(objective, n_trials=15)
    cli("import", "sqlite:///o.db")
    study = client.get_study(name)
    assert (study.best.params, study.best.value) == (theirs.best_params, theirs.best_value)
    assert [trial.state for trial in study.trials()[2:5]] == ["complete", "pruned", "failed"]
    assert study.info.space["depth"].when == {"kind": ["tree"]}
    assert client.create_study(name, study.info.space, max_trials=5).ask().number == 15
