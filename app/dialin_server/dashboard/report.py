"""A study's page as one file, with its styles, scripts and figures inside."""

from markupsafe import Markup

from dialin_server.api.hub import Hub
from dialin_server.dashboard.rendering import render, static_files
from dialin_server.dashboard.table import View, table
from dialin_server.studies import views


def report(hub: Hub, name: str) -> str:
    insight = hub.analyst.insight(name)
    with hub.service.reading(name) as (db, study):
        info = views.study_info(hub.service, db, study)
        best_first = View(sort="value" if info.direction == "minimize" else "-value")
        trials = table(db, study, info, best_first, size=100)
    own = {
        name: Markup(static_files()[name].read_text("utf-8"))
        for name in ("style.css", "plotly.min.js", "figures.js")
    }
    figures = insight.model_dump(mode="json")["figures"]
    return render("report", study=info, advice=insight.advice, figures=figures, table=trials, own=own)
