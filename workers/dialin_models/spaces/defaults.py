"""Which families, and which preprocessing, are worth searching on a task's data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dialin.errors import InvalidRequest
from dialin.wire.base import Params
from dialin.wire.space import (
    Choice,
    Float,
    Int,
    Ordinal,
    Parameter,
)
from dialin_models import registry
from dialin_models.features.steps import term_count
from dialin_models.protocols import Shape
from dialin_models.task.job import Job

# Settings that belong to no one family, as they are unless searched.
SHARED: Params = {
    "scaling": "standard",
    "degree": 1,
    "features": "all",
    "pca": "off",
    "use_text": True,
    "balance": 0.0,
}
SHARED_CAPACITY = {"degree": 1}
_BY_DISTANCE = ("svm", "knn", "bayes")
_MATTERS_TO = {
    "scaling": (*registry.LINEAR, *_BY_DISTANCE, "mlp"),
    "degree": registry.LINEAR,
    "features": (*registry.LINEAR, *_BY_DISTANCE),
    "pca": _BY_DISTANCE,
}


def suitable_models(job: Job) -> list[str]:
    """The families worth their cost on data of this size, in the order in which they are first tried."""
    shape, roles = job.shape, set(job.roles.values())
    rows, width = shape.rows, plain_shape(job).features
    linear = ["logistic"] if shape.classes else ["ridge"]
    if "image" in roles:
        return [*linear, "mlp", *["cnn"] * bool(shape.image)]
    if roles == {"text"}:
        return [*linear, *["bayes"] * bool(shape.classes), "mlp"]
    trees = max(shape.classes, 2) - 1
    suits = {
        "boosting": rows >= 50 and width * trees <= 20 * max(rows, 100) and trees <= 30,
        "forest": 20 <= rows <= 20_000,
        "svm": rows <= 5000 and trees <= 30,
        "elasticnet": not shape.classes and (rows < 50 * width or rows < 1000),
        "knn": 20 <= rows <= 10_000,
        "bayes": bool(shape.classes) and rows <= 1000,
        "mlp": rows >= 100,
    }
    return linear + [model for model, suited in suits.items() if suited]


def checked_models(job: Job, asked: Sequence[Any] | None) -> list[str]:
    problem = job.target.problem
    for model in asked or ():
        if not isinstance(model, str) or model not in registry.FAMILIES:
            raise InvalidRequest(
                f"--model: there is no model {model!r}. Use any of {', '.join(registry.FAMILIES)}."
            )
        if registry.ONLY_FOR.get(model, problem) != problem:
            raise InvalidRequest(
                f"--model {model} is for {registry.ONLY_FOR[model]}, but {job.target.name} poses {problem}. "
                "Leave it out, or pass --problem."
            )
    return list(dict.fromkeys(asked)) if asked else suitable_models(job)


def plain_shape(job: Job) -> Shape:
    """The shape that spaces go by: beside other columns, text is an extra that may not be used."""
    texts = list(job.roles.values()).count("text")
    if texts in (0, len(job.roles)):
        return job.shape
    return replace(job.shape, features=job.shape.features - 10_000 * texts, sparse=False)


def encoded_roles(job: Job) -> list[str]:
    return [role for role in registry.ENCODERS if role in job.roles.values()]


def shared_condition(name: str, models: Sequence[str]) -> dict[str, list[Any]] | None:
    """Limits a shared setting to the families that it matters to; None if none of them is searched."""
    concerned = [model for model in models if model in _MATTERS_TO.get(name, ())]
    return {"model": concerned} if concerned else None


def shared_space(job: Job, models: Sequence[str]) -> dict[str, Parameter]:
    """The shared settings that are worth searching on this data."""
    shape, space = plain_shape(job), dict[str, Parameter]()
    affordable = min(600, 8_000_000 // shape.rows) / max(shape.classes - 1, 1)
    degree = max(d for d in range(1, 11) if d == 1 or 0 < term_count(shape.numbers, d) <= affordable)
    widest = shape.features + term_count(shape.numbers, degree) - shape.numbers
    plain = not shape.sparse and "image" not in job.roles.values()
    if shape.numbers and (when := shared_condition("scaling", models)):
        space["scaling"] = Choice(values=["standard", "rank"], when=when)
    if degree > 1 and (when := shared_condition("degree", models)):
        space["degree"] = Int(1, degree, when=when)
    if plain and widest >= 30 and (when := shared_condition("features", models)):
        counts = [count for count in (10, 30, 100, 300, 1000, 3000) if count < 0.7 * widest]
        space["features"] = Ordinal(values=[*counts, "all"], when=when)
    if plain and shape.features >= 8 and (when := shared_condition("pca", models)):
        space["pca"] = Ordinal(values=[0.8, 0.95, "off"], when=when)
    if shape is not job.shape:
        space["use_text"] = Choice(values=[False, True])
    if job.target.metric.name in ("f1", "balanced_accuracy"):
        sizes = np.bincount(job.target.y[job.search_rows])
        if sizes.max() > 1.2 * sizes.min():
            space["balance"] = Float(0.0, 1.2)
    return space
