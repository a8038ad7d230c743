"""Reads a trial's parameters: its family, that family's settings, and its recipe for features."""

from dataclasses import dataclass

from dialin.errors import InvalidSpace
from dialin.wire.base import Params
from dialin_models import registry
from dialin_models.features.pipeline import Recipe
from dialin_models.spaces.allowed import check_value
from dialin_models.spaces.defaults import SHARED, encoded_roles, plain_shape
from dialin_models.task.job import Job


@dataclass(frozen=True)
class Settings:
    model: str
    params: Params
    """The family's own, by their short names."""
    recipe: Recipe
    balance: float
    """Before a label is picked, each class's probability is divided by its share of rows to this power."""


def read_settings(job: Job, params: Params) -> Settings:
    model = params.get("model", "")
    if model not in registry.FAMILIES:
        raise InvalidSpace(f"model must be one of {', '.join(registry.FAMILIES)}, got {model!r}.")
    family, shape = registry.family(model), plain_shape(job)
    shared = SHARED | {name: params[name] for name in SHARED if name in params}
    for name, value in params.items():
        check_value(name, value)
    text_is_all = set(job.roles.values()) == {"text"}
    encoders = {
        role: _own(role, registry.encoder(role).fixed(shape), params)
        for role in encoded_roles(job)
        if role != "text" or shared["use_text"] or text_is_all
    }
    recipe = Recipe(
        scaling=shared["scaling"],
        compact=model in registry.TREES and "category" in job.roles.values(),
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
