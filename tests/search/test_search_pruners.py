"""What every pruner promises, and what `auto` adds."""

import math
import random

import numpy as np
import pytest

from dialin_server.search.engine import Search
from dialin_server.search.records import Judgement, Record
from tests.search.driving import Run, unit

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
every_pruner = pytest.mark.parametrize("pruner", ["auto", "median", "halving", "hyperband"])

SPACE = {"x": unit(), "y": unit(), "z": unit()}
STEPS = 20


def final(params):
    return sum((value - 0.75) ** 2 for value in params.values())


def falling(params):
    return [(0, step, final(params) + 1 / step - 1 / STEPS) for step in range(1, STEPS + 1)]


def train(run, curve_of, losses=None):
    """One trial, judged when the server would judge it."""
    trial, due, curve = run.ask(), 0, []
    for report in curve_of(trial.params):
        if curve and report[0] != curve[-1][0]:
            due = 0
        curve = [*curve, report]
        if due is not None and report[1] >= due:
            run.put(Record(trial.number, trial.params, "pending", curve=curve))
            judgement = run.search.judge(trial.number)
            assert judgement.next_step is None or judgement.next_step > report[1]
            due = judgement.next_step
            if judgement.prune:
                run.put(Record(trial.number, trial.params, "pruned", curve=curve))
                return run.records[trial.number]
    run.tell(trial, losses(trial.params) if losses else curve[-1][2], curve=curve)
    return run.records[trial.number]


def spend(run, curve_of, reports):
    while reports > 0:
        reports -= len(train(run, curve_of).curve)
    return run.best


def pruned(trials):
    return [trial for trial in trials if trial.status == "pruned"]


@every_pruner
@pytest.mark.parametrize("max_steps", [STEPS, None])
def test_prunes_poor_trials_but_never_the_best_nor_one_at_its_end(pruner, max_steps):
    run = Run(SPACE, "random", pruner=pruner, max_steps=max_steps)
    trials = [train(run, falling) for _ in range(40)]
    assert len(pruned(trials)) >= 12
    assert all(trial.curve[-1][1] < STEPS for trial in pruned(trials))
    assert run.best == pytest.approx(min(final(trial.params) for trial in trials))


def test_none_never_prunes_and_asks_for_no_further_report():
    run = Run(SPACE, "random", pruner="none")
    assert not pruned(train(run, falling) for _ in range(20))
    assert run.search.judge(0) == Judgement(False, None)


@every_pruner
def test_equal_curves_are_never_pruned(pruner):
    run = Run(SPACE, "random", pruner=pruner)
    assert not pruned(train(run, lambda _: [(0, s, 1 / s) for s in range(1, 9)]) for _ in range(25))


@every_pruner
def test_reports_may_come_at_any_steps(pruner):
    rng = random.Random(0)

    def irregular(params):
        return [(0, s, final(params) - s / 1000) for s in [*sorted(rng.sample(range(1000), 25)), 1000]]

    run = Run(SPACE, "random", pruner=pruner, max_steps=1000)
    trials = [train(run, irregular) for _ in range(40)]
    assert len(pruned(trials)) >= 10
    assert run.best == pytest.approx(min(final(trial.params) for trial in trials) - 1, abs=0.02)


@every_pruner
def test_folds_are_compared_like_with_like(pruner):
    def folds(params):  # the second fold is much harder for everyone
        return [(f, s, final(params) + 1 / s + 5 * (f == 1)) for f in range(3) for s in range(1, 6)]

    run = Run(SPACE, "random", pruner=pruner)
    trials = [train(run, folds) for _ in range(40)]
    assert len(pruned(trials)) >= 10
    assert min(trials, key=lambda trial: final(trial.params)).status == "complete"


def test_a_task_prunes_networks_by_epoch_and_other_models_by_fold():
    def curve(params):
        steps = range(1, 51) if params["x"] > 0.5 else range(10, 51, 10)
        return [(0, step, final(params) + (-step % 10) / 10) for step in steps]

    task = {"dataset": "0" * 64, "target": "y", "steps_per_fold": 10}
    run = Run(SPACE, "random", task=task, max_steps=50)
    stops = {trial.curve[-1][1] for trial in pruned([train(run, curve) for _ in range(50)])}
    assert {1, 10} <= stops <= {1, 2, 4, 10, 20, 30, 40}


@every_pruner
def test_a_judgement_does_not_depend_on_the_cache(pruner):
    run = Run(SPACE, pruner=pruner)
    for _ in range(25):
        train(run, falling)
    fresh = Search(run.spec)
    for record in reversed(run.records.values()):
        fresh.record(record)
    assert fresh.propose(25, run.memo) == run.search.propose(25, run.memo)
    for x in np.linspace(0, 1, 9):
        params = {"x": float(x), "y": 0.75, "z": 0.75}
        for search in (fresh, run.search):
            search.record(Record(25, params, "pending", curve=falling(params)[:4]))
        assert fresh.judge(25) == run.search.judge(25)


@every_pruner
@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_extreme_values_raise_no_error(pruner, scale):
    run = Run(SPACE, pruner=pruner)
    trials = [
        train(run, lambda p: [(f, s, v * scale ** (p["x"] > 0.4)) for f, s, v in falling(p)])
        for _ in range(15)
    ]
    assert len(trials) == 15
    assert math.isfinite(run.best)


def test_auto_does_far_better_than_no_pruning_where_curves_keep_their_order():
    auto, none = (
        np.median([spend(Run(SPACE, seed=seed, pruner=pruner), falling, 8 * STEPS) for seed in range(3)])
        for pruner in ("auto", "none")
    )
    assert auto < none / 3


def test_auto_learns_that_the_first_step_says_nothing():
    rng = random.Random(0)
    run = Run(SPACE, "random")
    trials = [train(run, lambda p: [(0, 1, rng.gauss(3, 0.5)), *falling(p)[1:]]) for _ in range(60)]
    stops = [len(trial.curve) for trial in pruned(trials[20:])]
    assert stops.count(1) < len(stops) / 4


@pytest.mark.parametrize(
    "early",
    [lambda p: 2 * p["x"] ** 2, lambda p: 3 / (1 + 2 * final(p))],
    ids=["a high decaying rate wins", "ranks reverse"],
)
def test_auto_finds_the_winner_when_curves_cross(early):
    def crossing(params):
        return [(0, s, final(params) + early(params) * (1 - s / STEPS) ** 2) for s in range(1, STEPS + 1)]

    assert np.median([spend(Run(SPACE, seed=seed), crossing, 30 * STEPS) for seed in range(3)]) < 0.002


def test_with_two_objectives_auto_prunes_dominated_trials_and_keeps_the_cheap_end():
    run = Run(SPACE, "random", objectives={"loss": "minimize", "size": "minimize"})
    trials = [train(run, falling, lambda p: (final(p), p["x"])) for _ in range(60)]
    assert len(pruned(trials)) >= 10
    assert min(trials, key=lambda trial: trial.params["x"]).status == "complete"


@every_pruner
def test_nothing_is_pruned_where_complete_trials_end_short_of_max_steps(pruner):
    run = Run(SPACE, "random", pruner=pruner, max_steps=100)
    trials = [train(run, lambda p: [(0, 1, 9.0), (0, 16, final(p))]) for _ in range(20)]
    assert not pruned(trials)


@every_pruner
def test_a_void_trial_no_longer_prunes_others(pruner):
    run = Run(SPACE, "random", pruner=pruner)
    for trial in [train(run, lambda _: [(0, s, 0.0) for s in range(1, STEPS + 1)]) for _ in range(8)]:
        run.put(Record(trial.number, trial.params, "void", curve=trial.curve))
    assert train(run, falling).status == "complete"
