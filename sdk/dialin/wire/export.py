"""A whole study as one JSON file. Every later release reads every earlier format."""

import base64
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, Field

from dialin import limits
from dialin.wire.base import Answer, Finite, Label, Metrics, Name
from dialin.wire.study import Confirm, Confirmation, StudySpec, StudyState
from dialin.wire.task import DatasetId, Outcome, Plan
from dialin.wire.trial import Configuration, Failure, Index, Kind, Report, Text, TrialState

FORMAT = 1


def _base64(text: str) -> str:
    base64.b64decode(text, validate=True)
    return text


def _recent(moment: datetime) -> datetime:
    if not 1970 < moment.year < 3000:
        raise ValueError("this is no time at which a trial ran.")
    return moment


Content = Annotated[str, AfterValidator(_base64)]
Moment = Annotated[AwareDatetime, AfterValidator(_recent)]


class Confirming(Answer):
    """How far the confirmation of a winner has come."""

    plan: Confirm
    basis: list[int]
    """The counts of results at its start. Once they change, it is out of date."""
    stage: Literal["picking", "measuring", "ended"] = "picking"
    first: Index
    """The number of the stage's first trial."""
    result: Confirmation | None = None


class EarlierTrial(Answer):
    number: Index
    params: Configuration
    losses: Annotated[list[Finite], Field(min_length=1)]


class ExportedAttempt(Answer):
    worker: Label | None
    started_at: Moment
    ended_at: Moment | None
    ending: Label | None
    reports: Annotated[list[Report], Field(max_length=limits.REPORTS_PER_TRIAL)]


class ExportedTrial(Answer):
    number: Index
    kind: Kind
    state: TrialState
    params: Configuration
    value: Finite | None
    metrics: Metrics
    failure: Failure | None
    error: Text | None
    output: Text | None
    outcome: Outcome | None
    parent: Index | None
    finished_at: Moment | None
    attempt: Index
    """The one whose reports and files count, from 1."""
    history: list[ExportedAttempt]
    files: dict[Name, Content]
    """In base64."""


class ExportedStudy(Answer):
    """The file has these fields, and `trials`: a list of ExportedTrial, numbered from 0."""

    format: int = FORMAT
    spec: StudySpec
    original: dict[str, object]
    """The fields sent at creation, with which a script that runs again is compared."""
    plan: Plan | None
    earlier: list[list[EarlierTrial]]
    state: StudyState
    exhausted: bool
    created_at: Moment
    started_at: Moment | None
    deadline: Moment | None
    ended_at: Moment | None
    confirming: Confirming | None
    refit: dict[Literal["winner", "trial"], Index] | None
    datasets: dict[DatasetId, Content]
