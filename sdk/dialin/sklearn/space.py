"""scikit-learn's parameter distributions as a Dialin space, and trials' params as an estimator's."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from dialin.errors import InvalidSpace
from dialin.wire.base import Params, canonical, parse
from dialin.wire.space import BaseParameter, Choice, Float, Int, Normal, Ordinal
from dialin.wire.study import StudySpec

BRANCH = "branch"  # the parameter that picks one of several dictionaries
TAIL = 1e-4  # how much of each end of a distribution is left out where it is searched by quantile
Decode = Callable[[Any], Any]


@dataclass
class Translation:
    space: dict[str, Any] = field(default_factory=dict)
    decoders: dict[str, tuple[str, Decode]] = field(
        default_factory=dict
    )  # the estimator's name, and its value

    def estimator_params(self, params: Params) -> Params:
        found = [(self.decoders[name], value) for name, value in params.items() if name in self.decoders]
        return {name: decode(value) for (name, decode), value in found}


def translate(distributions: Mapping[str, Any] | Sequence[Mapping[str, Any]], seed: int) -> Translation:
    branches = [distributions] if isinstance(distributions, Mapping) else distributions
    if not isinstance(branches, Sequence) or not all(isinstance(branch, Mapping) for branch in branches):
        raise InvalidSpace(
            "The space must be a dict from parameter names to distributions, or a list of such dicts."
        )
    found = Translation()
    if len(branches) != 1 or not branches[0]:
        found.space[BRANCH] = Choice(range(len(branches)))
    for index, branch in enumerate(branches):
        prefix = f"{index}." if BRANCH in found.space and len(branches) > 1 else ""
        for name, distribution in branch.items():
            parameter, decode = _parameter(name, distribution, seed)
            when = {prefix + parent: values for parent, values in (parameter.when or {}).items()}
            when |= {BRANCH: [index]} if prefix else {}
            found.space[prefix + name] = parameter.model_copy(update={"when": when or None})
            found.decoders[prefix + name] = name, decode
    return found


def _same(value: Any) -> Any:
    return value


def _parameter(name: str, given: Any, seed: int) -> tuple[BaseParameter, Decode]:
    if isinstance(given, BaseParameter):
        return given, _same
    if isinstance(given, Mapping):  # the JSON form, checked by way of a spec
        spec = parse(StudySpec, {"name": "x", "space": {name: {**given, "when": None}}})
        return (spec.space or {})[name].model_copy(update={"when": given.get("when")}), _same
    if hasattr(given, "ppf") and hasattr(given, "dist"):
        return _from_scipy(given)
    if hasattr(given, "rvs"):
        return _from_values([given.rvs(random_state=seed + index) for index in range(200)])
    if isinstance(given, str) or not hasattr(given, "__iter__"):
        raise InvalidSpace(f"{name}: give a list or a distribution, got {given!r:.60}.")
    return _from_values(list(given))


def _from_scipy(frozen: Any) -> tuple[BaseParameter, Decode]:
    kind, (low, high) = frozen.dist.name, map(float, frozen.support())
    if kind == "uniform" or (
        kind in ("loguniform", "reciprocal") and math.isclose(frozen.median() ** 2, low * high)
    ):
        return Float(low, high, log=kind != "uniform"), _same
    if kind == "randint":
        return Int(int(low), int(high)), _same
    if kind == "norm":
        return Normal(float(frozen.mean()), float(frozen.std())), _same
    number = int if hasattr(frozen.dist, "pmf") else float
    return Float(TAIL, 1 - TAIL), lambda quantile: number(frozen.ppf(quantile))


def _from_values(values: list[Any]) -> tuple[BaseParameter, Decode]:
    """Numbers have an order. What JSON cannot hold, such as an estimator or a tuple, is stored by its text."""
    plain = [
        value.item() if type(value).__module__ == "numpy" and value.ndim == 0 else value for value in values
    ]
    with suppress(InvalidSpace, TypeError):
        distinct = list({canonical(value): value for value in plain}.values())
        if all(type(value) in (int, float) for value in distinct):
            return Ordinal(sorted(distinct)), _same
        return Choice(distinct), _same
    labels = {f"{index}: {value!r:.100}": value for index, value in enumerate(values)}
    return Choice(list(labels)), labels.__getitem__
