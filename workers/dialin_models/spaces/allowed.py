"""The values that a user's space may give each setting. Networks and encoders check their own."""

from collections.abc import Callable
from typing import Any

from dialin.errors import InvalidSpace
from dialin.wire.space import Listed, Normal, Parameter
from dialin_models.features.numeric import SCALINGS

Rule = tuple[Callable[[Any], bool], str]


def _one_of(*words: object) -> Rule:
    return (lambda value: value in words), " or ".join(map(repr, words))


def _whole(low: int, high: int = 10**9) -> Rule:
    return (
        lambda value: type(value) is int and low <= value <= high
    ), f"a whole number from {low} to {high:,}"


def _number(holds: Callable[[float], bool], rule: str) -> Rule:
    return (lambda value: type(value) in (int, float) and holds(value)), rule


def _or(word: str, rule: Rule) -> Rule:
    return (lambda value: value == word or rule[0](value)), f"{rule[1]}, or {word!r}"


_POSITIVE = _number(lambda value: value > 0, "above 0")
_NOT_NEGATIVE = _number(lambda value: value >= 0, "0 or more")
_SHARE = _number(lambda value: 0 < value <= 1, "above 0 and at most 1")

_RULES: dict[str, Rule] = {
    "scaling": _one_of(*SCALINGS),
    "degree": _whole(1, 50),
    "features": _or("all", _whole(1)),
    "pca": _or("off", _SHARE),
    "use_text": _one_of(True, False),
    "solver": _one_of("exact", "gd"),
    "l1_ratio": _number(lambda value: 0 <= value <= 1, "from 0 to 1"),
    "splits": _one_of("best", "random"),
    "weights": _one_of("distance", "uniform"),
    "leaves": _whole(2),
    "bins": _whole(2, 255),
    "feature_share": _SHARE,
    **dict.fromkeys(("iterations", "trees", "min_leaf", "neighbours"), _whole(1)),
    **dict.fromkeys(("balance", "lambda", "l2", "epsilon"), _NOT_NEGATIVE),
    **dict.fromkeys(("alpha", "learning_rate", "c", "gamma", "sharpness", "smoothing"), _POSITIVE),
}


def check_value(name: str, value: Any) -> None:
    """`name` may carry its family's prefix."""
    rule = _RULES.get(name.rpartition(".")[2])
    if rule and not rule[0](value):
        raise InvalidSpace(f"{name} must be {rule[1]}, got {value!r}.")


def check_parameter(name: str, parameter: Parameter) -> None:
    if not isinstance(parameter, Normal):  # which has no bounds, so its values are checked in each trial
        for value in parameter.values if isinstance(parameter, Listed) else (parameter.low, parameter.high):
            check_value(name, value)
