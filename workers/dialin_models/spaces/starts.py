"""The configurations that a task tries first: each family's own guesses, the cheap and likely ones first."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dialin.wire.base import Params, canonical
from dialin.wire.space import (
    Int,
    Listed,
    Normal,
    Parameter,
    parents_first,
)
from dialin_models import registry
from dialin_models.spaces.defaults import SHARED, encoded_roles, plain_shape
from dialin_models.task.job import Job

_SLOW_FROM_ROWS = 2000
_SLOW = ("svm", "knn", "mlp")  # on that many rows they wait a round, behind the trees' second guesses


def starts(job: Job, models: Sequence[str], space: Mapping[str, Parameter]) -> list[Params]:
    shape, ranked = plain_shape(job), []
    for model in models:
        delay = model in _SLOW and shape.rows >= _SLOW_FROM_ROWS
        for rank, start in enumerate(registry.family(model).starts(shape)):
            ranked.append((rank + delay, {"model": model} | _prefixed(model, start)))
    guesses = [guess for _, guess in sorted(ranked, key=lambda entry: entry[0])]
    usual = SHARED | {
        "use_text": False,
        "balance": 1.0 if job.target.metric.name == "balanced_accuracy" else 0.5,
    }
    for role in encoded_roles(job):
        first, *others = (
            _prefixed(role, start) for start in registry.encoder(role).starts(shape, job.sources)
        )
        usual |= first
        if "use_text" in space:  # beside other columns: does the text help the two leading families?
            guesses[2:2] = [guess | {"use_text": True} for guess in guesses[:2]]
        else:
            guesses[1:1] = [guesses[0] | other for other in others]
    inside = (_nearest(space, usual | guess) for guess in guesses)
    return list({canonical(start): start for start in inside}.values())


def _nearest(space: Mapping[str, Parameter], guess: Params) -> Params:
    """The configuration in the space that is closest to the guess."""
    found: Params = {}
    for name in parents_first(space):
        if space[name].is_active(found):
            spellings = [*(f"{owner}.{name}" for owner in (guess["model"], *registry.ENCODERS)), name]
            wanted = next((guess[spelling] for spelling in spellings if spelling in guess), None)
            found[name] = _closest(space[name], wanted, prefer_default=name != "model")
    return {name: found[name] for name in space if name in found}


def _prefixed(owner: str, params: Params) -> Params:
    return {name if name in SHARED else f"{owner}.{name}": value for name, value in params.items()}


def _closest(parameter: Parameter, wanted: Any, prefer_default: bool) -> Any:
    if parameter.has_default and prefer_default:
        return parameter.default
    if parameter.contains(wanted := parameter.typed(wanted)):
        return wanted
    is_number = type(wanted) in (int, float)
    if isinstance(parameter, Listed):
        numbers = [value for value in parameter.values if type(value) in (int, float)]
        return (
            min(numbers, key=lambda value: abs(value - wanted))
            if numbers and is_number
            else parameter.values[0]
        )
    if isinstance(parameter, Normal):
        middle = float(np.exp(parameter.mu)) if parameter.log else parameter.mu
        return round(middle / parameter.step) * parameter.step if parameter.step else middle
    value = min(max(wanted, parameter.low), parameter.high) if is_number else parameter.low
    step = parameter.step or (1 if isinstance(parameter, Int) else None)
    return parameter.typed(parameter.low + (value - parameter.low) // step * step if step else value)
