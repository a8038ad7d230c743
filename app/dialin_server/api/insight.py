"""Routes that say what a study's results mean."""

import io

from fastapi import Response

from dialin.errors import NotFound
from dialin.wire.insight import Figure, FigureKind, Insight
from dialin.wire.trial import TrialPage
from dialin_server.api.guard import PathName, guarded
from dialin_server.api.hub import Shared
from dialin_server.api.transfer import GIVES_FILE, download
from dialin_server.dashboard.report import report
from dialin_server.insight.sample import pareto_front
from dialin_server.store import trials
from dialin_server.studies import views

router = guarded("read", "Insight")


@router.get("/studies/{name}/insight", response_model_exclude={"figures"})
def get_insight(name: PathName, hub: Shared) -> Insight:
    """Advice in plain sentences, and the importance of each parameter."""
    return hub.analyst.insight(name)


@router.get("/studies/{name}/pareto")
def get_pareto(name: PathName, hub: Shared) -> TrialPage:
    """The feasible trials that no other beats in every objective."""
    with hub.service.reading(name) as (db, study):
        front = trials.numbered(db, study, pareto_front(hub.service, db, study))
    return TrialPage(trials=list(map(views.trial_info, front)))


@router.get("/studies/{name}/figures/{kind}")
def get_figure(name: PathName, kind: FigureKind, hub: Shared) -> Figure:
    """One of the dashboard's figures, as Plotly JSON."""
    figures = {figure.kind: figure for figure in hub.analyst.insight(name).figures}
    if kind not in figures:
        raise NotFound(
            f"The study has no data for the figure {kind!r}. It has: {', '.join(figures) or 'none yet'}."
        )
    return figures[kind]


@router.get("/studies/{name}/report", **GIVES_FILE)
def get_report(name: PathName, hub: Shared) -> Response:
    """The study's page as one HTML file that opens offline."""
    return download(io.BytesIO(report(hub, name).encode()), f"{name}.html")
