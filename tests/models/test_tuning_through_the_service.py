import io
import json

import numpy as np
import pandas as pd
import pytest

import dialin
from tests.models.helpers import shop, write


def test_a_downloaded_model_predicts_the_same_in_a_fresh_process(client, cli, tmp_path):
    frame = (
        pd.DataFrame(shop()).drop(columns="spend").astype({"city": "category", "joined": "datetime64[ns]"})
    )
    frame.loc[::9, "age"] = None
    study = dialin.tune(
        frame, "tier", models="logistic", trials=6, workers=1, client=client, out=tmp_path / "model"
    )
    frame.drop(columns="tier").iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    printed = pd.read_csv(io.StringIO(cli("predict", "model", "new.csv").stdout))
    served = pd.DataFrame(study.predict(frame))
    assert printed["prediction"].tolist() == served["prediction"].tolist()
    assert printed["probability_low"].to_numpy() == pytest.approx(served["probability_low"].to_numpy())
    assert (printed["prediction"] == frame["tier"]).mean() > 0.7


def test_noise_scores_as_chance_and_the_report_says_that_nothing_was_learned(cli, tmp_path):
    rng = np.random.default_rng(0)
    write(
        tmp_path / "noise.csv",
        {f"x{at}": rng.normal(size=200) for at in range(8)} | {"y": rng.permutation(200) % 2},
    )
    flags = ("--target", "y", "--metric", "accuracy", "--model", "logistic,knn", "--seed", 0, "--workers", 1)
    done = cli("tune", "noise.csv", *flags, "--trials", 100, "--json")
    result = json.loads(done.stdout)
    assert result["trials"] == 100
    assert result["test"]["low"] < 0.5 < result["test"]["high"] and not result["test"]["learned"]
    assert "nothing was learned" in done.stderr.lower()
