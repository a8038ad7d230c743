"""How a trial's result is read against its study: directions, further objectives and constraints."""

import math
import sys
from collections.abc import Mapping

from dialin.errors import InvalidRequest
from dialin.wire.base import Direction
from dialin.wire.study import StudySpec
from dialin_server.search.records import Record, Status
from dialin_server.store.attempts import Curve
from dialin_server.store.rows import TrialRow

SIGN: dict[Direction, float] = {"minimize": 1.0, "maximize": -1.0}


def measures(spec: StudySpec, value: float, metrics: Mapping[str, float]) -> dict[str, float]:
    """The value, and each metric that an objective or a constraint names."""
    first = next(iter(spec.objectives or ["value"]))
    known = {"value": value, **metrics, first: value}
    wanted = [first, *(spec.objectives or ()), *spec.constraints]
    if missing := [name for name in wanted if name not in known]:
        raise InvalidRequest(f"metrics: {missing[0]!r} is missing, and this study needs it from every trial.")
    return {name: known[name] for name in wanted}


def divergence(spec: StudySpec, value: float, metrics: Mapping[str, float]) -> str | None:
    """Why this result is no result, if a number that matters is not finite."""
    found = measures(spec, value, metrics) if math.isfinite(value) else {"the value": value}
    return next((f"Diverged: {name} is {x}." for name, x in found.items() if not math.isfinite(x)), None)


def losses(spec: StudySpec, found: Mapping[str, float]) -> tuple[float, ...]:
    objectives = spec.objectives or {"value": spec.direction}
    return tuple(SIGN[direction] * found[name] for name, direction in objectives.items())


def excess(spec: StudySpec, found: Mapping[str, float]) -> tuple[float, ...]:
    return tuple(past for name, bounds in spec.constraints.items() for past in bounds.excess(found[name]))


def record(spec: StudySpec, trial: TrialRow, curve: Curve) -> Record:
    """The trial as the search sees it."""
    if spec.direction == "maximize":
        curve = [(fold, step, -value) for fold, step, value in curve]
    params = {sys.intern(name): value for name, value in trial.params.items()}  # the search keeps them all
    status: Status
    if trial.state == "queued" or trial.state == "running":
        status = "pending"
    else:
        status = "lost" if trial.state == "failed" and trial.failure == "lost" else trial.state
    seconds = None
    if spec.max_seconds and trial.kind == "search" and trial.started_at and trial.finished_at:
        seconds = trial.finished_at - trial.started_at
    if status != "complete" or trial.value is None:
        return Record(trial.number, params, status, curve=curve, seconds=seconds)
    found = measures(spec, trial.value, trial.metrics)
    return Record(trial.number, params, status, losses(spec, found), excess(spec, found), curve, seconds)
