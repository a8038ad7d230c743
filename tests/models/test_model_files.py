import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from dialin.errors import InvalidData
from dialin_models.modelfile import load_model, write_csv
from dialin_models.reading import read_table, table_from_records
from tests.models.helpers import plan, shop, write

STORED = Path(__file__).with_name("stored")
ROW = {"age": 40.5, "visits": 3, "city": "Lyon", "joined": "2024-02-03"}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    columns = shop()
    columns["age"] = ["", *columns["age"][1:]]
    return write(tmp_path_factory.mktemp("models") / "shop.csv", columns)


@pytest.fixture(scope="module")
def model(file):
    return plan(file, "spend", drop=["tier"]).finish()[1]


def predict(model, *records):
    return model.predict(table_from_records(list(records)))["prediction"].tolist()


@pytest.mark.parametrize(("target", "other"), [("spend", "tier"), ("tier", "spend")])
def test_every_family_saves_what_was_scored(tmp_path, file, target, other):
    test = shop(60, seed=1)
    run = plan(file, target, drop=[other], test=write(tmp_path / "test", test))
    extras = [{"scaling": "rank", "degree": 2, "features": 10}, {"pca": 0.95}]
    for params in [*map(run.start, run.plan.models), *(run.start() | extra for extra in extras)]:
        outcome, model = run.finish(params)
        found = model.predict(read_table(tmp_path / "test"))
        if target == "spend":
            error = np.sqrt(np.mean((found["prediction"] - test["spend"]) ** 2))
        else:
            error = -np.mean(
                [np.log(found[f"probability_{tier}"][at]) for at, tier in enumerate(test["tier"])]
            )
            assert sum(list(found.values())[1:]) == pytest.approx(1, abs=1e-5)
        assert error == pytest.approx(outcome.value, rel=1e-6) and error < outcome.baseline


def test_a_linear_model_names_its_largest_coefficients(file):
    name, size = (
        plan(file, "spend", drop=["tier"]).finish({"model": "ridge", "lambda": 0.1})[0].coefficients[0]
    )
    assert name == "age" and size == pytest.approx(0.1 * np.std(shop()["age"]), rel=0.1)


def test_columns_match_by_name_in_any_order_and_spelling(model):
    other = {"extra": 1, "Joined": "3 Feb 2024", "CITY": " lyon", "visits": "3", "age": "40,5"}
    assert predict(model, other) == predict(model, ROW) == predict(model, ROW | {"joined": 45325})
    assert predict(model, ROW) == pytest.approx([4.05 + 1.5 + 4], abs=0.7)


def test_a_column_that_shows_its_own_decimal_mark_keeps_it(model):
    written = predict(model, ROW | {"age": "40,125"}, ROW | {"age": "40,5"})
    assert written == predict(model, ROW | {"age": 40.125}, ROW)


def test_gaps_and_unseen_categories_get_a_middling_prediction(model):
    low, high, new, empty = predict(
        model, *(ROW | {"city": city} for city in ("Oslo", "New York", "Rome")), dict.fromkeys(ROW)
    )
    assert low < new < high and 8 < empty < 13


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"age": 1}, "missing: city, joined, visits"),
        (ROW | {"age": "old"}, "age: 'old' in data row 1 is not a number"),
        (ROW | {"joined": "01/02/2024"}, "--day-first"),
        (ROW | {"joined": 7}, "must hold dates"),
        (ROW | {"age": {"a": 1}}, "a cell must be"),
        ({}, "no rows"),
    ],
)
def test_rows_that_do_not_fit_are_refused_with_the_cause(model, row, cause):
    with pytest.raises(InvalidData, match=cause):
        predict(model, row)


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [3, 7], [0.5, 1.5], [False, True], ["007", "01"], ["12 months", "36 months"]]
)
def test_predictions_are_the_users_own_labels(tmp_path, labels):
    x = np.linspace(-1, 1, 40)
    _, model = plan(write(tmp_path / "file", {"x": x, "y": np.array(labels)[(x > 0) * 1]}), "y").finish()
    found = model.predict(table_from_records([{"x": -1}, {"x": 1}]))
    assert json.dumps(found["prediction"].tolist()) == json.dumps(labels)
    assert list(found) == ["prediction", *(f"probability_{label}" for label in labels)]


def test_a_few_rows_are_read_as_the_training_file_was(tmp_path):
    rows = [
        f"{at * 1000 + 0.5:,};{plan};{at + 20 * (plan == '$5')}"
        for at in range(30)
        for plan in ("$5", "free")
    ]
    german = "size;plan;y\n" + "\n".join(rows).translate(str.maketrans(",.", ".,"))
    (tmp_path / "train").write_text(german)
    _, model = plan(tmp_path / "train", "y").finish({"model": "ridge", "lambda": 1e-6})
    (tmp_path / "new").write_text("size;plan\n12.000;$5\n")
    assert model.predict(read_table(tmp_path / "new"))["prediction"] == pytest.approx([32], abs=0.01)
    (tmp_path / "new").write_text("size,plan\n12.000,$5\n")
    assert model.predict(read_table(tmp_path / "new"))["prediction"] == pytest.approx([20], abs=0.05)


def test_a_file_without_a_header_matches_by_position_with_or_without_the_target(tmp_path):
    (tmp_path / "train").write_text(
        "".join(f"{2.5 * a - b},{a}.5,{b}.5\n" for a in range(6) for b in range(6))
    )
    _, model = plan(tmp_path / "train", 1).finish({"model": "ridge", "lambda": 1e-6})
    for content in ("4.5,1.5\n", "0,4.5,1.5\n"):
        (tmp_path / "new").write_text(content)
        assert model.predict(read_table(tmp_path / "new"))["prediction"] == pytest.approx([9], abs=0.01)


def resaved(data, change):
    arrays, length = safetensors.numpy.load(data), int.from_bytes(data[:8], "little")
    meta = json.loads(json.loads(data[8 : 8 + length])["__metadata__"]["dialin"])
    change(arrays, meta)
    return safetensors.numpy.save(arrays, {"dialin": json.dumps(meta)})


def test_a_damaged_foreign_or_newer_file_is_refused():
    saved = (STORED / "boosting-1.safetensors").read_bytes()
    files = [
        (b"", "not a Dialin model"),
        (b"\x80\x04 a pickle", "not a Dialin model"),
        (safetensors.numpy.save({"a": np.zeros(1)}), "not a Dialin model"),
        (saved[:-9], "damaged"),
        (resaved(saved, lambda _, meta: meta.update(format=2)), "Upgrade Dialin"),
        (resaved(saved, lambda _, meta: meta.update(family="os.system")), "damaged"),
        (resaved(saved, lambda arrays, _: arrays.update({"1.nodes": arrays["1.nodes"] * 1000})), "damaged"),
    ]
    for data, cause in files:
        with pytest.raises(InvalidData, match=cause):
            load_model(data)


@pytest.mark.parametrize(("name", "expected"), json.loads((STORED / "predictions.json").read_text()).items())
def test_files_of_every_format_so_far_still_predict_the_same(name, expected):
    found = load_model((STORED / name).read_bytes()).predict(
        table_from_records([ROW, ROW | {"age": None, "city": "Rome"}])
    )
    assert list(found.values())[-1] == pytest.approx(expected, rel=1e-5)


def test_csv_keeps_every_digit_and_lets_no_label_run_as_a_formula():
    labels = np.array(["=1+1", 'a,"b"\nc', "-5", "<=50K"], object)
    out, numbers = io.StringIO(), np.array([0.1 + 0.2, -1e-300, 1e22, 3.0])
    write_csv({"prediction": labels, "@x": numbers}, out)
    header, *rows = csv.reader(io.StringIO(out.getvalue()))
    assert header == ["prediction", "'@x"] and [row[0] for row in rows] == ["'=1+1", *labels[1:]]
    assert [float(row[1]) for row in rows] == numbers.tolist()
