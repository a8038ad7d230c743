"""A task's one conditional space: the family, its parameters and the preprocessing, with a user's overrides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from dialin.errors import InvalidRequest, InvalidSpace
from dialin.wire.base import Params, canonical
from dialin.wire.space import (
    Choice,
    Float,
    Int,
    Listed,
    Normal,
    Ordinal,
    Parameter,
    check_space,
    parents_first,
)
from dialin_models import registry
from dialin_models.features.numeric import SCALINGS
from dialin_models.features.steps import term_count
from dialin_models.job import Job
from dialin_models.protocols import Shape
from dialin_models.reading.matching import listed

# Settings that belong to no one family, as they are unless searched.
SHARED: Params = {
    "scaling": "standard",
    "degree": 1,
    "features": "all",
    "pca": "off",
    "use_text": True,
    "balance": 0.0,
}
_SHARED_CAPACITY = {"degree": 1}
_BY_DISTANCE = ("svm", "knn", "bayes")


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
        "elasticnet": not shape.classes and (rows < 50 * width or rows < 1000),
        "boosting": rows >= 50 and width * trees <= 20 * max(rows, 100) and trees <= 30,
        "svm": rows <= 8000 and trees <= 30,
        "forest": 20 <= rows <= 50_000,
        "mlp": rows >= 100,
        "knn": 20 <= rows <= 20_000,
        "bayes": bool(shape.classes) and rows <= 1000,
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


def _shared_space(job: Job, models: Sequence[str]) -> dict[str, Parameter]:
    shape, space = plain_shape(job), dict[str, Parameter]()

    def only(*families: str) -> dict[str, list[Any]]:
        return {"model": [model for model in models if model in families]}

    affordable = min(600, 8_000_000 // shape.rows) / max(shape.classes - 1, 1)
    degree = max(d for d in range(1, 11) if d == 1 or 0 < term_count(shape.numbers, d) <= affordable)
    widest = shape.features + term_count(shape.numbers, degree) - shape.numbers
    plain = not shape.sparse and "image" not in job.roles.values()
    counts = [count for count in (10, 30, 100, 300, 1000, 3000) if count < 0.7 * widest]
    wanted: dict[str, tuple[bool, type[Any], list[Any], dict[str, list[Any]]]] = {
        "scaling": (shape.numbers > 0, Choice, [SCALINGS[:2]], only(*registry.LINEAR, *_BY_DISTANCE, "mlp")),
        "degree": (degree > 1, Int, [1, degree], only(*registry.LINEAR)),
        "features": (
            plain and widest >= 30,
            Ordinal,
            [[*counts, "all"]],
            only(*registry.LINEAR, *_BY_DISTANCE),
        ),
        "pca": (plain and shape.features >= 8, Ordinal, [[0.8, 0.95, "off"]], only(*_BY_DISTANCE)),
    }
    for name, (useful, kind, arguments, when) in wanted.items():
        if useful and when["model"]:
            space[name] = kind(*arguments, when=when)
    if shape is not job.shape:
        space["use_text"] = Choice(values=[False, True])
    if job.target.metric.name in ("f1", "balanced_accuracy"):
        counts_by_class = np.bincount(job.target.y[job.search_rows])
        if counts_by_class.max() > 1.2 * counts_by_class.min():
            space["balance"] = Float(0.0, 1.2)
    return space


class SearchSpace:
    """`parameters` is the space; the rest is what planning says about it."""

    def __init__(self, job: Job, models: Sequence[str], overrides: Mapping[str, Parameter]) -> None:
        self.job, self.models, self.overrides = job, list(models), overrides
        self.parameters: dict[str, Parameter] = {"model": overrides.get("model") or Choice(values=models)}
        self.capacity = dict(_SHARED_CAPACITY)
        self._known = {"model", *SHARED}
        self._idle: dict[str, object] = {}  # overrides whose condition cannot hold
        shape, shared = plain_shape(job), _shared_space(job, models)
        for name in SHARED:
            if name in overrides:
                self.parameters[name] = overrides[name]
            elif name in shared:
                self.parameters[name] = shared[name]
        for model in models:
            family = registry.family(model)
            self._add(model, family.space(shape), family.fixed(shape), family.CAPACITY, {"model": [model]})
        for role in encoded_roles(job):
            encoder, optional = registry.encoder(role), role == "text" and "use_text" in self.parameters
            if not optional or self.parameters["use_text"].contains(True):
                gate = {"use_text": [True]} if optional else {}
                self._add(
                    role, encoder.space(shape, job.sources), encoder.fixed(shape), encoder.CAPACITY, gate
                )
        if unknown := [name for name in overrides if name not in self._known]:
            names = sorted(name for name in self._known if "." in name or name in SHARED)
            raise InvalidSpace(
                f"--space: no model that is searched has {unknown[0]!r}. They have: {listed(names, 80)}."
            )
        for name in self._idle.keys() - self.parameters.keys():
            raise InvalidSpace(
                f"--space: {name} is used only when {self._idle[name]}. Add that to the space."
            )
        self.capacity = {name: sign for name, sign in self.capacity.items() if name in self.parameters}
        try:
            check_space(self.parameters)
        except ValueError as error:
            raise InvalidSpace(str(error)) from None

    def _add(
        self,
        owner: str,
        space: Mapping[str, Parameter],
        fixed: Params,
        capacity: Mapping[str, int],
        gate: Mapping[str, list[Any]],
    ) -> None:
        """Add one family's or encoder's parameters. An override under a short name serves all that have it."""

        def full(short: str) -> str:
            named = f"{owner}.{short}"
            return short if short in self.overrides and named not in self.overrides else named

        shorts = [*(short for short in fixed if short not in space), *space]  # conditions name earlier ones
        for short in shorts:
            self._known |= {short, f"{owner}.{short}"}
            name, when = full(short), dict(gate)
            given = self.overrides.get(name)
            for parent, values in (space[short].when or {} if short in space else {}).items():
                if full(parent) in self.parameters:
                    when[full(parent)] = [
                        value for value in values if self.parameters[full(parent)].contains(value)
                    ]
                elif fixed.get(parent) not in values:
                    when[full(parent)] = []
            if not all(when.values()) and given is not None:
                self._idle[name] = space[short].when
            if not all(when.values()) or (parameter := given or space.get(short)) is None:
                continue
            if given is not None:
                own = {
                    full(parent) if parent in shorts else parent: values
                    for parent, values in (given.when or {}).items()
                }
                when |= own
                if name in self.parameters:  # a short name that an earlier family has too
                    earlier = self.parameters[name].when or {}
                    when = {
                        parent: _union(earlier[parent], when[parent]) for parent in when if parent in earlier
                    }
            self.parameters[name] = parameter.model_copy(update={"when": when or None})
            if short in capacity:
                self.capacity[name] = capacity[short]

    def steps_per_fold(self) -> int:
        limits = [1]
        for model in self.models:
            parameter = self.parameters.get(f"{model}.epochs") or self.parameters.get("epochs")
            if parameter is None:
                limits.append(registry.family(model).fixed(plain_shape(self.job)).get("epochs", 1))
            elif isinstance(parameter, Int | Listed):
                limits += [parameter.high] if isinstance(parameter, Int) else parameter.values
            else:
                limits.append(0)
        if not all(type(limit) is int and 1 <= limit <= 100_000 for limit in limits):
            raise InvalidSpace("--space: epochs must be whole numbers from 1 to 100,000.")
        return max(limits)

    def starts(self) -> list[Params]:
        """Each family's first guess, then its second; the encoders' other guesses follow the very first."""
        shape = plain_shape(self.job)
        by_model = [
            [{"model": model} | _prefixed(model, start) for start in registry.family(model).starts(shape)]
            for model in self.models
        ]
        guesses = [guess for rank in zip_longest(*by_model) for guess in rank if guess]
        first: Params = {
            "use_text": False,
            "balance": 1.0 if self.job.target.metric.name == "balanced_accuracy" else 0.5,
        }
        variations: list[Params] = []
        for role in encoded_roles(self.job):
            starts = [
                _prefixed(role, start) for start in registry.encoder(role).starts(shape, self.job.sources)
            ]
            first |= starts[0]
            variations += [
                {"use_text": True} | start
                for start in (starts[:1] if shape is not self.job.shape else starts[1:])
            ]
        guesses[1:1] = [guesses[0] | variation for variation in variations]
        complete = (dict(self._nearest(SHARED | first | guess)) for guess in guesses)
        return list({canonical(start): start for start in complete}.values())

    def _nearest(self, guess: Params) -> Iterator[tuple[str, Any]]:
        """The configuration in the space that is closest to the guess."""
        found: Params = {}
        owners = [guess["model"], *registry.ENCODERS]
        for name in parents_first(self.parameters):
            parameter = self.parameters[name]
            if parameter.is_active(found):
                wanted = next(
                    (guess[key] for key in (*(f"{o}.{name}" for o in owners), name) if key in guess), None
                )
                found[name] = _closest(parameter, wanted, name != "model")
        return ((name, found[name]) for name in self.parameters if name in found)


def _prefixed(owner: str, params: Params) -> Params:
    return {name if name in SHARED else f"{owner}.{name}": value for name, value in params.items()}


def _union(one: list[Any], other: list[Any]) -> list[Any]:
    return list({canonical(value): value for value in one + other}.values())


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
