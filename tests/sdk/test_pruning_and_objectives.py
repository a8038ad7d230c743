"""Pruning, several objectives, constraints, warm starts and confirmation, through the service."""

import numpy as np
import pytest

import dialin
from dialin import Float

X = {"x": Float(0, 1)}
PRUNERS = ["auto", "median", "halving", "hyperband"]


def train(trial, steps=9):
    for step in range(1, steps + 1):
        trial.report(step=step, value=trial.params["x"] + 1 / step)
    return trial.params["x"] + 1 / steps


@pytest.mark.parametrize("max_steps", [9, None])
@pytest.mark.parametrize("pruner", PRUNERS)
def test_poor_trials_are_pruned_but_never_one_that_reached_its_end(client, name, pruner, max_steps):
    study = client.create_study(
        name, X, strategy="random", pruner=pruner, max_trials=30, max_steps=max_steps, seed=0
    )
    study.optimize(train)
    pruned = study.trials("pruned")
    assert len(pruned) > 5
    assert all(trial.last_step < 9 and trial.value is None for trial in pruned)


def test_a_fast_loop_makes_few_requests_and_loses_no_report(client, name, monkeypatch):
    study = client.create_study(name, X, max_trials=8, max_steps=500, seed=0)
    paths, call = [], client.transport.call
    monkeypatch.setattr(
        client.transport,
        "call",
        lambda method, path, *a, **k: paths.append(path) or call(method, path, *a, **k),
    )
    study.optimize(lambda trial: train(trial, 500))
    assert sum(path.endswith("/report") for path in paths) < 8 * 25
    assert [report.step for report in study.trial(study.best.number).history[0].reports] == list(
        range(1, 501)
    )


def test_three_folds_of_five_epochs_are_all_kept_and_compared_fold_by_fold(client, name):
    def objective(trial):
        for fold in range(3):
            for epoch in range(1, 6):
                trial.report(
                    step=epoch, value=10 * fold + trial.params["x"] + 1 / epoch
                )  # later folds are harder
        return trial.params["x"]

    study = client.create_study(name, X, strategy="random", pruner="median", max_trials=20, seed=0)
    study.optimize(objective)
    assert study.best.params["x"] == min(trial.params["x"] for trial in study.trials())
    assert len(study.trial(study.best.number).history[0].reports) == 15
    assert study.trials("pruned")


def test_a_pruned_trial_that_tells_a_value_is_complete(client, name):
    study = client.create_study(name, X, strategy="random", pruner="median", seed=0)
    while True:
        trial = study.ask()
        try:
            trial.tell(train(trial))
        except dialin.TrialStopped as stop:
            assert (stop.reason, study.trial(trial.number).state) == ("pruned", "pruned")
            break
    trial.tell(-1)
    assert study.best.number == trial.number


def test_two_objectives_give_a_front_and_pruning_still_works(client, name):
    def objective(trial):
        x, waste = trial.params.values()
        for step in range(1, 6):
            trial.report(step=step, value=x + 5 * waste + 1 / step, metrics={"speed": x})
        return x + 5 * waste, x

    objectives = {"error": "minimize", "speed": "maximize"}
    study = client.create_study(
        name,
        X | {"waste": Float(0, 1)},
        objectives=objectives,
        strategy="random",
        max_trials=50,
        max_steps=5,
        seed=0,
    )
    study.optimize(objective)
    points = {t.number: (t.value, -t.metrics["speed"]) for t in study.trials("complete")}
    unbeaten = {
        n
        for n, p in points.items()
        if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points.values())
    }
    assert {trial.number for trial in study.pareto} == unbeaten
    assert study.info.counts.pruned > 0
    assert study.plot("pareto").data


def test_best_respects_constraints_and_no_trial_breaks_a_rule(client, name):
    spec = {"constraints": {"latency": {"max": 10}}, "rules": [{"weights": {"x": 1, "y": 1}, "max": 1}]}
    study = client.create_study(
        name, X | {"y": Float(0, 1)}, direction="maximize", max_trials=30, seed=0, **spec
    )
    study.optimize(
        lambda trial: {"value": 2 * trial.params["x"] + trial.params["y"], "latency": 20 * trial.params["x"]}
    )
    assert all(sum(trial.params.values()) <= 1 + 1e-9 for trial in study.trials())
    assert study.best.metrics["latency"] <= 10
    assert study.best.value == pytest.approx(1.5, abs=0.1)
    study.update(max_trials=31)
    with pytest.raises(dialin.InvalidRequest, match="break the rule"):
        study.enqueue({"x": 0.9, "y": 0.9})
    with pytest.raises(dialin.InvalidRequest, match="'latency' is missing"):
        study.ask().tell(1.0)


def test_a_task_trades_error_against_model_size(client, houses, name):
    objectives = {"rmse": "minimize", "model_size": "minimize"}
    study = dialin.tune(
        houses,
        "price",
        models="ridge,knn",
        objectives=objectives,
        trials=6,
        workers=1,
        client=client,
        name=name,
    )
    assert all(trial.metrics["model_size"] > 0 for trial in study.pareto)
    assert study.info.test.winner == study.pareto[0].number


def test_a_warm_start_uses_an_earlier_study_even_after_its_deletion(client, name):
    space = {key: Float(0, 1) for key in "abcd"}

    def distance(trial):
        return sum((value - 0.8) ** 2 for value in trial.params.values())

    earlier = client.create_study(f"{name}-earlier", space, direction="maximize", max_trials=30, seed=0)
    earlier.optimize(lambda trial: -1000 * distance(trial))
    study = client.create_study(name, space, warm_start=[earlier.name], max_trials=4, seed=1)
    earlier.delete()
    study.optimize(distance)
    assert study.best.value < 0.02
    with pytest.raises(dialin.NotFound):
        client.create_study(f"{name}-2", space, warm_start=[earlier.name])


def noisy(trial):
    return 0.10 + 0.01 * np.random.default_rng(trial.seed).normal()


def test_the_confirmed_estimate_covers_the_truth_where_the_best_value_is_lucky(client, name):
    covered = 0
    for seed in range(5):
        study = client.create_study(f"{name}-{seed}", X, strategy="random", max_trials=100, seed=seed)
        study.optimize(noisy)
        confirmed = study.confirm()
        assert study.best.value < min(0.085, confirmed.low)
        covered += confirmed.low < 0.10 < confirmed.high
    assert covered >= 4
    assert study.confirm() == confirmed
    assert study.info.counts.complete == 100


def test_confirm_in_the_spec_picks_the_truly_best_leader(client, name):
    def objective(trial):
        lucky = trial.assignment.kind == "search" and trial.params["x"] == 2
        return trial.params["x"] - 5 * lucky + noisy(trial)

    study = client.create_study(
        name, {"x": dialin.Int(0, 3)}, confirm={"leaders": 2, "repeats": 2, "runs": 3}
    )
    study.optimize(objective)
    assert (study.best.params, study.info.confirmation.params) == ({"x": 2}, {"x": 0})
    assert [trial.kind for trial in study.trials()] == ["search"] * 4 + ["confirm"] * 7
