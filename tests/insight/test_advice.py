"""Each piece of advice on a case built to trigger it, and on one built not to."""

import math

import numpy as np
import pytest

import dialin
from dialin import Choice, Float

UNIT = {name: Float(0, 1) for name in "xyz"}


@pytest.fixture
def study_of(client, name):
    """A study of random trials of `function`, which may return None for a failure."""
    made = []

    def make(function, space=UNIT, trials=120, strategy="random", **spec):
        made.append(
            study := client.create_study(
                f"{name}-{len(made)}", space, strategy=strategy, max_trials=trials, seed=0, **spec
            )
        )
        while trial := study.ask():
            result = function(**trial.params)
            trial.fail("it broke") if result is None else trial.tell(result)
        return study

    return make


def advice(study):
    return {item.kind: item for item in study.insight().advice}


def bowl(x, y, z):
    return (x - 0.4) ** 2 + (y - 0.6) ** 2 + (z - 0.5) ** 2


def test_importance_matches_the_total_effects_of_the_ishigami_function(study_of):
    space = {name: Float(-math.pi, math.pi) for name in "xyz"}
    study = study_of(
        lambda x, y, z: math.sin(x) + 7 * math.sin(y) ** 2 + 0.1 * z**4 * math.sin(x), space, 200
    )
    # From the variances: V₁ = (1 + π⁴/50)²/2, V₂ = 49/8, V₁₃ = 0.08π⁸/225.
    assert study.insight().importance == pytest.approx({"x": 0.558, "y": 0.442, "z": 0.244}, abs=0.09)


def test_importance_counts_a_conditional_parameter_as_often_as_it_is_active(study_of):
    space = {"on": Choice([False, True]), "x": Float(-1, 1), "inner": Float(-1, 1, when={"on": [True]})}
    study = study_of(lambda on, x, inner=0: x + 2 * inner, space)
    # Var x = 1/3, and Var(2·inner) = 4/3 half of the time. The switch has its effect only together with `inner`.
    assert study.insight().importance == pytest.approx({"x": 1 / 3, "inner": 2 / 3, "on": 1 / 3}, abs=0.07)


def test_noise_has_no_importance(study_of):
    rng = np.random.default_rng(0)
    study = study_of(lambda **_: rng.normal())
    assert study.insight().importance == {}
    assert advice(study).keys() == {"noisy", "plateau"}


def test_a_best_value_at_the_edge_is_pointed_out(study_of):
    found = advice(study_of(lambda x, y, z: bowl(x - 1, y, 0.5), trials=40, strategy="auto"))
    assert found["edge"].parameters == ["x"]
    assert "upper edge" in found["edge"].text
    assert "edge" not in advice(study_of(bowl, trials=40, strategy="auto"))


def test_only_parameters_that_matter_nowhere_are_called_unimportant(study_of):
    assert advice(study_of(lambda x, y, z: bowl(x, y, 0)))["unimportant"].parameters == ["z"]
    assert "unimportant" not in advice(study_of(bowl))
    hidden = advice(study_of(lambda x, y, z: math.exp(8 * x) / 30 + 3 * (y - 0.5) ** 2))
    assert "y" not in (hidden["unimportant"].parameters if "unimportant" in hidden else [])


def test_a_parameter_whose_bad_values_are_pruned_still_matters(client, name):
    def objective(trial):
        for step in range(1, 6):
            trial.report(
                step=step,
                value=(value := 10 * bowl(trial.params["x"], 0.6, 0.5) + trial.params["y"] / 5 + 1 / step),
            )
        return value

    study = client.create_study(
        name, UNIT, strategy="random", pruner="halving", max_trials=60, max_steps=5, seed=0
    )
    study.optimize(objective)
    assert study.info.counts.pruned > 30
    assert study.insight().importance["x"] > 0.9


def test_failures_are_located_unless_they_are_random(study_of):
    found = advice(study_of(lambda x, y, z: None if y > 0.7 else x, trials=60))["failures"]
    assert found.parameters == ["y"]
    assert "y is 0.7" in found.text
    rng = np.random.default_rng(0)
    assert "failures" not in advice(study_of(lambda x, y, z: None if rng.random() < 0.3 else x, trials=60))


def test_more_trials_are_discouraged_only_on_a_plateau(study_of):
    assert advice(study_of(bowl, trials=70, strategy="auto")).keys() == {"plateau"}
    assert "plateau" not in advice(study_of(bowl, trials=30))


def test_a_search_that_ended_while_improving_is_told_to_go_on(client, name):
    for suffix, order in (("rising", 1), ("falling", -1)):
        study = client.create_study(name + suffix, {"x": Float(0, 30)})
        study.add_trials({"params": {"x": x}, "value": -x} for x in range(30)[::order])
        study.stop()
        assert ("improving" in advice(study)) == (order == 1)


def test_unmet_constraints_are_named(study_of):
    for most, expected in ((-1, True), (1, False)):
        study = study_of(
            lambda x, y, z: {"value": x, "latency": y}, trials=3, constraints={"latency": {"max": most}}
        )
        assert ("infeasible" in advice(study)) == expected


@pytest.mark.parametrize(
    ("rows", "target", "expected"),
    [
        (400, lambda x, noise: x[:, 0] + 0.1 * noise, set()),
        (50, lambda x, noise: x.sum(axis=1) / 5 + noise, {"overfitting"}),
        (2000, lambda x, noise: x[:, 0] ** 2 + 0.5 * x[:, 1] + 0.1 * noise, {"underfitting"}),
        (2000, lambda x, noise: noise, {"underfitting", "nothing_learned"}),
    ],
    ids=["good", "overfit", "underfit", "noise"],
)
def test_a_models_fit_is_diagnosed(client, tmp_path, rows, target, expected):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 25))
    header = ",".join([*(f"x{i}" for i in range(25)), "y"])
    np.savetxt(
        tmp_path / "data.csv",
        np.c_[x, target(x, rng.normal(size=rows))],
        "%.5f",
        ",",
        header=header,
        comments="",
    )
    space = {"lambda": Float(1e-3, 1e-2, log=True), "degree": dialin.Ordinal([1])}
    study = dialin.tune(
        tmp_path / "data.csv", "y", models="ridge", space=space, trials=1, workers=1, seed=0, client=client
    )
    found = advice(study)
    assert found.keys() - {"refitted"} - ({"nothing_learned"} if rows == 50 else set()) == expected
    if "overfitting" in found:
        assert "raise lambda" in found["overfitting"].text


def test_a_good_model_with_too_few_test_rows_is_unproven_rather_than_useless(client, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    np.savetxt(
        tmp_path / "train.csv",
        np.c_[x, x + 0.1 * rng.normal(size=300)],
        "%.5f",
        ",",
        header="x,y",
        comments="",
    )
    rows = [(0.01 * i, 0.5 * (-1) ** i) for i in range(9)] + [(3, 3)]  # the model wins on one row alone
    np.savetxt(tmp_path / "test.csv", rows, "%.5f", ",", header="x,y", comments="")
    options = {"models": "ridge", "trials": 1, "workers": 1, "seed": 0, "client": client}
    assert advice(dialin.tune(tmp_path / "train.csv", "y", test=tmp_path / "test.csv", **options)).keys() == {
        "unproven"
    }
