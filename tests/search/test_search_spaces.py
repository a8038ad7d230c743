"""How ranges are drawn from, and what a grid crosses."""

import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from dialin.wire.base import canonical
from dialin_server.search.records import Record
from tests.search.driving import Run, choice, unit, whole


def values(parameter, strategy, count):
    space = {"p": parameter} | ({"free": unit()} if strategy == "random" else {})
    return [params["p"] for params in Run(space, strategy).optimize(lambda _: 0.0, count)]


@pytest.mark.parametrize(
    ("parameter", "law"),
    [
        (unit(low=-2.0, high=3.0), stats.uniform(-2, 5)),
        (unit(low=1e-5, high=0.1, log=True), stats.loguniform(1e-5, 0.1)),
        (whole(1000, 10**9, log=True), stats.loguniform(1000, 10**9)),
        ({"type": "normal", "mu": 3, "sigma": 2}, stats.norm(3, 2)),
        ({"type": "normal", "mu": 1, "sigma": 0.5, "log": True}, stats.lognorm(0.5, scale=math.e)),
        ({"type": "normal", "mu": 3, "sigma": 2, "step": 0.01}, stats.norm(3, 2)),
    ],
)
def test_random_draws_follow_the_stated_distribution(parameter, law):
    assert stats.kstest(values(parameter, "random", 800), law.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("parameter", "shares"),
    [
        (whole(1, 4), {1: 1 / 4, 2: 1 / 4, 3: 1 / 4, 4: 1 / 4}),
        (choice(*"abc", weights=[3, 0, 1]), {"a": 0.75, "c": 0.25}),
    ],
)
def test_random_draws_give_the_ends_and_the_weights_their_share(parameter, shares):
    drawn = Counter(values(parameter, "random", 1000))
    assert {value: count / 1000 for value, count in drawn.items()} == pytest.approx(shares, abs=0.05)


@pytest.mark.parametrize("strategy", ["random", "auto", "grid"])
def test_a_stepped_log_range_may_start_at_zero(strategy):
    assert set(values(unit(high=2.0, step=0.5, log=True), strategy, 60)) <= {0.0, 0.5, 1.0, 1.5, 2.0}
    assert len(Run({"p": unit(high=2.0, step=0.5, log=True)}, strategy).optimize(lambda p: p["p"], 9)) == 5


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (unit(), [0.0, 0.25, 0.5, 0.75, 1.0]),
        (unit(low=1e-5, high=0.1, log=True), [1e-5, 1e-4, 1e-3, 1e-2, 0.1]),
        (unit(low=-0.3, high=0.3, points=3), [-0.3, 0.0, 0.3]),
        (unit(low=0.1, high=0.75, step=0.2), [0.1, 0.3, 0.5, 0.7]),
        (unit(step=1 / 3), [0.0, 1 / 3, 2 / 3, 1.0]),
        (whole(1, 7), [1, 2, 3, 4, 5, 6, 7]),
        (whole(10, 100, step=40), [10, 50, 90]),
        (whole(0, 100, points=3), [0, 50, 100]),
        (whole(16, 256, log=True), [16, 32, 64, 128, 256]),
    ],
)
def test_a_grid_takes_exactly_these_values(parameter, expected):
    assert canonical(sorted(values(parameter, "grid", 99))) == canonical(expected)


@pytest.mark.parametrize("seed", range(12))
def test_a_grid_equals_the_brute_force_list_for_any_conditions(seed):
    rng, space = random.Random(seed), {}
    for name in "abcde":
        parents = rng.sample(sorted(space), rng.randint(0, min(2, len(space))))
        when = {parent: rng.sample(range(3), rng.randint(1, 2)) for parent in parents}
        space[name] = rng.choice([whole(0, 2), choice(0, 1, 2)]) | {"when": when}
    expected = set()
    for combination in itertools.product(range(3), repeat=5):
        params = {}
        for name, value in zip(space, combination, strict=True):
            if all(params.get(parent) in allowed for parent, allowed in space[name]["when"].items()):
                params[name] = value
        expected.add(canonical(params))
    tried = Run(dict(reversed(space.items())), "grid").optimize(lambda _: 0.0, 999)
    assert sorted(map(canonical, tried)) == sorted(expected)


def test_a_vast_grid_is_never_listed_and_is_covered_evenly():
    switches = {f"on{i}": choice(True, False) for i in range(100)}
    space = switches | {f"n{i}": whole(0, 10**12, when={f"on{i}": [True]}) for i in range(100)}
    firsts = [params["n0"] for params in Run(space, "grid").optimize(lambda _: 0.0, 20)]
    assert np.histogram(firsts, 4, (0, 10**12))[0].min() >= 3


def test_a_grid_passes_over_points_that_were_queued():
    run = Run({"a": whole(0, 1), "b": whole(0, 1)}, "grid")
    run.put(Record(5, {"b": 1, "a": 0}, "pending"))
    assert sorted(tuple(p.values()) for p in run.optimize(lambda _: 0.0, 9)) == [(0, 0), (1, 0), (1, 1)]
