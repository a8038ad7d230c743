"""Routes for whoever runs trials."""

from functools import partial
from typing import Annotated

from fastapi import Body, Request

from dialin.wire.trial import Ask, Assignments, Lease, Reports, Tell, Told, Verdict
from dialin_server.api.guard import PathName, PathNumber, guarded
from dialin_server.api.hub import Hub, Shared, hub_of
from dialin_server.store.rows import TrialRow
from dialin_server.studies import asking, reporting, telling, views
from dialin_server.studies.service import Service

router = guarded("worker", "Running trials")
TRIAL = "/studies/{name}/trials/{number}"


async def _ask(hub: Hub, name: str, body: Ask, request: Request) -> Assignments:
    work = partial(asking.ask_together, hub.service, name)
    return await hub.wait_for(lambda: hub.together(name, body.kind, work, body), body, request)


def _tell_and_ask(
    service: Service, name: str, number: int, body: Tell, ask: Ask
) -> tuple[TrialRow, Assignments]:
    """One sync of the disk serves both writes, still before the answer leaves."""
    trial = telling.tell(service, name, number, body, synced=False)
    following = asking.ask(service, name, ask)
    if not following.trials:
        service.sync()
    return trial, following


@router.post(f"{TRIAL}/tell")
async def tell(name: PathName, number: PathNumber, body: Tell, request: Request) -> Told:
    """Record a trial's `value` or `error`. The first value told wins; telling it again succeeds."""
    hub = await hub_of(request)  # as a dependency, it would take a twentieth of the call's time
    if body.ask and not body.ask.wait_seconds and hub.is_free(name):
        following: Assignments | None
        trial, following = await hub.in_turn(name, _tell_and_ask, hub.service, name, number, body, body.ask)
    else:  # a result does not wait behind other callers' suggestions
        work = partial(telling.tell_together, hub.service, name)
        trial = await hub.together(f"{name}/tells", None, work, (number, body))
        following = await _ask(hub, name, body.ask, request) if body.ask else None
    return Told(**views.trial_fields(trial), next=following)


@router.post("/studies/{name}/ask")
async def ask(
    name: PathName, request: Request, body: Annotated[Ask, Body(default_factory=Ask)]
) -> Assignments:
    """Take trials to run. No trials with `done: false` means: ask again later."""
    return await _ask(await hub_of(request), name, body, request)


@router.post(f"{TRIAL}/report")
async def report(name: PathName, number: PathNumber, body: Reports, hub: Shared) -> Verdict:
    """Record intermediate values and renew the lease. End the trial if the answer has a `stop`."""
    verdict = await hub.run(reporting.report, hub.service, name, number, body)
    return verdict or await hub.in_turn(name, reporting.judge, hub.service, name, number, body.lease)


@router.post(f"{TRIAL}/heartbeat")
async def heartbeat(name: PathName, number: PathNumber, body: Lease, hub: Shared) -> Verdict:
    """Renew the lease."""
    return await hub.run(reporting.heartbeat, hub.service, name, number, body.lease)


@router.post(f"{TRIAL}/release")
async def release(name: PathName, number: PathNumber, body: Lease, hub: Shared) -> Verdict:
    """Put the trial back in the queue. This does not count as losing it."""
    return await hub.run(reporting.release, hub.service, name, number, body.lease)


@router.post("/tasks/ask")
async def ask_any_task(
    hub: Shared, request: Request, body: Annotated[Ask, Body(default_factory=Ask)]
) -> Assignments:
    """Take trials of whichever study with a task is next in turn. This is how `dialin worker` finds work."""

    async def look() -> Assignments:
        for name in await hub.run(asking.tasks_in_turn, hub.service, body):
            if found := await hub.in_turn(name, asking.ask_if_present, hub.service, name, body):
                return Assignments(trials=found, done=False)
        return Assignments(trials=[], done=False)

    return await hub.wait_for(look, body, request)
