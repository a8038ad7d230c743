"""A trial's life on the wire: ask, report, heartbeat, tell."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from dialin import limits
from dialin.wire.base import Answer, Finite, Label, Metrics, Number, Params, Request
from dialin.wire.space import Value
from dialin.wire.task import Outcome, Task

TrialState = Literal["queued", "running", "complete", "pruned", "failed", "void"]
Kind = Literal["search", "imported", "confirm", "final"]
Stop = Literal["pruned", "superseded", "stopped"]
Failure = Literal["error", "diverged", "lost"]

Index = Annotated[int, Field(ge=0, le=2**31 - 1)]
Step = Annotated[int, Field(ge=0, le=limits.WHOLE_NUMBER)]


def storable(text: str) -> str:
    """The end of `text`, without the characters that JSON or PostgreSQL refuse."""
    return text[-limits.TEXT :].encode(errors="replace").decode().replace("\0", "?")


Text = Annotated[str, AfterValidator(storable)]
Configuration = Annotated[dict[Label, Value], Field(max_length=limits.PARAMETERS)]


class Ask(Request):
    count: Annotated[int, Field(ge=1, le=limits.TRIALS_PER_CALL)] = 1
    lease_seconds: Annotated[Finite, Field(gt=0, le=limits.LEASE_SECONDS)] = 86_400
    request_id: Label | None = None
    """Repeating an ask with the same id returns the same trials."""
    wait_seconds: Annotated[Finite, Field(ge=0, le=limits.WAIT_SECONDS)] = 0
    """How long the server may hold the call open while it has no trial to give."""
    worker: Label | None = None
    """The caller's name in the list of workers."""
    kind: Kind | None = None
    """Only trials of this kind. `done` then speaks of this kind alone."""


class Assignment(Answer):
    """A trial, handed to its holder."""

    study: str
    number: int
    params: Params
    lease: str
    kind: Kind
    attempt: int
    seed: int
    """For the trial's own randomness. Different for each trial, and the same for each attempt."""
    objectives: list[str] | None = None
    task: Task | None = None
    study_seed: int | None = None
    """With a task: decides its splits."""


class Assignments(Answer):
    trials: list[Assignment]
    done: bool
    """No trials and not done means: ask again later."""
    running: int = 0
    """Trials that are being held, when there are none to give."""


class Report(Request):
    step: Step
    value: Number
    metrics: Metrics = Field(default_factory=dict)
    fold: Index | None = None
    """Which pass over the steps this is. Unless given, a step that does not rise starts the next one."""


class Lease(Request):
    lease: Label


class Reports(Lease):
    reports: Annotated[list[Report], Field(max_length=limits.REPORTS_PER_TRIAL)] = Field(default_factory=list)


class Verdict(Answer):
    stop: Stop | None
    next_step: int | None = None
    """Where the pruner next decides; null if it will not."""


class Tell(Reports):
    value: Number | None = None
    error: Text | None = None
    pruned: bool = False
    """The holder gave the trial up as hopeless."""
    metrics: Metrics = Field(default_factory=dict)
    output: Text | None = None
    """The end of what the trial printed."""
    outcome: Outcome | None = None
    """From a task's `final` trial."""
    ask: Ask | None = None
    """Also ask, in the same call. The answer comes in the trial's `next`."""

    @model_validator(mode="after")
    def _one_result(self) -> Self:
        if (self.value is not None) + (self.error is not None) + self.pruned != 1:
            raise ValueError("tell either a value or an error.")
        return self


class NewTrial(Request):
    """A configuration to queue or, with a `value`, an `error` or `pruned`, a result from elsewhere."""

    params: Configuration
    value: Number | None = None
    error: Text | None = None
    pruned: bool = False
    metrics: Metrics = Field(default_factory=dict)
    reports: Annotated[list[Report], Field(max_length=limits.REPORTS_PER_TRIAL)] = Field(default_factory=list)


class NewTrials(Request):
    trials: Annotated[list[NewTrial], Field(min_length=1, max_length=limits.TRIALS_PER_CALL)]
    request_id: Label | None = None
    """Repeating the call with the same id adds nothing."""


class Retry(Request):
    numbers: Annotated[list[Index], Field(max_length=limits.TRIALS_PER_CALL)] | None = None
    """The failed trials to run again: all of them unless given."""


class TrialInfo(Answer):
    number: int
    kind: Kind
    state: TrialState
    params: Params
    value: float | None = None
    """The result of a complete trial."""
    metrics: dict[str, Number] = Field(default_factory=dict)
    feasible: bool = True
    """Whether it meets the study's constraints."""
    failure: Failure | None = None
    error: str | None = None
    last_step: int | None = None
    last_value: Number | None = None
    """The latest report. For a pruned trial, it is not comparable with a result."""
    attempts: int = 0
    parent: int | None = None
    """The trial that a `confirm` or `final` trial repeats."""
    worker: str | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None


class Told(TrialInfo):
    next: Assignments | None = None


class AttemptInfo(Answer):
    attempt: int
    worker: str | None
    started_at: datetime
    ended_at: datetime | None
    ending: str | None
    """`told`, `failed`, `diverged`, `pruned`, `released`, `stopped`, `expired` or `superseded`."""
    reports: list[Report]


class FileInfo(Answer):
    name: str
    size: int


class TrialDetail(TrialInfo):
    output: str | None = None
    history: list[AttemptInfo]
    files: list[FileInfo]


class TrialPage(Answer):
    trials: list[TrialInfo]
    next: int | None = None
    """Pass as `after` for the next page."""
