"""Reads a trial's parameters: its family, that family's settings, and its recipe for features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dialin.errors import InvalidSpace
from dialin.wire.base import Params
from dialin_models import registry
from dialin_models.features.numeric import SCALINGS
from dialin_models.features.pipeline import Recipe
from dialin_models.job import Job
from dialin_models.search_space import SHARED, encoded_roles, plain_shape


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 1


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "scaling": (lambda value: value in SCALINGS, f"one of {', '.join(SCALINGS)}"),
    "degree": (lambda value: _is_count(value) and value <= 50, "a whole number from 1 to 50"),
    "features": (lambda value: value == "all" or _is_count(value), "a count or 'all'"),
    "pca": (
        lambda value: value == "off" or (_is_number(value) and 0 < value <= 1),
        "a share of the variance or 'off'",
    ),
    "use_text": (lambda value: type(value) is bool, "true or false"),
    "balance": (_is_number, "a number"),
}


@dataclass(frozen=True)
class Settings:
    model: str
    params: Params
    """The family's own, by their short names."""
    recipe: Recipe
    balance: float
    """Before a label is picked, each class's probability is divided by its share of rows to this power."""


def check_shared(name: str, value: Any) -> None:
    allowed, rule = _RULES[name]
    if not allowed(value):
        raise InvalidSpace(f"{name} must be {rule}, got {value!r}.")


def read_settings(job: Job, params: Params) -> Settings:
    model = params.get("model", "")
    if model not in registry.FAMILIES:
        raise InvalidSpace(f"model must be one of {', '.join(registry.FAMILIES)}, got {model!r}.")
    family, shape = registry.family(model), plain_shape(job)
    shared = SHARED | {name: params[name] for name in SHARED if name in params}
    for name, value in shared.items():
        check_shared(name, value)
    text_is_all = set(job.roles.values()) == {"text"}
    encoders = {
        role: _own(role, registry.encoder(role).fixed(shape), params)
        for role in encoded_roles(job)
        if role != "text" or shared["use_text"] or text_is_all
    }
    recipe = Recipe(
        scaling=shared["scaling"],
        compact=model in registry.TREES,
        sparse=family.SPARSE or "text" not in encoders,
        degree=shared["degree"],
        features=None if shared["features"] == "all" else shared["features"],
        pca=None if shared["pca"] == "off" else shared["pca"],
        encoders=encoders,
    )
    usual = {name: value for name, value in family.starts(shape)[0].items() if name not in SHARED}
    return Settings(model, _own(model, usual | family.fixed(shape), params), recipe, shared["balance"])


def _own(owner: str, usual: Params, params: Params) -> Params:
    short = {name: value for name, value in params.items() if name in usual}
    prefix = f"{owner}."
    return (
        usual
        | short
        | {name.removeprefix(prefix): value for name, value in params.items() if name.startswith(prefix)}
    )
