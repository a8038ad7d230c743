"""A study: what defines it, what may change later, and what the server says about it."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dialin import limits
from dialin.wire.base import Answer, Count, Direction, Finite, Label, Name, Params, Request
from dialin.wire.space import Parameter, Parameters, check_space
from dialin.wire.task import Outcome, Plan, Task
from dialin.wire.trial import TrialInfo

Strategy = Literal["auto", "gp", "tpe", "anneal", "random", "grid"]
Pruner = Literal["auto", "median", "halving", "hyperband", "none"]
StudyState = Literal["running", "paused", "stopped", "done"]
Ending = Literal["budget", "time", "exhausted", "target", "patience", "failing", "stopped"]
Seconds = Annotated[Finite, Field(gt=0, le=1e9)]


class Bounds(Request):
    min: Finite | None = None
    max: Finite | None = None

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max}). Swap them.")
        return self

    def excess(self, value: float) -> list[float]:
        """How far `value` lies past each bound: above 0 breaks it."""
        below = [] if self.min is None else [self.min - value]
        return below if self.max is None else [*below, value - self.max]


class Rule(Bounds):
    """min <= Σ weight × parameter <= max. An inactive parameter counts as 0."""

    weights: Annotated[dict[Label, Finite], Field(min_length=1, max_length=limits.PARAMETERS)]


class Confirm(Request):
    """How the winner is confirmed once the search has ended."""

    leaders: Annotated[Count, Field(le=100)] = 5
    """How many of the best configurations are run again."""
    repeats: Annotated[Count, Field(le=100)] = 4
    """Fresh runs of each leader, from which the winner is picked."""
    runs: Annotated[Count, Field(ge=2, le=1000)] = 10
    """Further runs of the winner, from which alone its value is estimated."""


class StudySpec(Request):
    name: Name
    space: Parameters | None = None
    """With a task, these parameters replace or add to those of the default space."""
    direction: Direction = "minimize"
    strategy: Strategy = "auto"
    pruner: Pruner = "auto"
    max_trials: Count | None = None
    max_seconds: Seconds | None = None
    """Counts from the first ask. After it no search trial starts."""
    max_steps: Count | None = None
    """The step at which a trial that is not pruned ends."""
    seed: Annotated[int, Field(ge=0, le=2**64 - 1)] | None = None
    task: Task | None = None
    objectives: Annotated[dict[Label, Direction], Field(min_length=2, max_length=8)] | None = None
    """Several objectives by name. A trial's `value` is the first; the others are among its `metrics`."""
    constraints: Annotated[dict[Label, Bounds], Field(max_length=20)] = Field(default_factory=dict)
    """Bounds on metrics, which the best trial must meet."""
    rules: Annotated[list[Rule], Field(max_length=100)] = Field(default_factory=list)
    """Linear rules between parameters, which no trial breaks."""
    warm_start: Annotated[list[Name], Field(max_length=10)] = Field(default_factory=list)
    """Earlier studies to learn from."""
    confirm: Confirm | bool = False
    target_value: Finite | None = None
    """End the search once a trial is this good."""
    patience: Count | None = None
    """End the search after this many trials without a new best."""

    @model_validator(mode="after")
    def _searchable(self) -> Self:
        if self.task is None:
            if self.space is None:
                raise ValueError("a study needs a space or a task.")
            check_space(self.space)
        if self.objectives:
            first = next(iter(self.objectives.values()))
            if "direction" in self.model_fields_set and self.direction != first:
                raise ValueError(f"direction is {self.direction}, but the first objective's is {first}.")
            self.direction = first
        return self


class StudyChange(Request):
    """Only the fields sent change. Null removes a limit."""

    state: Literal["running", "paused", "stopped"] = "running"
    max_trials: Count | None = None
    max_seconds: Seconds | None = None
    target_value: Finite | None = None
    patience: Count | None = None
    space: Annotated[dict[Label, Parameter | None], Field(max_length=limits.PARAMETERS)] = Field(
        default_factory=dict
    )
    """Parameters to add or replace; null removes one. The history is kept."""


class Counts(Answer):
    queued: int = 0
    running: int = 0
    complete: int = 0
    pruned: int = 0
    failed: int = 0
    void: int = 0

    @property
    def finished(self) -> int:
        return self.complete + self.pruned + self.failed


class Confirmation(Answer):
    """The winner, and its value from runs that took no part in picking it."""

    number: int
    params: Params
    value: float
    low: float
    high: float
    runs: int


class TaskResult(Outcome):
    """A task's delivered model."""

    trial: int
    """The `final` trial that scored and stored the model."""
    winner: int
    """The trial whose configuration it has."""
    times_scored: int
    """How often the test rows have been scored. More than once makes the estimate a little hopeful."""


class StudyInfo(Answer, StudySpec):
    model_config = Answer.model_config

    state: StudyState
    reason: Ending | None = None
    """Why the search ended."""
    message: str | None = None
    """The failure that ended the study, or that kept its model from being delivered."""
    counts: Counts
    """Search trials by state."""
    revision: int
    """Grows with every change."""
    created_at: datetime
    started_at: datetime | None = None
    seconds: float
    """From the first ask until now, or until the study was done."""
    best: TrialInfo | None = None
    plan: Plan | None = None
    test: TaskResult | None = None
    confirming: bool = False
    """Whether confirming runs are queued or running."""
    confirmation: Confirmation | None = None

    @property
    def progress(self) -> float | None:
        """The share of the budget that is spent, or None if there is no budget."""
        if self.state == "done":
            return 1.0
        shares = [self.counts.finished / self.max_trials] if self.max_trials else []
        shares += [self.seconds / self.max_seconds] if self.max_seconds else []
        return min(max(shares), 1.0) if shares else None


class StudyPage(Answer):
    studies: list[StudyInfo]
    next: str | None
