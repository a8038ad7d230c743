import subprocess
import sys

import numpy as np
import pytest

from dialin.errors import InvalidData, InvalidRequest, InvalidSpace
from dialin.wire.space import configuration
from dialin_models.reading import read_table
from tests.models.helpers import plan, shop, write


@pytest.fixture
def file(tmp_path):
    return write(tmp_path / "shop.csv", shop(200))


def test_says_what_each_column_is_and_why_some_are_left_out(tmp_path):
    rng, columns = np.random.default_rng(0), shop()
    columns |= {
        "": np.arange(150),
        "CustomerID": rng.permutation(150) * 7 + 1000,
        "store_id": rng.integers(9, size=150),
        "token": [f"x{value:x}" for value in rng.integers(2**40, size=150)],
        "income": rng.permutation(150) * 311 + 20_000,
        "country": ["NO"] * 150,
        "nothing": [""] * 150,
        "member": rng.choice(["yes", ""], 150),
        "remark": [" ".join(rng.choice(["good", "bad", "very", "shop", "slow"], 8)) for _ in range(150)],
        "order_date": rng.integers(45_000, 45_500, 150),
        "spend": ["", "NA", *columns["spend"][2:]],
    }
    run = plan(write(tmp_path / "wide.csv", columns), "spend", drop=["tier"])
    left_out = {name for name, role in run.roles.items() if role == "left out"}
    assert left_out == {"tier", "column7", "CustomerID", "token", "country", "nothing"}
    assert all(column.note for column in run.plan.columns if column.name in left_out)
    kinds = [run.roles[name] for name in ("income", "store_id", "member", "remark", "joined", "order_date")]
    assert kinds == ["number", "category", "category", "text", "date", "date"]
    assert (
        run.plan.rows == 148
        and "2 row(s) that have no spend" in run.notes
        and "--group store_id" in run.notes
    )
    assert run.evaluate().value < 1.3


def test_a_role_can_be_overridden_and_a_lone_counter_is_a_feature(tmp_path, file):
    assert plan(file, "spend", roles={"visits": "category"}).roles["visits"] == "category"
    line = write(tmp_path / "line.csv", {"n": np.arange(30), "y": np.arange(30) * 1.5})
    assert plan(line, "y").roles["n"] == "number"


@pytest.mark.parametrize(
    ("values", "task", "problem"),
    [
        ([0, 1], {}, "classification"),
        ([0.5, 1.5], {}, "classification"),
        ([1, 2, 3, 5], {}, "classification"),
        (range(26), {}, "classification"),
        (np.random.default_rng(0).poisson(20, 520), {}, "regression"),
        ([0.5, 1.5, 2.5], {}, "regression"),
        ([1, 2, 3], {"problem": "regression"}, "regression"),
        ([1, 2, 3], {"metric": "mae"}, "regression"),
        ([1, 2, 3], {"models": ["ridge", "mlp"]}, "regression"),
    ],
)
def test_finds_the_problem_from_the_target_or_the_flags(tmp_path, values, task, problem):
    columns = {"x": np.random.default_rng(0).normal(size=520), "y": np.resize(values, 520)}
    assert plan(write(tmp_path / "file", columns), "y", **task).plan.problem == problem


@pytest.mark.parametrize("target", ["tier", "Tier", "last", "6", 6])
def test_the_target_is_a_name_or_a_position(file, target):
    assert plan(file, target).planned.task.target == "tier"


@pytest.mark.parametrize(
    ("target", "task", "cause"),
    [
        ("spent", {}, "no column 'spent'.*Did you mean 'spend'"),
        (9, {}, "no column 9"),
        ("joined", {}, "dates"),
        ("tier", {"problem": "regression"}, "target of numbers"),
        ("spend", {"problem": "classification"}, "too many to be classes"),
        ("tier", {"models": ["ridge", "logistic"]}, "ridge is for regression"),
        ("tier", {"models": ["xgboost"]}, "no model 'xgboost'"),
        ("tier", {"metric": "auc"}, "roc_auc"),
        ("tier", {"metric": "rmse", "problem": "classification"}, "does not score classification"),
        ("tier", {"drop": ["tier"]}, "is the target"),
        ("tier", {"drop": ["age", "visits", "city", "joined", "spend"]}, "No column is left"),
        ("tier", {"roles": {"city": "number"}}, "city: '.*' in data row 1 is not a number"),
        ("tier", {"split": {"time": "city"}}, "must hold dates"),
        ("tier", {"split": {"time": "joined", "group": "city"}}, "not both"),
        ("tier", {"split": {"group": "city", "folds": 5}}, "Lower --folds"),
    ],
)
def test_a_task_that_cannot_work_is_refused_with_its_cause(file, target, task, cause):
    with pytest.raises(InvalidRequest, match=cause):
        plan(file, target, **task)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([1] * 40, "in every row"),
        ([1, 2] * 4 + [""] * 32, "Only 8"),
        ([*np.arange(39) / 7, "high"], "'high' in data row 40"),
    ],
)
def test_a_useless_target_is_refused(tmp_path, y, cause):
    with pytest.raises(InvalidData, match=cause):
        plan(write(tmp_path / "file", {"x": np.arange(40) / 3, "y": y}), "y")


def test_an_ambiguous_column_stops_the_task_only_if_it_is_used(tmp_path):
    columns = shop() | {"joined": np.resize(["01/02/2024", "03/04/2024", "05/06/2024"], 150)}
    file = write(tmp_path / "file", columns)
    with pytest.raises(InvalidData, match=r"joined: '01/02/2024'.*--day-first"):
        plan(file, "spend")
    assert plan(file, "spend", drop=["joined"]).plan.rows == 150


def test_a_header_that_passes_for_data_is_known_by_the_targets_name(tmp_path):
    labels = ["ham", "spam"] * 20
    rows = [f"{label} is what mail {at} is,{label}" for at, label in enumerate(labels)]
    (tmp_path / "mail").write_text("\n".join(["text,spam", *rows]))
    run = plan(tmp_path / "mail", "spam")
    assert run.plan.rows == 40
    assert run.finish()[1].predict(read_table(tmp_path / "mail"))["prediction"].tolist() == labels


def test_points_out_columns_that_give_the_target_away(tmp_path, file):
    assert "spend alone nearly gives tier away" in plan(file, "tier").notes
    assert "away" not in plan(file, "tier", drop=["spend"]).notes + plan(file, "spend").notes
    columns = shop()
    columns |= {"tax": np.exp(columns["spend"] / 5), "code": [tier[0] for tier in columns["tier"]]}
    columns["refund"] = np.where(columns["tier"] == "low", columns["age"].astype(str), "")
    assert "tax alone" in plan(write(tmp_path / "leaky", columns), "spend").notes
    assert "code alone" in plan(tmp_path / "leaky", "tier").notes
    columns["tier"] = columns["tier"] == "low"
    assert "refund alone" in plan(write(tmp_path / "gaps", columns), "tier").notes


@pytest.mark.parametrize("target", ["spend", "tier"])
def test_every_start_lies_in_the_space_and_the_linear_model_is_first(file, target):
    planned = plan(file, target).planned
    assert [configuration(planned.space, start) for start in planned.starts] == planned.starts
    assert planned.starts[0]["model"] in ("ridge", "logistic")
    assert (
        {start["model"] for start in planned.starts} == set(planned.plan.models) >= {"boosting", "svm", "mlp"}
    )
    assert planned.max_steps == 5 * planned.task.steps_per_fold
    assert planned.plan.capacity["degree"] == 1 and planned.plan.capacity["mlp.l2"] == -1


def test_costly_families_are_not_searched_on_large_data(tmp_path):
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "large.npz", x=rng.normal(size=(100_000, 2)), y=rng.normal(size=100_000))
    planned = plan(tmp_path / "large.npz", "y").planned
    assert (planned.plan.models, planned.task.split.folds) == (["ridge", "boosting", "mlp"], 1)


def test_a_users_space_overrides_any_part_of_the_default(file):
    space = {
        "model": {"type": "choice", "values": ["ridge", "lasso", "mlp"]},
        "lambda": {"type": "float", "low": 100, "high": 200, "step": 50},
        "solver": {"type": "choice", "values": ["exact", "gd"]},
        "mlp.epochs": {"type": "int", "low": 2, "high": 7},
        "degree": {"type": "ordinal", "values": [2, 3]},
    }
    planned = plan(file, "spend", space).planned
    assert (
        planned.space["lambda"].when == {"model": ["ridge", "lasso"]} and "ridge.lambda" not in planned.space
    )
    assert planned.space["ridge.alpha"].when == {"model": ["ridge"], "solver": ["gd"]}
    assert "mlp.units" in planned.space and planned.max_steps == 5 * 7
    assert [configuration(planned.space, start) for start in planned.starts] == planned.starts
    assert "ridge.alpha" not in plan(file, "spend").planned.space


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ({"ridge.lamda": {"type": "float", "low": 1, "high": 2}}, r"'ridge.lamda'.*ridge\.lambda"),
        ({"ridge.alpha": {"type": "float", "low": 1, "high": 2}}, "solver"),
        ({"alpha": {"type": "float", "low": 1, "high": 2}}, "solver"),
        ({"solver": {"type": "choice", "values": ["sgd"]}}, "'exact' or 'gd'"),
        ({"lambda": {"type": "float", "low": -1, "high": 2}}, "0 or more"),
        ({"boosting.trees": {"type": "float", "low": 1, "high": 2}}, "whole number"),
        ({"forest.splits": {"type": "choice", "values": ["worst"]}}, "best"),
        ({"scaling": {"type": "choice", "values": ["minmax"]}}, "'standard' or 'rank'"),
        ({"degree": {"type": "int", "low": 0, "high": 2}}, "from 1"),
        ({"model": {"type": "int", "low": 0, "high": 2}}, "choice"),
    ],
)
def test_a_space_that_cannot_work_is_refused(file, space, cause):
    with pytest.raises(InvalidSpace, match=cause):
        plan(file, "spend", space)


def test_reading_planning_and_a_linear_trial_load_no_slow_library(file):
    code = f"""
import sys, pathlib
from tests.models.helpers import plan
plan(pathlib.Path({str(file)!r}), "tier").evaluate()
print(*sorted({{"sklearn", "pandas", "scipy", "numba", "duckdb"}} & set(sys.modules)))
"""
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "\n"
    )


@pytest.mark.parametrize(
    ("name", "target", "rows"),
    [
        ("tables/winequality-white.csv", "quality", 4898),
        ("tables/housing.csv", "median_house_value", 20_640),
        ("tables/Hitters.csv", "Salary", 263),
        ("tables/titanic.csv", "Survived", 891),
        ("tables/bank.csv", "y", 4521),
        ("tables/penguins.csv", "species", 344),
        ("tables/adult.data", "last", 32_561),
        ("tables/prostate.data", "lpsa", 97),
        ("tables/Default.xlsx", "default", 10_000),
        ("tables/khan.csv", "tumour", 83),
        ("tables/microchips.csv", "last", 118),
        ("text/imdb_labelled.txt", "last", 1000),
    ],
)
def test_real_tables_need_only_a_target(shared, name, target, rows):
    run = plan(shared / "data" / name, target)
    score = run.evaluate(run.start() | {"degree": 2 if "microchips" in name else 1})
    assert run.plan.rows == rows and "away" not in run.notes
    assert score.value < 0.92 * score.metrics["baseline"]
