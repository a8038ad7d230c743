"""Routes that create, show and repair studies."""

from typing import Annotated

from fastapi import Body, Query

from dialin import limits
from dialin.wire.base import NAME_PATTERN
from dialin.wire.service import WorkerList
from dialin.wire.study import Confirm, StudyChange, StudyInfo, StudyPage, StudySpec
from dialin.wire.trial import NewTrials, Retry, TrialDetail, TrialInfo, TrialPage, TrialState
from dialin_server.api.guard import PathName, PathNumber, guarded
from dialin_server.api.hub import Shared
from dialin_server.store import trials
from dialin_server.studies import confirming, creating, repairs, views

reading = guarded("read", "Studies")
writing = guarded("write", "Studies")

Limit = Annotated[int, Query(ge=1, le=limits.TRIALS_PER_CALL)]
EXAMPLE = {"name": "demo", "space": {"x": {"type": "float", "low": -10, "high": 10}}, "max_trials": 20}


@writing.post("/studies")
def create_study(spec: Annotated[StudySpec, Body(examples=[EXAMPLE])], hub: Shared) -> StudyInfo:
    """Create a study, or get the one with this name. A larger budget extends it; any other difference is a 409."""
    creating.create(hub.service, spec)
    return views.study(hub.service, spec.name)


@reading.get("/studies")
def list_studies(
    hub: Shared, limit: Limit = 100, after: Annotated[str | None, Query(pattern=NAME_PATTERN)] = None
) -> StudyPage:
    """Studies by name. Pass the answer's `next` as `after` for the next page."""
    return views.study_page(hub.service, after or "", limit)


@reading.get("/studies/{name}")
def get_study(name: PathName, hub: Shared) -> StudyInfo:
    """A study's state, counts, budget and best trial."""
    return views.study(hub.service, name)


@writing.patch("/studies/{name}")
def change_study(name: PathName, body: StudyChange, hub: Shared) -> StudyInfo:
    """Pause, resume or stop a study, change its budget, or edit its space."""
    with hub.service.changing(name) as change:
        repairs.amend(change, body)
    return views.study(hub.service, name)


@writing.delete("/studies/{name}", status_code=204)
def delete_study(name: PathName, hub: Shared) -> None:
    """Delete a study with its trials and files."""
    creating.delete(hub.service, name)


@reading.get("/studies/{name}/trials")
def list_trials(
    name: PathName,
    hub: Shared,
    limit: Limit = 100,
    after: Annotated[int, Query(ge=-1, le=2**31 - 1)] = -1,
    state: TrialState | None = None,
) -> TrialPage:
    """Trials by number. Pass the answer's `next` as `after` for the next page."""
    return views.trial_page(hub.service, name, after, limit, state)


@reading.get("/studies/{name}/trials/{number}")
def get_trial(name: PathName, number: PathNumber, hub: Shared) -> TrialDetail:
    """A trial with its attempts, reports, output and files."""
    return views.trial(hub.service, name, number)


@reading.get("/studies/{name}/best")
def get_best(name: PathName, hub: Shared) -> TrialInfo:
    """The best complete trial that meets the constraints."""
    return views.best(hub.service, name)


@writing.post("/studies/{name}/trials")
def add_trials(name: PathName, body: NewTrials, hub: Shared) -> TrialPage:
    """Queue configurations, or add results from elsewhere. A configuration that has a trial gets no second one."""
    with hub.service.changing(name) as change:
        return TrialPage(trials=[views.trial_info(trial) for trial in repairs.add_trials(change, body)])


@writing.post("/studies/{name}/trials/{number}/void")
def void_trial(name: PathName, number: PathNumber, hub: Shared) -> TrialInfo:
    """Withdraw a wrong result. The record stays, and its place in the budget is free again."""
    with hub.service.changing(name) as change:
        trial = trials.get(change.db, change.study, number)
        repairs.void(change, trial)
        return views.trial_info(trial)


@writing.post("/studies/{name}/retry")
def retry_trials(
    name: PathName, hub: Shared, body: Annotated[Retry, Body(default_factory=Retry)]
) -> TrialPage:
    """Queue failed trials again."""
    with hub.service.changing(name) as change:
        return TrialPage(trials=[views.trial_info(trial) for trial in repairs.retry(change, body.numbers)])


@writing.post("/studies/{name}/confirm")
def confirm(
    name: PathName, hub: Shared, body: Annotated[Confirm, Body(default_factory=Confirm)]
) -> StudyInfo:
    """Queue fresh runs of the leading configurations. The study's `confirmation` appears when they have run."""
    with hub.service.changing(name) as change:
        confirming.request(change, body)
    return views.study(hub.service, name)


@reading.get("/workers")
def list_workers(hub: Shared) -> WorkerList:
    """Who holds which trial, and who waits for one."""
    return views.workers(hub.service)
