"""What the service and the search say to each other."""

from dataclasses import dataclass, field
from typing import Any, Literal

from dialin.wire.base import Params

Memo = dict[str, Any]
"""A strategy's notes to its next call, such as fitted lengthscales. Small, strict JSON, and stored."""

Status = Literal["pending", "complete", "pruned", "failed", "lost", "void"]


@dataclass(frozen=True, slots=True)
class Record:
    """One `search` or `imported` trial. Losses are signed so that lower is better.

    A `lost` trial keeps its configuration taken and teaches nothing. A `void` one does neither.
    `params` may lie outside today's space, lack a parameter or have a spare one: spaces can be edited.
    """

    number: int
    params: Params
    status: Status
    losses: tuple[float, ...] = ()  # one for each objective, if complete
    excess: tuple[float, ...] = ()  # one for each bound of each constraint, if complete; above 0 breaks it
    curve: list[tuple[int, int, float]] = field(default_factory=list)  # (fold, step, first loss), sorted
    seconds: float | None = None  # run time, given only under max_seconds


@dataclass(frozen=True, slots=True)
class Proposal:
    params: Params
    memo: Memo


@dataclass(frozen=True, slots=True)
class Judgement:
    prune: bool
    next_step: int | None  # where the pruner next decides within this fold; None if it will not
