"""What all schemas share: strictness, names, numbers, and validation errors as one sentence."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
)

from dialin import limits
from dialin.errors import InvalidRequest, InvalidSpace

Params = dict[str, Any]
Direction = Literal["minimize", "maximize"]

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
NON_FINITE = ("NaN", "Infinity", "-Infinity")
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def _spelled(value: object) -> object:
    return float(value) if isinstance(value, str) and value in NON_FINITE else value


def _strict_json(value: float) -> float | str:
    return value if math.isfinite(value) else json.dumps(value)


Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Number = Annotated[
    float,
    Field(strict=True),
    BeforeValidator(_spelled),
    PlainSerializer(_strict_json, when_used="json"),
    WithJsonSchema({"anyOf": [{"type": "number"}, {"enum": list(NON_FINITE)}]}),
]
Metrics = Annotated[dict[Label, Number], Field(max_length=limits.METRICS)]


class Request(BaseModel):
    """What a client sends. An unknown field is an error, since it is usually a typing mistake."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Answer(BaseModel):
    """What a server sends. Unknown fields are passed over, so that a newer server can add some."""

    model_config = ConfigDict(extra="ignore", use_attribute_docstrings=True)


def canonical(value: object) -> str:
    """A text that is equal for equal JSON values, and tells 1, 1.0 and true apart."""
    return _CANONICAL.encode(value)


def refusal(errors: Iterable[Mapping[str, Any]]) -> InvalidRequest:
    """Pydantic's findings as one error that names the field, the rule and the value."""
    findings = list(errors)[:3]
    kind = InvalidSpace if any("space" in finding["loc"][:2] for finding in findings) else InvalidRequest
    return kind("; ".join(map(_sentence, findings)))


def _sentence(finding: Mapping[str, Any]) -> str:
    where = ".".join(str(part) for part in finding["loc"] if part != "body")
    rule = finding["msg"].removeprefix("Value error, ")
    if finding["type"] == "extra_forbidden":
        rule = "unknown field"
    elif finding["type"] != "value_error" and isinstance(finding.get("input"), str | int | float):
        rule += f", got {ascii(finding['input'])[:60]}"
    return f"{where}: {rule}" if where else str(rule)


Schema = TypeVar("Schema", bound=BaseModel)


def parse(schema: type[Schema], fields: object) -> Schema:
    """Validate `fields`, raising Dialin's own error."""
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise refusal(error.errors()) from None


def check_name(name: str, what: str) -> str:
    """`name`, if it may stand in a path."""
    if not isinstance(name, str) or not re.fullmatch(NAME_PATTERN, name):
        raise InvalidRequest(
            f"{name!r:.80} is no name for a {what}. Use up to 128 letters, digits, '.', '_' and '-', "
            "starting with a letter or a digit."
        )
    return name
