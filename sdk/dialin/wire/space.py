"""The space language: parameters, their ranges, and the conditions between them."""

import math
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_serializer, model_validator

from dialin import limits
from dialin.errors import InvalidRequest, InvalidSpace
from dialin.wire.base import Finite, Label, Params, Request, canonical, refusal


def exact_json(value: Any, depth: int = 0) -> Any:
    """`value` if it comes back from JSON with its type and every digit; otherwise an error that says why."""
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        value = value.item()
    if type(value) is float and math.isfinite(value):
        return value
    if depth > limits.NESTING:
        raise ValueError(f"a value may nest {limits.NESTING} levels deep at most")
    if type(value) is list:
        return [exact_json(item, depth + 1) for item in value]
    if type(value) is dict and all(type(key) is str for key in value):
        return {exact_json(key): exact_json(item, depth + 1) for key, item in value.items()}
    if type(value) is float:
        raise ValueError(f"{value} cannot be stored as a value. Use null or a word for it.")
    if type(value) is str:
        value.encode()  # refuses a lone surrogate
    elif value is not None and type(value) not in (bool, int, float):
        raise ValueError(
            f"{value!r:.60} is of type {type(value).__name__}, which would not come back the same. "
            "Use numbers, text, booleans, None or lists, and build the object inside the objective."
        )
    return value


Value = Annotated[Any, AfterValidator(exact_json)]
Values = Annotated[list[Value], Field(min_length=1, max_length=limits.VALUES)]
Whole = Annotated[int, Field(ge=-limits.WHOLE_NUMBER, le=limits.WHOLE_NUMBER)]
Real = Annotated[Finite, Field(ge=-1e300, le=1e300)]
Positive = Annotated[Real, Field(gt=0)]
Points = Annotated[int, Field(ge=2, le=limits.VALUES)]


class BaseParameter(Request):
    type: str
    when: dict[Label, Values] | None = None
    """Active only while each named parameter has one of the listed values."""
    default: Value = None
    """The user's guess, which is tried first."""

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InvalidSpace(str(refusal(error.errors()))) from None

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set and self.contains(self.default)

    def contains(self, value: object) -> bool:
        raise NotImplementedError

    def typed(self, value: Any) -> Any:
        """`value` with this parameter's type, where that loses nothing: 1 for a float is 1.0."""
        return value

    def is_active(self, params: Mapping[str, Any]) -> bool:
        """Whether this parameter exists, given the values of the active parameters before it."""
        return all(
            parent in params and canonical(params[parent]) in map(canonical, values)
            for parent, values in (self.when or {}).items()
        )

    def __repr_args__(self) -> Iterable[tuple[str, Any]]:
        return [(name, value) for name, value in self.model_dump().items() if name != "type"]

    def _check(self) -> None:
        """Raise ValueError if the fields contradict each other."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._check()
        if self.default is not None:
            self.default = self.typed(self.default)
            if not self.contains(self.default):
                raise ValueError(f"the default {self.default!r} is not one of this parameter's values.")
        return self

    @model_serializer(mode="wrap")
    def _brief(self, dump):  # type: ignore[no-untyped-def]  # an annotation would replace the JSON schema
        fields = {key: value for key, value in dump(self).items() if value is not None and value is not False}
        return {"type": self.type} | fields | ({"default": self.default} if self.has_default else {})


class Numeric(BaseParameter):
    log: bool = False
    """Search on a log scale."""
    points: Points | None = None
    """How many values a grid takes from the range: 5 unless given."""

    def typed(self, value: Any) -> Any:
        return float(value) if type(value) is int and abs(value) <= limits.WHOLE_NUMBER else value


def _check_range(low: float, high: float, log: bool) -> None:
    if low > high:
        raise ValueError(f"low ({low}) is above high ({high}). Swap them.")
    if log and low <= 0:
        raise ValueError(f"a log scale needs low > 0, got {low}. Raise low or drop log.")


def _on_step(offset: float, step: float | None) -> bool:
    if step is None:
        return True
    steps = offset / step
    return math.isfinite(steps) and math.isclose(steps, round(steps), rel_tol=1e-12, abs_tol=1e-6)


class Float(Numeric):
    """A real number from `low` to `high`, both included; with `step`, one of low, low + step, ..."""

    type: Literal["float"] = "float"
    low: Real
    high: Real
    step: Positive | None = None

    def __init__(self, low: float, high: float, **options: Any) -> None:
        BaseParameter.__init__(self, low=low, high=high, **options)

    def contains(self, value: object) -> bool:
        inside = isinstance(value, float) and self.low <= value <= self.high
        return inside and _on_step(value - self.low, self.step)  # type: ignore[operator]

    def _check(self) -> None:
        _check_range(self.low, self.high, self.log and not (self.step and self.low == 0))  # 0 may be a step
        if self.step and self.step < max(abs(self.low), abs(self.high)) * 1e-12:
            raise ValueError(f"a step of {self.step} is too fine for this range. Drop step.")


class Int(Numeric):
    """A whole number from `low` to `high`, both included; with `step`, one of low, low + step, ..."""

    type: Literal["int"] = "int"
    low: Whole
    high: Whole
    step: Annotated[Whole, Field(ge=1)] | None = None

    def __init__(self, low: int, high: int, **options: Any) -> None:
        BaseParameter.__init__(self, low=low, high=high, **options)

    def contains(self, value: object) -> bool:
        return type(value) is int and value in range(self.low, self.high + 1, self.step or 1)

    def typed(self, value: Any) -> Any:
        return int(value) if type(value) is float and value.is_integer() else value

    def _check(self) -> None:
        _check_range(self.low, self.high, self.log)


class Normal(Numeric):
    """A real number drawn from N(mu, sigma²), or its exponential if `log`; with `step`, a multiple of it."""

    type: Literal["normal"] = "normal"
    mu: Real
    sigma: Positive
    step: Positive | None = None

    def __init__(self, mu: float, sigma: float, **options: Any) -> None:
        BaseParameter.__init__(self, mu=mu, sigma=sigma, **options)

    def contains(self, value: object) -> bool:
        return isinstance(value, float) and (value >= 0 or not self.log) and _on_step(value, self.step)

    def _check(self) -> None:
        if self.log and abs(self.mu) + 9 * self.sigma > 700:
            raise ValueError(
                "exp(mu ± 9 sigma) is not a finite number. With log, mu and sigma are logarithms."
            )


class Listed(BaseParameter):
    values: Values

    def contains(self, value: object) -> bool:
        return canonical(value) in map(canonical, self.values)

    def typed(self, value: Any) -> Any:
        if type(value) not in (int, float) or self.contains(value):
            return value
        return next((own for own in self.values if type(own) in (int, float) and own == value), value)

    def _check(self) -> None:
        if len(set(map(canonical, self.values))) < len(self.values):
            raise ValueError("a value is listed twice. List each once.")


class Ordinal(Listed):
    """One of `values`, whose order matters: neighbours are expected to score alike."""

    type: Literal["ordinal"] = "ordinal"

    def __init__(self, values: Iterable[Any], **options: Any) -> None:
        BaseParameter.__init__(self, values=values, **options)


class Choice(Listed):
    """One of `values`, in no order."""

    type: Literal["choice"] = "choice"
    weights: list[Annotated[Real, Field(ge=0)]] | None = None
    """How likely each value is to be drawn before there is evidence."""

    def __init__(self, values: Iterable[Any], **options: Any) -> None:
        BaseParameter.__init__(self, values=values, **options)

    def _check(self) -> None:
        super()._check()
        if self.weights is not None and (len(self.weights) != len(self.values) or not any(self.weights)):
            raise ValueError("weights needs one number for each value, and not all of them zero.")


# Pydantic would otherwise send JSON through the positional constructors, and lose the field's location.
for _kind in (Float, Int, Normal, Ordinal, Choice):
    _kind.__pydantic_custom_init__ = False

Parameter = Annotated[Float | Int | Normal | Ordinal | Choice, Field(discriminator="type")]


def parents_first(space: Mapping[str, Parameter]) -> list[str]:
    """The names in an order in which each follows those that its condition mentions."""
    depth: dict[str, int] = {}
    for name in TopologicalSorter({name: list(p.when or ()) for name, p in space.items()}).static_order():
        depth[name] = 1 + max((depth[parent] for parent in space[name].when or ()), default=-1)
        if depth[name] > limits.NESTING:
            raise ValueError(f"{name}: conditions may nest {limits.NESTING} levels deep at most.")
    return sorted(space, key=depth.__getitem__)


def check_space(space: dict[str, Parameter]) -> dict[str, Parameter]:
    """Refuse conditions that name no parameter, can never hold, or form a circle."""
    for name, parameter in space.items():
        for parent_name, values in (parameter.when or {}).items():
            parent = space.get(parent_name)
            if parent is None:
                raise ValueError(f"{name}: its condition names {parent_name!r}, which is not in the space.")
            if isinstance(parent, Normal) or (isinstance(parent, Float) and parent.step is None):
                raise ValueError(f"{name}: its condition names {parent_name!r}, which is continuous.")
            values[:] = map(parent.typed, values)
            listed = set(map(canonical, parent.values)) if isinstance(parent, Listed) else None
            for value in values:
                if not (canonical(value) in listed if listed else parent.contains(value)):
                    raise ValueError(
                        f"{name}: its condition needs {parent_name}={value!r}, which never occurs."
                    )
    try:
        parents_first(space)
    except CycleError as error:
        raise ValueError(f"the conditions form a circle: {' -> '.join(error.args[1])}.") from None
    return space


Parameters = Annotated[dict[Label, Parameter], Field(min_length=1, max_length=limits.PARAMETERS)]
Space = Annotated[Parameters, AfterValidator(check_space)]


def configuration(space: Mapping[str, Parameter], params: Params) -> Params:
    """`params` with the types and order of `space`, or an error that says why they are not in it."""
    found: Params = {}
    for name in parents_first(space):
        if not space[name].is_active(found):
            continue
        if name not in params:
            raise InvalidRequest(f"params: {name} is missing.")
        found[name] = space[name].typed(params[name])
        if not space[name].contains(found[name]):
            raise InvalidRequest(f"params: {name}={params[name]!r} is outside {space[name].model_dump()}.")
    if extra := params.keys() - found.keys():
        raise InvalidRequest(f"params: {min(extra)} is not an active parameter of this space.")
    return {name: found[name] for name in space if name in found}
