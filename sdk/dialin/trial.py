"""A trial, as an objective or a loop of asks and tells sees it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, SupportsFloat

from dialin.errors import InvalidRequest
from dialin.wire.trial import Assignment

Result = SupportsFloat | Sequence[SupportsFloat] | Mapping[str, SupportsFloat]
"""A number; one number for each objective; or numbers by name, with `value` or the objectives among them."""

Fields = dict[str, Any]
"""The body of a tell, without the lease."""


def _number(value: Any, what: str) -> float:
    try:
        if isinstance(value, str | bytes):
            raise TypeError
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        raise InvalidRequest(f"{what} must be a number, got {value!r:.80}.") from None


def _numbers(metrics: Mapping[str, Any] | None) -> dict[str, float]:
    return {name: _number(value, f"The metric {name!r}") for name, value in (metrics or {}).items()}


class Trial(ABC):
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.number = assignment.number
        self.params = assignment.params
        self.seed = assignment.seed
        """For the trial's own randomness. A confirming run of the same configuration gets another."""
        self.extras: Fields = {}  # what Dialin's own objectives add to the tell: `output` and `outcome`

    def __repr__(self) -> str:
        return f"<Trial {self.number} of {self.assignment.study}: {self.params}>"

    def report(
        self,
        step: int,
        value: SupportsFloat,
        metrics: Mapping[str, SupportsFloat] | None = None,
        fold: int | None = None,
    ) -> None:
        """Record an intermediate value. Raises `TrialStopped` if the trial should end.

        A step that does not rise starts a new fold, unless `fold` says which one this is.
        """
        self._report(step, _number(value, "A report's value"), _numbers(metrics), fold)

    def tell(self, value: Result, metrics: Mapping[str, SupportsFloat] | None = None) -> None:
        """Record the result. Raises `Superseded` if another attempt at this trial told first."""
        self._tell(self.result_fields(value, metrics))

    def fail(self, error: str | BaseException) -> None:
        """Record that this configuration does not work. The strategy learns to stay away from it."""
        self._tell({"error": error if isinstance(error, str) else f"{type(error).__name__}: {error}"})

    def attach(self, file: str | os.PathLike[str] | bytes, name: str | None = None) -> None:
        """Keep a file, such as a checkpoint, with this trial. `Study.download` gets it back."""
        content = file if isinstance(file, bytes) else Path(file).absolute()
        if isinstance(content, Path) and not content.is_file():
            raise InvalidRequest(f"There is no file {file!s} to attach.")
        self._attach(name or (content.name if isinstance(content, Path) else "file"), content)

    def result_fields(self, value: Result, metrics: Mapping[str, SupportsFloat] | None = None) -> Fields:
        names = self.assignment.objectives or ["value"]
        found: dict[str, Any] = dict(metrics or {})
        if isinstance(value, Mapping):
            found |= value
        elif isinstance(value, list | tuple) or (len(names) > 1 and getattr(value, "ndim", 0) == 1):
            values = list(value)  # type: ignore[arg-type]
            if len(values) != len(names):
                raise InvalidRequest(
                    f"The study has {len(names)} objective(s), and the result has {len(values)}."
                )
            found |= zip(names, values, strict=True)
        else:
            found[names[0]] = value
        key = names[0] if names[0] in found else "value"
        if key not in found:
            raise InvalidRequest(f"The result has no {names[0]!r}: it has {', '.join(map(repr, found))}.")
        return {"value": _number(found.pop(key), "A trial's result"), "metrics": _numbers(found)}

    @abstractmethod
    def _report(self, step: int, value: float, metrics: dict[str, float], fold: int | None) -> None: ...

    @abstractmethod
    def _tell(self, fields: Fields) -> None: ...

    @abstractmethod
    def _attach(self, name: str, content: Path | bytes) -> None: ...
