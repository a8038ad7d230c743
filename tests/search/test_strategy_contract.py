"""What every strategy promises."""

import math
import random
import zlib
from dataclasses import replace

import pytest

from dialin.errors import InvalidSpace
from dialin.wire.base import canonical
from dialin.wire.space import configuration
from dialin_server.search.engine import Search
from dialin_server.search.records import Record
from tests.search.driving import STRATEGIES, Run, choice, unit, whole

pytestmark = [
    pytest.mark.parametrize("strategy", STRATEGIES),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]

EVERYTHING = {
    "momentum": unit(high=0.99, when={"optimizer": ["sgd"]}),
    "lr": unit(low=1e-5, high=0.1, log=True),
    "dropout": unit(high=0.5, step=0.1),
    "decay": unit(low=0.001, step=0.1, log=True),
    "units": whole(16, 1024, log=True),
    "width": whole(8, 100, step=8, log=True),
    "batch": {"type": "ordinal", "values": [200, 512, 1000]},
    "optimizer": choice("adam", "sgd", weights=[1, 3]),
    "nesterov": choice(True, False, when={"optimizer": ["sgd"]}),
    "damping": unit(when={"nesterov": [False], "batch": [200, 512]}),
    "odd": choice(1, 1.0, True, None, "1", [1, 2], {"a": 1}),
    "shift": {"type": "normal", "mu": -3, "sigma": 2},
    "gain": {"type": "normal", "mu": 0, "sigma": 1, "log": True, "step": 0.5},
    "fixed": unit(low=0.25, high=0.25),
    "vast": whole(-(2**53), 2**53),
    "far": whole(2**53 - 5, 2**53, log=True),
    "wide": unit(low=-1e300, high=1e300),
    "deep": unit(low=1e-300, high=1e300, log=True),
}
PLANE = {"x": unit(points=9), "y": unit(points=9), "kind": choice("a", "b")}


def arbitrary(params):
    return zlib.crc32(canonical(params).encode()) / 2**32


def bowl(params):
    return (params["x"] - 0.3) ** 2 + (params["y"] - 0.6) ** 2


def assert_new_and_valid(run, tried):
    assert len(set(map(canonical, tried))) == len(tried)
    for params in tried:
        assert canonical(configuration(run.spec.space, params)) == canonical(params)


def test_proposes_valid_typed_values_for_the_whole_space_language(strategy):
    run = Run(EVERYTHING, strategy)
    tried = run.optimize(arbitrary, 26)
    assert len(tried) == 26
    assert_new_and_valid(run, tried)
    assert {params["dropout"] for params in tried} <= {0.0, 0.1, 0.2, 0.3, 0.4, 0.5}


def test_never_repeats_and_ends_when_a_finite_space_is_exhausted(strategy):
    run = Run({"a": whole(1, 6), "b": choice(*"vwxyz"), "c": unit(high=0.3, step=0.1)}, strategy)
    tried = run.optimize(lambda p: p["a"] + p["c"], 200)
    assert len(tried) == 120
    assert_new_and_valid(run, tried)


def test_exhausts_a_conditional_space_while_every_trial_is_running(strategy):
    run = Run(
        {"o": choice("adam", "sgd", weights=[1, 0]), "m": choice(0, 0.9, when={"o": ["sgd"]})}, strategy
    )
    tried = [trial.params for trial in iter(run.ask, None)]
    assert sorted(map(canonical, tried)) == ['{"m":0,"o":"sgd"}', '{"m":0.9,"o":"sgd"}', '{"o":"adam"}']


def test_a_void_trial_frees_its_configuration_and_a_lost_one_does_not(strategy):
    run = Run({"a": whole(1, 5)}, strategy)
    tried = run.optimize(arbitrary, 9)
    run.put(Record(0, tried[0], "lost"))
    run.put(Record(1, tried[1], "void"))
    assert run.optimize(arbitrary, 9) == [tried[1]]


def test_finds_the_last_free_point_among_thousands(strategy):
    run = Run({"a": whole(0, 49), "b": whole(0, 39)}, strategy)
    for number in set(range(2000)) - {1234}:
        run.put(Record(number, {"a": number // 40, "b": number % 40}, "complete", (float(number),)))
    assert run.optimize(arbitrary, 5) == [{"a": 30, "b": 34}]


def test_a_fresh_search_proposes_the_same_whatever_the_order_of_its_records(strategy):
    run = Run(PLANE, strategy)
    run.optimize(lambda p: math.nan if p["x"] > 0.8 else bowl(p), 24)
    run.ask()
    records = list(run.records.values())
    random.Random(0).shuffle(records)
    fresh = Search(run.spec)
    for record in [replace(record, status="void") for record in records] + records + records:
        fresh.record(record)
    memo = dict(run.memo)
    assert fresh.propose(30, memo) == run.search.propose(30, memo) == fresh.propose(30, memo)
    assert memo == run.memo


@pytest.mark.parametrize("losses", [[1.0], [math.nan], [1e308, -1e308, 0.0], [5e-324, 0.0], [1.0, 2.0, 1e30]])
def test_carries_on_through_ties_failures_and_extreme_losses(strategy, losses):
    run = Run(PLANE, strategy)
    tried = run.optimize(lambda p: losses[int(arbitrary(p) * len(losses))], 23)
    assert len(tried) == 23
    assert_new_and_valid(run, tried)


def test_tries_the_defaults_first_and_each_branch_from_its_own(strategy):
    space = {
        "model": choice("a", "b", default="b"),
        "x": unit(default=0.123456789),
        "y": unit(),
        "depth": whole(1, 9, default=7, when={"model": ["a"]}),
    }
    tried = Run(space, strategy).optimize(lambda p: p["x"] + (p["model"] == "b"), 30)
    assert (tried[0]["model"], tried[0]["x"]) == ("b", 0.123456789)
    assert next(params for params in tried if params["model"] == "a")["depth"] == 7


def test_obeys_an_edited_space_and_copes_with_the_old_records(strategy):
    before = Run(PLANE | {"spare": unit()}, strategy)
    before.optimize(bowl, 22)
    after = Run(
        {"x": unit(low=0.2, high=0.4), "y": unit(), "kind": choice("b", "c"), "new": whole(1, 3)}, strategy
    )
    for record in before.records.values():
        after.put(record)
    after.put(Record(22, {"x": "text", "y": -1e300, "kind": [1], "new": 10**400}, "complete", (0.0,)))
    tried = after.optimize(bowl, 6)
    assert len(tried) == 6
    assert_new_and_valid(after, tried)


def test_never_breaks_a_rule(strategy):
    space = {"x": unit(), "y": unit(), "a": whole(1, 64), "b": {"type": "ordinal", "values": [2, 8, 32]}}
    rules = [{"weights": {"x": 1, "y": 1}, "max": 0.5}, {"weights": {"a": 1, "b": -2}, "min": 0}]
    tried = Run(space, strategy, rules=rules).optimize(lambda p: p["a"] / 64 - p["x"] - p["y"], 26)
    assert len(tried) == 26
    assert all(p["x"] + p["y"] <= 0.5 and p["a"] >= 2 * p["b"] for p in tried)


def test_meets_an_equality(strategy):
    rules = [{"weights": {"x": 1, "y": 1, "z": 1}, "min": 1, "max": 1}]
    tried = Run({"x": unit(), "y": unit(), "z": unit()}, strategy, rules=rules).optimize(bowl, 15)
    assert [sum(params.values()) for params in tried] == pytest.approx([1] * 15, abs=1e-12)


def test_exhausts_what_the_rules_leave(strategy):
    space = {"x": unit(step=0.1), "y": unit(step=0.1)}
    run = Run(space, strategy, rules=[{"weights": {"x": 1, "y": 1}, "max": 0.3}])
    assert len(run.optimize(bowl, 99)) == 10


@pytest.mark.parametrize(
    ("weights", "message"),
    [({"z": 1}, "'z' is not a parameter"), ({"kind": 1}, "not numbers"), ({"x": 1}, "no conf")],
)
def test_refuses_rules_that_cannot_be_searched(strategy, weights, message):
    with pytest.raises(InvalidSpace, match=message):
        Run(PLANE, strategy, rules=[{"weights": weights, "min": 2}])


def test_a_default_that_breaks_a_rule_does_not_close_its_branch(strategy):
    space = {"kind": choice("a", "b"), "y": unit(), "x": unit(default=0.9, when={"kind": ["a"]})}
    run = Run(space, strategy, rules=[{"weights": {"x": 1}, "max": 0.5}])
    assert any("x" in params for params in run.optimize(lambda p: -p.get("x", -1), 12))
