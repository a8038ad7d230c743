"""The dashboard's pages. Whatever changes something goes through the API, from the page's script."""

from typing import Annotated, Any

from fastapi import Query, Request, Response

from dialin.wire.base import Name
from dialin.wire.insight import Insight
from dialin_server.api.guard import PathName, PathNumber, guarded
from dialin_server.api.hub import Shared
from dialin_server.dashboard.rendering import page
from dialin_server.dashboard.table import Text, View, table
from dialin_server.insight.figures import progress
from dialin_server.insight.sample import improvements
from dialin_server.store import presence, studies
from dialin_server.studies import views

router = guarded("read", "Pages", prefix="")
router.include_in_schema = False
STUDIES = 50


def _page(request: Request, template: str, **values: Any) -> Response:
    return page(template, may_write=request.state.caller.may("write"), **values)


@router.get("/")
def studies_page(
    request: Request,
    hub: Shared,
    q: Text = "",
    number: Annotated[int, Query(ge=1, le=10**6, alias="page")] = 1,
) -> Response:
    with hub.service.database.snapshot() as db:
        rows = studies.newest(db, q, (number - 1) * STUDIES, STUDIES + 1)
        found = [views.study_info(hub.service, db, row) for row in rows[:STUDIES]]
    return _page(request, "studies", studies=found, q=q, number=number, more=len(rows) > STUDIES)


@router.get("/new")
def new_study_page(request: Request) -> Response:
    return _page(request, "new")


@router.get("/studies/{name}")
def study_page(request: Request, name: PathName, hub: Shared, view: Annotated[View, Query()]) -> Response:
    with hub.service.reading(name) as (db, study):
        info = views.study_info(hub.service, db, study)
        unattended = (
            info.task
            and study.state == "running"
            and not study.count("running")
            and not presence.recent_workers(db)
        )
        trials = table(db, study, info, view)
    return _page(request, "study", study=info, table=trials, unattended=unattended)


@router.get("/studies/{name}/insight")
def study_insight(name: PathName, hub: Shared) -> Insight:
    return hub.analyst.insight(name, recent_will_do=True)


@router.get("/studies/{name}/trials/{number}")
def trial_page(request: Request, name: PathName, number: PathNumber, hub: Shared) -> Response:
    info, trial = views.study(hub.service, name), views.trial(hub.service, name, number)
    reports = next((attempt.reports for attempt in reversed(trial.history) if attempt.reports), None)
    measure = info.plan.metric if info.plan else "value"
    figures = [progress.trial_curves(reports, measure).model_dump()] if reports else []
    return _page(request, "trial", study=info, trial=trial, figures=figures)


@router.get("/compare")
def compare_page(
    request: Request, hub: Shared, study: Annotated[list[Name], Query(max_length=12, default_factory=list)]
) -> Response:
    with hub.service.database.snapshot() as db:
        rows = [studies.get(db, name) for name in dict.fromkeys(study)]
        found = [views.study_info(hub.service, db, row) for row in rows]
        figure = progress.comparison(
            {
                row.name: (improvements(db, row), row.spent + row.count("complete", "imported") - 1)
                for row in rows
            }
        )
    return _page(request, "compare", studies=found, figures=[figure.model_dump()] if rows else [])


@router.get("/workers")
def workers_page(request: Request, hub: Shared) -> Response:
    return _page(request, "workers", workers=views.workers(hub.service).workers)
