"""The same scripts on hyperopt and on dialin.hyperopt."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import hyperopt
import numpy as np
import pytest
from hyperopt import hp

from dialin import hyperopt as ours
from dialin.hyperopt.early_stop import no_progress_loss
from dialin.hyperopt.pyll import scope
from dialin.hyperopt.space import translate

SHARED = hp.uniform("shared", 0, 1)
EVERYTHING = {
    "numbers": [
        hp.loguniform("loguniform", -5, 0),
        hp.quniform("quniform", 0.05, 1, 0.1),
        hp.qloguniform("qloguniform", -2, 3, 1),
        hp.normal("normal", 1, 2),
        hp.qnormal("qnormal", 0, 3, 2),
        hp.lognormal("lognormal", 0, 1),
        hp.qlognormal("qlognormal", 1, 1, 0.5),
        hp.randint("randint", 5),
        hp.randint("wide", 10, 1000) / 1000,
        hp.uniformint("uniformint", 1, 4),
        scope.int(hp.quniform("units", 1, 8, 1)) * 2,
    ],
    "size": hp.choice("size", [200, 512, 1000]),
    "model": hp.pchoice(
        "model",
        [
            (
                0.5,
                {
                    "kind": "svm",
                    "c": SHARED,
                    "kernel": hp.choice("kernel", [("linear",), ("rbf", hp.uniform("gamma", 0, 1))]),
                },
            ),
            (0.3, {"kind": "tree", "c": SHARED}),
            (0.2, {"kind": len}),
        ],
    ),
}


def objective(point):
    if point["size"] == 512 and point["model"]["kind"] == "tree":
        return {"status": hyperopt.STATUS_FAIL}
    return {
        "status": hyperopt.STATUS_OK,
        "loss": sum(map(abs, point["numbers"])),
        "note": "kept",
        "seconds": 2,
    }


@pytest.fixture
def fmin(client):
    return partial(ours.fmin, client=client, verbose=False)


def newest(client):
    return client.get_study(max(client.studies(), key=lambda info: info.created_at).name)


@pytest.mark.parametrize(
    "algo", [hyperopt.rand.suggest, hyperopt.anneal.suggest, partial(hyperopt.tpe.suggest, n_startup_jobs=5)]
)
def test_hyperopts_algorithms_give_what_they_give_there_and_are_stored(fmin, client, algo):
    runs = []
    for function in (partial(hyperopt.fmin, verbose=False), fmin):
        trials = ours.Trials()
        for evals in (6, 12):  # the second call goes on from the first
            best = function(
                objective, EVERYTHING, algo, evals, trials=trials, rstate=np.random.default_rng(evals)
            )
        runs.append((best, trials.vals, trials.results))
    assert runs[0] == runs[1]
    study = newest(client)
    assert [(trial.kind, trial.value) for trial in study.trials()] == [
        ("search", loss) for loss in trials.losses()
    ]
    assert study.best.params["size"] == ours.space_eval(EVERYTHING, best)["size"]
    assert study.info.state == "done"


def test_auto_searches_every_distribution_and_answers_in_hyperopts_form(fmin):
    trials = ours.Trials()
    best = fmin(objective, EVERYTHING, ours.auto.suggest, 50, trials=trials, rstate=np.random.default_rng(0))
    assert len(trials) == 50
    assert best["size"] in (0, 1, 2)
    assert objective(ours.space_eval(EVERYTHING, best))["loss"] == trials.best_trial["result"]["loss"] < 9
    for vals in (trial["misc"]["vals"] for trial in trials):
        assert bool(vals["gamma"]) == (vals["kernel"] == [1])
        assert bool(vals["shared"]) == (vals["model"] != [2])
    hyperopt.fmin(
        objective, EVERYTHING, hyperopt.tpe.suggest, 52, trials=trials, verbose=False
    )  # they are real Trials


def test_dialins_random_draws_follow_hyperopts_distributions(client, name):
    from scipy.stats import ks_2samp

    translation = translate(hyperopt.pyll.as_apply(EVERYTHING))
    study = client.create_study(name, translation.space, strategy="random", seed=0)
    drawn = client.holder.ask(f"/v1/studies/{name}/ask", client.holder.new_ask(count=400)).trials
    theirs = hyperopt.Trials()
    hyperopt.fmin(
        lambda _: 0,
        EVERYTHING,
        hyperopt.rand.suggest,
        400,
        trials=theirs,
        rstate=np.random.default_rng(0),
        verbose=False,
    )
    for label in study.info.space:
        values = [value for trial in drawn for value in translation.vals(trial.params)[label]]
        assert (
            ks_2samp(np.round(values, 9), np.round(theirs.vals[label], 9), method="asymp").statistic < 0.2
        ), label


@pytest.mark.parametrize("algo", [hyperopt.tpe.suggest, ours.auto.suggest])
def test_points_to_evaluate_early_stops_timeouts_and_errors(fmin, client, algo):
    x = hp.uniform("x", -10, 10)
    assert fmin(abs, x, algo, 100, points_to_evaluate=[{"x": 0.0}], early_stop_fn=no_progress_loss(3)) == {
        "x": 0.0
    }
    assert len(newest(client).trials()) < 10
    assert -10 <= fmin(abs, x, algo, timeout=0.5, return_argmin=False) <= 10
    assert newest(client).info.state == "stopped"
    with pytest.raises(ZeroDivisionError):
        fmin(lambda x: 1 / 0, x, algo, 5)
    assert "division by zero" in newest(client).trial(0).error


def test_a_small_space_still_gets_all_its_evaluations(fmin):
    trials = ours.Trials()
    assert fmin(
        lambda x: x,
        hp.choice("x", [5, 3]),
        ours.rand.suggest,
        10,
        trials=trials,
        rstate=np.random.default_rng(0),
    ) == {"x": 1}
    assert len(trials) == 10


def test_workers_share_a_named_study_and_agree_on_the_best(fmin, client, name):
    def work(_):
        return fmin(lambda x: x**2, hp.uniform("x", -10, 10), ours.tpe.suggest, 30, study=name)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(work, range(2))
    assert first == second == work(None) == client.get_study(name).best.params
    assert len(client.get_study(name).trials()) == 30
