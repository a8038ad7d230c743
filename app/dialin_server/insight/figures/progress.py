"""Figures of how a search went: its history, learning curves, timeline and Pareto front."""

from collections.abc import Mapping, Sequence
from typing import Any

from dialin.wire.insight import Figure
from dialin.wire.trial import Report
from dialin_server.insight.figures import parts
from dialin_server.insight.figures.parts import Json, axis, dots, figure, line, text, value_axis
from dialin_server.insight.sample import Sample, evenly
from dialin_server.store.rows import ReportRow, TrialRow

CURVE_POINTS = 150
TIMELINE_TRIALS, TIMELINE_WORKERS = 150, 40


def _best_so_far(name: str, records: list[TrialRow], last: int, colour: str, dash: str = "solid") -> Json:
    x, y = [trial.number for trial in records], [trial.value for trial in records]
    return line(
        name,
        x + [max(last, number) for number in x[-1:]],
        y + y[-1:],
        colour,
        shape="hv",
        width=2.5,
        dash=dash,
    )


def history(sample: Sample) -> Figure | None:
    if not any(trial.finished_at for trial in sample.searched):
        return None
    data = []
    for name, feasible, symbol in (
        ("complete", True, "circle"),
        ("breaks a constraint", False, "circle-open"),
    ):
        rows = [trial for trial in sample.complete if trial.feasible == feasible]
        data.append(dots(name, (t.number for t in rows), (t.value for t in rows), rows, parts.BLUE, symbol))
    # These have no value to compare, so they get a strip of their own.
    for place, (state, symbol) in enumerate((("pruned", "line-ns-open"), ("failed", "x-thin-open"))):
        rows = [trial for trial in sample.searched if trial.state == state]
        strip = dots(
            state, (t.number for t in rows), [place] * len(rows), rows, parts.STATES[state], symbol, 7
        )
        data.append(strip | {"yaxis": "y2"})
    data.append(_best_so_far("best so far", sample.improvements, sample.searched[-1].number, parts.ORANGE))
    thinned = (
        f" Of {sample.size:,} trials, the best and an even sample are shown."
        if sample.size > len(sample.spread)
        else ""
    )
    return figure(
        "history",
        "History",
        "Each trial's result. Pruned and failed trials have none, and are marked below." + thinned,
        data,
        xaxis=axis("trial", anchor="free", position=0),
        yaxis=value_axis(sample.measure, (trial.value for trial in sample.complete)) | {"domain": [0.1, 1]},
        yaxis2={"domain": [0, 0.08], "visible": False, "range": [1.5, -0.5], "fixedrange": True},
    )


def comparison(studies: Mapping[str, tuple[list[TrialRow], int]]) -> Figure:
    """The best so far of several studies, each given as its improvements and its last trial's number."""
    dashes = ("solid", "dash", "dot")
    data = [
        _best_so_far(text(name, 60), *study, parts.SERIES[index % 6], dashes[index % 3])
        for index, (name, study) in enumerate(studies.items())
    ]
    yaxis = value_axis(
        "best value so far", (trial.value for records, _ in studies.values() for trial in records)
    )
    caption = "The best value after each trial. A line that gets there sooner needed fewer trials."
    return figure(
        "history", "Best so far", caption, data, xaxis=axis("trial"), yaxis=yaxis, height=440, showlegend=True
    )


def _broken_line(
    curves: Sequence[Sequence[ReportRow | Report]], metric: str | None = None
) -> tuple[list[Any], list[Any]]:
    """Several curves as one trace, with a break after each curve and each fold."""
    x: list[Any] = []
    y: list[Any] = []
    for curve in curves:
        shown = [
            curve[index] for index in sorted({*evenly(len(curve), CURVE_POINTS), len(curve) - 1}) if curve
        ]
        for report, after in zip(shown, [*shown[1:], None], strict=False):
            value = (report.metrics or {}).get(metric) if metric else report.value
            x.append(report.step)
            y.append(value if value is not None and abs(value) < float("inf") else None)
            if after is None or after.fold != report.fold:
                x.append(None)
                y.append(None)
    return x, y


def curves(sample: Sample) -> Figure | None:
    if not sample.curves:
        return None
    best = sample.info.best.number if sample.info.best else None
    states = {trial.number: "best" if trial.number == best else trial.state for trial in sample.trials}
    data: list[Json] = []
    for state, colour in (parts.STATES | {"running": parts.GREEN, "best": parts.ORANGE}).items():
        chosen = [curve for number, curve in sample.curves.items() if states[number] == state]
        style: Json = {"width": 3 if state == "best" else 1, "dash": "dot" if state == "pruned" else "solid"}
        trace = line(state, *_broken_line(chosen), colour, **style)
        data.append(
            trace | {"opacity": 1 if state == "best" else 0.6, "mode": "lines+markers", "marker": {"size": 3}}
        )
    caption = f"The reports of {len(sample.curves)} trials, the best among them."
    yaxis = value_axis(sample.measure, (value for trace in data for value in trace["y"]))
    return figure("curves", "Learning curves", caption, data, xaxis=axis("step"), yaxis=yaxis)


def trial_curves(reports: Sequence[Report], measure: str) -> Figure:
    """One trial's reports, with the metrics that came with them."""
    names = list(dict.fromkeys(name for report in reports for name in report.metrics))[:5]
    data: list[Json] = [
        line(text(name or measure), *_broken_line([reports], name), colour, dash="dot" if name else "solid")
        | {"mode": "lines+markers", "marker": {"size": 4}}
        for name, colour in zip([None, *names], parts.SERIES, strict=False)
    ]
    yaxis = value_axis("", (value for trace in data for value in trace["y"]))
    return figure(
        "curves",
        "Reports",
        "What the trial reported as it ran.",
        data,
        xaxis=axis("step"),
        yaxis=yaxis,
        showlegend=True,
    )


def timeline(sample: Sample) -> Figure | None:
    rows = [t for t in sample.trials if t.started_at and t.state in parts.STATES][-TIMELINE_TRIALS:]
    if not rows or sample.info.started_at is None:
        return None
    origin = sample.info.started_at.timestamp()
    # A worker that runs trials side by side gets a lane for each.
    lanes: dict[tuple[str, int], float] = {}
    spans = {}
    for trial in sorted(rows, key=lambda trial: trial.started_at or 0):
        start = (trial.started_at or origin) - origin
        end = trial.finished_at - origin if trial.finished_at else sample.info.seconds
        worker = trial.worker or "(unnamed)"
        lane = next((worker, i) for i in range(len(rows)) if lanes.get((worker, i), start) <= start)
        lanes[lane], spans[trial.number] = end, (lane, start, end - start)
    order = {lane: place for place, lane in enumerate(sorted(lanes))}
    data = []
    for state, colour in parts.STATES.items():
        chosen = [trial for trial in rows if trial.state == state]
        bar = dots(
            state,
            (spans[t.number][2] for t in chosen),
            (order[spans[t.number][0]] for t in chosen),
            chosen,
            colour,
        )
        del bar["mode"]
        marker = {"color": colour, "opacity": [1 - 0.35 * (trial.number % 2) for trial in chosen]}
        data.append(
            bar
            | {
                "type": "bar",
                "orientation": "h",
                "marker": marker,
                "base": [spans[t.number][1] for t in chosen],
            }
        )
    named = {place: text(worker, 20) for (worker, i), place in order.items() if i == 0}
    yaxis = axis(
        "",
        tickvals=list(named)[:TIMELINE_WORKERS],
        ticktext=list(named.values()),
        range=[max(len(order), 4) - 0.5, -0.5],
        showgrid=False,
    )
    caption = f"When the latest {len(rows)} trials ran, by worker. Gaps are idle time."
    return figure(
        "timeline",
        "Timeline",
        caption,
        data,
        xaxis=axis("seconds since the first ask"),
        yaxis=yaxis,
        barmode="overlay",
    )


def pareto(sample: Sample) -> Figure | None:
    objectives = sample.info.objectives
    if not objectives or not sample.complete:
        return None
    on_front = {trial.number for trial in sample.front}
    others = [trial for trial in sample.complete if trial.number not in on_front]
    groups = [
        ("beaten", [trial for trial in others if trial.feasible], parts.BLUE, "circle", 0),
        (
            "breaks a constraint",
            [trial for trial in others if not trial.feasible],
            parts.GREY,
            "circle-open",
            0,
        ),
        ("front", sample.front, parts.ORANGE, "diamond", 10),
    ]
    plots = [
        (
            [
                dots(
                    label,
                    (t.metrics[name] for t in rows),
                    (t.value for t in rows),
                    rows,
                    colour,
                    symbol,
                    size,
                )
                for label, rows, colour, symbol, size in groups
            ],
            value_axis(f"{name} ({objectives[name]})", (trial.metrics[name] for trial in sample.complete)),
        )
        for name in list(objectives)[1:]
    ]
    caption = "No other trial beats one on the front in every objective. Choose among them."
    return parts.panels(
        "pareto",
        "Pareto front",
        caption,
        plots,
        value_axis(f"{sample.measure} ({sample.info.direction})", (trial.value for trial in sample.complete)),
    )
