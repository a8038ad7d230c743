"""Seeded searches that fail if the default strategy gets clearly worse."""

import itertools
import math
import random
from dataclasses import replace

import numpy as np
import pytest

from dialin_server.search.cube import Cube
from dialin_server.search.engine import Search
from dialin_server.search.records import Record
from tests.search.driving import Run, choice, unit, whole

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SQUARE = {"x": unit(), "y": unit()}


def cube(dims):
    return {f"x{i}": unit() for i in range(dims)}


def bowl(params):
    return (params["x"] - 0.6) ** 2 + (params["y"] - 0.5) ** 2


def sphere(params):
    return sum((value - (0.2, 0.85, 0.7)[i % 3]) ** 2 for i, value in enumerate(params.values()))


def median_best(space, objective, trials, seeds=3, **fields):
    runs = [Run(space, seed=seed, **fields) for seed in range(seeds)]
    for run in runs:
        run.optimize(objective, trials)
    return np.median([run.best for run in runs])


def test_a_mixed_conditional_space_takes_a_fraction_of_the_trials_of_tpe():
    space = {
        "model": choice("linear", "trees", "network"),
        "penalty": unit(low=1e-4, high=100.0, log=True, when={"model": ["linear"]}),
        "depth": whole(1, 12, when={"model": ["trees"]}),
        "rate": unit(low=1e-4, log=True, when={"model": ["trees", "network"]}),
        "share": unit(),
    }

    def loss(p):
        if p["model"] == "linear":
            return 0.5 + math.log10(p["penalty"]) ** 2 / 20
        own = (p["depth"] - 8) ** 2 / 60 if p["model"] == "trees" else 0.25
        return own + (math.log10(p["rate"]) + 1.3) ** 2 / 6 + (p["share"] - 0.8) ** 2

    assert median_best(space, loss, 35, seeds=5) < 0.01 < median_best(space, loss, 50, strategy="tpe")


@pytest.mark.parametrize("strategy", ["tpe", "anneal"])
def test_hyperopts_algorithms_learn_from_the_history(strategy):
    tried = Run(SQUARE | {"k": choice(*"abcd")}, strategy).optimize(lambda p: bowl(p) + (p["k"] != "c"), 70)
    assert np.mean([params["k"] == "c" for params in tried[40:]]) > 0.4
    assert np.median(list(map(bowl, tried[40:]))) < 0.1  # 0.17 at random


@pytest.mark.parametrize("seed", range(3))
def test_stays_out_of_where_trials_fail_and_finds_the_optimum_beside_it(seed):
    run = Run(SQUARE, seed=seed)
    tried = run.optimize(lambda p: math.nan if p["x"] > 0.7 else bowl(p), 100)
    assert sum(params["x"] > 0.7 for params in tried) < 15
    assert run.best < 1e-4


@pytest.mark.parametrize("mishap", [math.nan, 1e30])
def test_random_failures_and_outliers_do_not_mislead(mishap):
    luck = random.Random(0)
    assert median_best(SQUARE, lambda p: mishap if luck.random() < 0.3 else bowl(p), 45) < 1e-3


@pytest.mark.parametrize(
    ("space", "objective"),
    [
        (cube(1), sphere),
        (cube(100), sphere),
        (cube(4), lambda p: round(4 * sphere(p) + 0.4)),
        ({name: choice(*"abcde") for name in "uvwxyz"}, lambda p: sum(value != "c" for value in p.values())),
        ({"k": choice(*range(5000)), "x0": unit()}, lambda p: (p["x0"] - 0.3) ** 2),
    ],
    ids=["one parameter", "a hundred", "plateaus", "only choices", "a vast choice"],
)
def test_is_no_worse_than_random(space, objective):
    assert median_best(space, objective, 30) <= median_best(space, objective, 30, strategy="random")


def test_heavy_noise_still_leads_to_the_good_region():
    noise = random.Random(0)
    tried = Run(cube(3)).optimize(lambda p: sphere(p) + noise.gauss(0, 0.2), 60)
    assert np.median(list(map(sphere, tried[30:]))) < 0.25  # 0.47 at random


def test_sixty_four_running_trials_are_no_near_duplicates():
    run = Run(SQUARE)
    run.optimize(bowl, 25)
    running = [list(run.ask().params.values()) for _ in range(64)]
    assert min(itertools.starmap(math.dist, itertools.combinations(running, 2))) > 0.02


def test_a_long_study_zooms_in_and_needs_no_cache():
    run = Run(cube(4))
    run.optimize(sphere, 260)
    assert run.best < 1e-9
    fresh = Search(run.spec)
    for record in reversed(run.records.values()):
        fresh.record(record)
    assert fresh.propose(260, run.memo) == run.search.propose(260, run.memo)


@pytest.mark.parametrize("strategy", ["auto", "tpe", "anneal"])
def test_an_ask_looks_at_a_bounded_number_of_trials(strategy, monkeypatch):
    run, rng, encoded, encode = Run(SQUARE, strategy), random.Random(0), [], Cube.encode
    for number in range(10_000):
        params = {"x": rng.random(), "y": rng.random()}
        run.put(Record(number, params, "complete", (bowl(params),)))
    monkeypatch.setattr(Cube, "encode", lambda self, params: encoded.append(params) or encode(self, params))
    assert len(run.optimize(bowl, 3)) == 3
    assert 100 < len(encoded) < 300


def test_the_history_is_used_after_the_space_is_edited():
    before = Run({"x": unit(high=0.5), "y": unit(), "spare": whole(1, 3)})
    before.optimize(bowl, 20)
    after = Run({"x": unit(low=0.3), "y": unit(), "new": choice("a", "b", default="a")})
    for record in before.records.values():
        after.put(record)
    assert np.median([abs(params["y"] - 0.5) for params in after.optimize(bowl, 5)]) < 0.1


def test_a_void_result_no_longer_attracts():
    run, clean = Run(SQUARE), Run(SQUARE)
    run.optimize(bowl, 12)
    clean.optimize(bowl, 12)
    false = Record(12, {"x": 0.05, "y": 0.95}, "complete", (-5.0,))
    run.put(false)
    run.put(replace(false, status="void"))
    assert run.search.propose(13, run.memo) == clean.search.propose(13, clean.memo)


def test_finds_the_best_point_that_meets_a_constraint():
    run = Run(SQUARE, constraints={"latency": {"max": 0.3}})
    for _ in range(40):
        trial = run.ask()
        run.tell(trial, bowl(trial.params), excess=(sum(trial.params.values()) - 0.3,))
    best = min(record.losses[0] for record in run.records.values() if record.excess[0] <= 0)
    assert best == pytest.approx(0.32, abs=0.01)  # at (0.2, 0.1)


@pytest.mark.parametrize("trials", [40, 140])
def test_spreads_along_the_pareto_front(trials):
    def losses(p):
        return p["x"], 1 - p["x"] ** 2 + 3 * (p["y"] - 0.3) ** 2

    tried = Run(SQUARE, objectives={"a": "minimize", "b": "minimize"}).optimize(losses, trials)
    on_front = [params["x"] for params in tried if abs(params["y"] - 0.3) < 0.05]
    assert len(on_front) > trials / 2
    assert np.diff(sorted([0, *on_front, 1])).max() < 0.25


def test_a_related_study_saves_trials_and_a_contrary_one_is_outgrown():
    def earlier(objective):
        run = Run(cube(6) | {"spare": unit()}, seed=9)
        run.optimize(objective, 40)
        return [list(run.records.values())]

    related, contrary = earlier(lambda p: math.exp(9 * sphere(p))), earlier(lambda p: -sphere(p))
    cold = median_best(cube(6), sphere, 20)
    assert median_best(cube(6), sphere, 10, earlier=related) < cold
    assert median_best(cube(6), sphere, 30, earlier=contrary) < cold


def test_under_a_time_limit_cheap_trials_are_preferred():
    def seconds_spent(timed):
        run, total = Run(cube(3) | {"size": unit()}), 0.0
        for number in range(30):
            trial = run.ask()
            seconds = 100 ** trial.params["size"]
            run.tell(trial, sphere(dict(list(trial.params.items())[:3])), seconds=seconds if timed else None)
            total += seconds * (number >= 5)
        return total, run.best

    (thrifty, best), (careless, _) = seconds_spent(True), seconds_spent(False)
    assert thrifty < careless / 2
    assert best < 0.02


@pytest.mark.parametrize("seed", [3, 5, 6, 8])
def test_leaves_a_polished_branch_for_one_whose_first_trials_looked_bad(seed):
    space = {
        "k": choice("cone", "bowl"),
        "tip": {"type": "normal", "mu": 1, "sigma": 3, "when": {"k": ["cone"]}},
        "x": unit(low=-10.0, high=10.0, when={"k": ["bowl"]}),
    }
    run = Run(space, seed=seed)
    run.optimize(lambda p: abs(p["tip"]) + 1 if "tip" in p else (p["x"] - 3) ** 2, 40)
    assert run.best < 0.01
