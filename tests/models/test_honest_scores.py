import numpy as np
import pytest
from sklearn import metrics as reference

from dialin.errors import InvalidData, TrialStopped
from dialin.wire.task import Task
from dialin_models.cache import Cache, array_bytes
from dialin_models.delivery import deliver
from dialin_models.modelfile import load_model
from dialin_models.protocols import Sources
from dialin_models.scoring import uncertainty
from dialin_models.scoring.metrics import METRICS
from dialin_models.table import Column, Table
from dialin_models.task.job import job_from_table
from tests.models.helpers import plan, shop, write


def sides(job):
    return [(job.search_rows, job.test_rows), *job.folds]


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_metrics_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    if classes:
        y, predicted = (
            rng.integers(classes, size=90) // rng.integers(1, 3, 90),
            rng.integers(1, 5, (90, classes)),
        )
        predicted = predicted / predicted.sum(axis=1, keepdims=True)
        guessed, two = predicted.argmax(axis=1), classes == 2
        expected = {
            "log_loss": reference.log_loss(y, predicted),
            "accuracy": reference.accuracy_score(y, guessed),
            "balanced_accuracy": reference.balanced_accuracy_score(y, guessed),
            "f1": reference.f1_score(y, guessed, average="binary" if two else "macro"),
            "roc_auc": reference.roc_auc_score(y, predicted[:, 1] if two else predicted, multi_class="ovr"),
        }
    else:
        y, predicted = rng.normal(size=(2, 90))
        expected = {
            "rmse": reference.root_mean_squared_error(y, predicted),
            "mae": reference.mean_absolute_error(y, predicted),
            "r2": reference.r2_score(y, predicted),
        }
    for name, value in expected.items():
        measured = METRICS[name].measure(y, predicted, 1 if classes == 2 else None)
        assert measured.value == pytest.approx(value)
        draws = rng.integers(90, size=(400, 90))
        bootstrap = [
            METRICS[name].measure(y[rows], predicted[rows], 1 if classes == 2 else None).value
            for rows in draws
        ]
        assert uncertainty.standard_error(measured.influence, np.arange(90)) == pytest.approx(
            np.std(bootstrap), rel=0.2
        )


def simulated(rng, rows, classify):
    """One class is rare, and a regression's errors are skewed, as those of prices are."""
    x = rng.normal(size=(rows, 3))
    y = x @ [1.5, -1, 0.5] + (rng.logistic(size=rows) if classify else rng.lognormal(0, 0.7, rows))
    columns = [Column(f"x{at}", "number", cells) for at, cells in enumerate(x.T)]
    columns.append(Column("y", "number", (y > 1.5) * 1.0 if classify else y))
    return Table({column.name: column for column in columns}, rows)


@pytest.mark.parametrize("name", METRICS)
def test_the_interval_covers_the_true_score_at_least_90_times_in_100(name, monkeypatch):
    monkeypatch.setattr("dialin_models.delivery._MOST_REFITTED", 0)  # so that the scored model is delivered
    metric, rng, covered = METRICS[name], np.random.default_rng(0), 0
    classify = metric.problem == "classification"
    world, sources = (
        simulated(rng, 20_000, classify),
        Sources(Task(dataset="0" * 64, target="y", metric=name), {}),
    )
    truth = world.columns["y"].values.astype(int if classify else float)
    for seed in range(100):
        job = job_from_table(simulated(rng, 200, classify), sources, seed)
        outcome, saved = deliver(job, {"model": "logistic" if classify else "ridge"})
        predicted = load_model(saved).predict_rows(world, np.arange(world.rows))
        covered += outcome.low <= metric.measure(truth, predicted, job.target.positive).value <= outcome.high
    assert covered >= 90


def test_rows_that_err_together_widen_the_interval():
    errors = np.repeat(np.random.default_rng(0).normal(size=20), 10)
    score = METRICS["mae"].measure(errors, np.zeros(200))
    alone, together = (
        uncertainty.interval(METRICS["mae"], score, errors, np.arange(200) // size) for size in (1, 10)
    )
    assert np.ptp(together) > 2.5 * np.ptp(alone)


def test_every_split_keeps_the_classes_shares_and_a_lone_class_is_no_error(tmp_path):
    y = np.repeat(["common", "rare", "lone"], [370, 29, 1])
    run = plan(write(tmp_path / "file", {"x": np.random.default_rng(0).normal(size=400), "y": y}), "y")
    job = run.job
    assert sorted(np.concatenate([job.test_rows, *(held for _, held in job.folds)])) == list(range(400))
    assert (y[job.test_rows] == "rare").sum() == 6 and "lone" not in y[job.test_rows]
    assert {(y[held] == "rare").sum() for _, held in job.folds} <= {4, 5}
    assert "'lone'" in run.notes and run.evaluate().value < 0.4
    assert run.finish()[0].classes == ["common", "lone", "rare"]


def test_groups_stay_whole_so_recognising_one_earns_nothing(tmp_path):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    x = rng.normal(size=(60, 3))[patient] + rng.normal(0, 0.01, (300, 3))
    columns = {
        "patient": patient,
        **{f"x{at}": cells for at, cells in enumerate(x.T)},
        "y": rng.normal(size=60)[patient],
    }
    file, nearest = write(tmp_path / "file", columns), {"model": "knn", "neighbours": 1}
    run = plan(file, "y", split={"group": "patient"})
    assert not any(set(patient[one]) & set(patient[other]) for one, other in sides(run.job))
    assert run.roles["patient"] == "group"
    assert run.evaluate(nearest).value > 1 > 0.3 > plan(file, "y").evaluate(nearest).value


def test_a_test_on_one_group_or_one_class_is_called_unreliable(tmp_path):
    file = write(
        tmp_path / "file", shop() | {"late": np.arange(150) % 30 == np.arange(150), "day": np.arange(150)}
    )
    run = plan(file, "spend", split={"group": "city"})
    outcome, _ = run.finish()
    assert "1 group(s)" in run.notes and outcome.low < outcome.value < outcome.high
    run = plan(file, "late", split={"time": "day"})
    assert "same class" in run.notes and not run.finish()[0].learned


def test_with_a_time_column_every_score_is_on_later_rows(tmp_path):
    columns = shop()
    job = plan(write(tmp_path / "file", columns), "spend", split={"time": "joined"}).job
    assert len(job.folds) == 5 and len(job.test_rows) == 30
    assert all(max(columns["joined"][one]) < min(columns["joined"][other]) for one, other in sides(job))


@pytest.mark.parametrize("copies", [[1, 1, 2], [4]])
def test_repeated_records_stay_on_one_side_whatever_their_ids(tmp_path, copies):
    origin = np.repeat(np.arange(150), np.resize(copies, 150))
    columns = {"id": np.arange(len(origin))} | {name: cells[origin] for name, cells in shop().items()}
    run = plan(write(tmp_path / "file", columns), "spend")
    assert not any(set(origin[one]) & set(origin[other]) for one, other in sides(run.job))
    assert f"{len(origin) - 150} row(s) repeat" in run.notes


def test_data_with_few_distinct_rows_is_split_by_row(tmp_path):
    a, b = np.random.default_rng(0).integers(3, size=(2, 300))
    run = plan(write(tmp_path / "file", {"a": a, "b": b, "y": (a + b) % 2}), "y", metric="accuracy")
    assert "few distinct rows" in run.notes
    assert run.evaluate({"model": "knn", "neighbours": 3}).value == 1


@pytest.mark.parametrize("apart", [False, True])
def test_changing_the_test_rows_changes_no_trial(tmp_path, apart):
    columns = shop()
    del columns["tier"]
    if apart:
        file = write(tmp_path / "train", columns)
        runs = [plan(file, "spend", test=write(tmp_path / f"test{n}", shop(20 * n, seed=n))) for n in (1, 2)]
    else:
        runs = [plan(write(tmp_path / "before", columns), "spend")]
        test = runs[0].job.test_rows
        columns["age"][test], columns["city"][test] = 1e6 + test, "Rome"
        columns["joined"][test], columns["spend"][test] = "1990-01-01", -columns["spend"][test]
        runs.append(plan(write(tmp_path / "after", columns), "spend"))
    assert runs[0].planned.space == runs[1].planned.space and runs[0].planned.starts == runs[1].planned.starts
    for start in runs[0].planned.starts:
        reports = [[], []]
        for run, seen in zip(runs, reports, strict=True):
            run.evaluate(start, lambda *report, seen=seen: seen.append(report))
        assert reports[0] == reports[1]
    assert runs[0].finish()[0].value != runs[1].finish()[0].value


def test_picking_features_and_encoding_categories_by_the_target_leak_nothing(tmp_path):
    rng = np.random.default_rng(0)
    columns = {f"x{at}": rng.normal(size=100) for at in range(500)} | {"y": rng.normal(size=100)}
    score = plan(write(tmp_path / "wide", columns), "y").evaluate(
        {"model": "ridge", "lambda": 1.0, "features": 10}
    )
    assert score.metrics["train"] < score.metrics["baseline"] < score.value
    columns = {"shop": [f"s{code}" for code in rng.integers(600, size=1000)], "y": rng.normal(size=1000)}
    score = plan(write(tmp_path / "many", columns), "y").evaluate({"model": "forest", "min_leaf": 30})
    assert (
        score.metrics["train"] / score.metrics["baseline"] > 0.95
        and score.value > 0.98 * score.metrics["baseline"]
    )


def test_a_test_file_is_matched_by_name_and_is_never_trained_on(tmp_path):
    file, test = write(tmp_path / "train", shop()), dict(reversed(shop(40, seed=1).items()))
    test["tier"] = ["top", "", *(f"{tier.upper()}." for tier in test["tier"][2:])]
    run = plan(file, "tier", test=write(tmp_path / "test", test), drop=["spend"])
    outcome, _ = run.finish()
    assert (run.plan.rows, run.plan.test_rows, outcome.refitted) == (189, 39, False)
    assert outcome.classes == ["high", "low", "mid", "top"] and outcome.scores["accuracy"] > 0.6
    assert np.sum(outcome.confusion) == 39 and "only in the test rows" in run.notes
    assert "150 test row(s) also occur" in plan(file, "spend", test=file).notes
    del test["city"]
    with pytest.raises(InvalidData, match=r"test rows.*missing: city"):
        plan(file, "tier", test=write(tmp_path / "short", test))


@pytest.mark.parametrize(
    ("metric", "baseline"), [("accuracy", 0.9), ("balanced_accuracy", 0.5), ("f1", 0.18), (None, 0.33)]
)
def test_the_trivial_score_stands_beside_the_models(tmp_path, metric, baseline):
    rng, y = np.random.default_rng(0), np.arange(1000) % 10 == 0
    run = plan(write(tmp_path / "file", {"x": 1.5 * y + rng.normal(size=1000), "y": y}), "y", metric=metric)
    outcome, _ = run.finish()
    assert outcome.baseline == pytest.approx(baseline, abs=0.01) == run.evaluate().metrics["baseline"]
    assert outcome.refitted and (outcome.learned or metric == "accuracy")


def test_reports_rise_on_one_axis_and_a_stop_ends_the_trial(tmp_path):
    space = {"mlp.epochs": {"type": "choice", "values": [5]}}
    run = plan(write(tmp_path / "file", shop()), "spend", space, models=["ridge", "mlp"], split={"folds": 3})
    linear, network = [], []
    score = run.evaluate(run.start("ridge"), lambda *report: linear.append(report))
    run.evaluate(run.start("mlp"), lambda *report: network.append(report))
    assert [step for step, *_ in linear] == [5, 10, 15] and linear[-1][1] == score.value
    assert [step for step, *_ in network] == list(range(1, 16)) and run.planned.max_steps == 15
    assert all({"train_loss", "validation_loss"} <= set(metrics) for *_, metrics in network)
    assert set(score.metrics) >= {"train", "baseline", "std_error", "model_size", "predict_ms"}

    def stop(*_):
        raise TrialStopped

    with pytest.raises(TrialStopped):
        run.evaluate(run.start("mlp"), stop)


def test_the_cache_makes_room_first_and_counts_what_entries_gain():
    cache, made = Cache(budget=2500), []

    def get(key):
        return cache.get(key, lambda: made.append(key) or {"x": np.zeros(100)}, expected=800)

    for key in "abcab":
        get(key)
    get("a")["factorization"] = np.zeros(100)
    for key in "dab":
        get(key)
    assert made == list("abcdb")
    assert array_bytes([(whole := np.zeros(10)), whole[:2], whole.T]) == 80
