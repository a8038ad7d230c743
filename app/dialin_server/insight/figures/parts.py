"""What the figures share: colours, axes on each parameter's own scale, and text that stays text."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dialin.tabular import spelled
from dialin.wire.insight import Figure, FigureKind
from dialin.wire.space import Listed, Parameter
from dialin.wording import brief, number
from dialin_server.insight.surface import fences
from dialin_server.store.rows import TrialRow

Json = dict[str, Any]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, SKY, PURPLE = "#2b87c4", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7"
GREY, GRID = "#8b949e", "rgba(139,148,158,0.22)"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY)
STATES = {"complete": BLUE, "pruned": GREY, "failed": RED, "running": ORANGE}


def text(value: object, most: int = 40) -> str:
    """Plotly reads labels as a kind of HTML, and a notebook reads $…$ as TeX."""
    words = str(value)
    return html.escape(words if len(words) <= most else words[: most - 1] + "…", quote=False).replace(
        "$", "&#36;"
    )


def hover(trial: TrialRow) -> str:
    outcome = number(trial.value) if trial.state == "complete" else trial.state
    lines = [f"{text(name)} = {text(brief(value))}" for name, value in list(trial.params.items())[:12]]
    return "<br>".join([f"<b>Trial {trial.number}: {outcome}</b>", *lines])


def dots(
    name: str,
    x: Iterable[Any],
    y: Iterable[Any],
    rows: Sequence[TrialRow],
    colour: str,
    symbol: str = "circle",
    size: int = 0,
) -> Json:
    """A click on a dot opens its trial, by way of `customdata`."""
    marker = {
        "color": colour,
        "symbol": symbol,
        "size": size or (7 if len(rows) < 300 else 5),
        "opacity": 0.8,
    }
    found = {"type": "scatter", "mode": "markers", "name": name, "x": list(x), "y": list(y), "marker": marker}
    return found | {
        "hovertext": list(map(hover, rows)),
        "hoverinfo": "text",
        "customdata": [t.number for t in rows],
    }


def line(name: str, x: Iterable[Any], y: Iterable[Any], colour: str, **style: Any) -> Json:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": list(x),
        "y": list(y),
        "line": {"color": colour, **style},
    }


def bars(labels: Sequence[str], values: Sequence[float], colours: str | list[str]) -> tuple[Json, Json]:
    """Horizontal bars from the top down, and their axis. Labels are ticks, since shortened ones may be equal."""
    places = list(range(len(labels)))
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": list(values),
        "y": places,
        "marker": {"color": colours},
        "hoverinfo": "x",
    }
    return trace, axis(
        "",
        tickvals=places,
        ticktext=[text(label, 28) for label in labels],
        autorange="reversed",
        showgrid=False,
    )


def axis(title: str, **more: Any) -> Json:
    found = {
        "title": {"text": text(title), "standoff": 8},
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
    }
    return found | {"exponentformat": "e", "ticklabelstandoff": 4} | more


def _log_axis(title: str, decades: float) -> Json:
    ticks = {"dtick": "D2"} if 0.7 < decades < 2.5 else {"nticks": 6}  # D2 marks 1, 2 and 5 in each decade
    return axis(title, type="log", minorloglabels="complete", **ticks)


def value_axis(title: str, values: Iterable[float | None]) -> Json:
    """Logarithmic where values span orders of size; otherwise without the blow-ups, which would flatten the rest."""
    known = np.array([value for value in values if value is not None])
    if len(known) < 2:
        return axis(title)
    if known.min() > 1e-12 * known.max() > 0 and np.quantile(known, 0.9) > 30 * known.min():
        return _log_axis(title, np.log10(known.max() / known.min()))
    low, high = fences(known)
    if (low, high) == (known.min(), known.max()):
        return axis(title)
    return axis(title, range=[low - 0.05 * (high - low), high + 0.05 * (high - low)])


def parameter_axis(name: str, parameter: Parameter) -> Json:
    if not isinstance(parameter, Listed):
        low, high = getattr(parameter, "low", 0), getattr(parameter, "high", 0)
        return _log_axis(name, np.log10(high / low) if low > 0 else np.inf) if parameter.log else axis(name)
    places = list(range(0, len(parameter.values), len(parameter.values) // 12 + 1))
    labels = [text(brief(parameter.values[place]), 14) for place in places]
    return axis(name, tickvals=places, ticktext=labels, range=[-0.5, len(parameter.values) - 0.5])


def positions(parameter: Parameter, values: Iterable[Any]) -> list[float | None]:
    """Where values lie on `parameter_axis`. None for one that has no place on it."""
    if not isinstance(parameter, Listed):
        return [value if type(value) in (int, float) else None for value in values]
    places = {(type(value), spelled(value)): place for place, value in enumerate(parameter.values)}
    return [places.get((type(value), spelled(value))) for value in values]


def figure(kind: FigureKind, title: str, caption: str, data: list[Json], **layout: Any) -> Figure:
    clear = "rgba(0,0,0,0)"
    base = {
        "height": 340,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "paper_bgcolor": clear,
        "plot_bgcolor": clear,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"align": "left"},
    }
    data = [trace for trace in data if len(trace.get("x", "?"))]
    return Figure(kind=kind, title=title, caption=caption, plot={"data": data, "layout": base | layout})


def panels(
    kind: FigureKind,
    title: str,
    caption: str,
    parts: list[tuple[list[Json], Json]],
    yaxis: Json,
    **layout: Any,
) -> Figure:
    """Small plots with one vertical scale, two to a row. Each part is its traces and its horizontal axis."""
    columns = min(len(parts), 2)
    rows, data = -(-len(parts) // columns), []
    for index, (traces, xaxis) in enumerate(parts):
        n = str(index + 1) if index else ""
        data += [
            trace
            | {"xaxis": f"x{n}", "yaxis": f"y{n}", "showlegend": index == 0 and trace.get("showlegend", True)}
            for trace in traces
        ]
        layout[f"xaxis{n}"] = xaxis
        layout[f"yaxis{n}"] = (
            yaxis
            | ({"title": None, "showticklabels": False} if index % columns else {})
            | ({"matches": "y"} if index else {})
        )
    grid = {"rows": rows, "columns": columns, "pattern": "independent", "xgap": 0.06, "ygap": 0.34}
    return figure(kind, title, caption, data, grid=grid, height=max(340, 60 + 220 * rows), **layout)
