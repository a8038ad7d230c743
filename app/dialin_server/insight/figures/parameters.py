"""Figures of how the value depends on the parameters."""

from typing import Any

import numpy as np

from dialin.wire.insight import Figure
from dialin.wording import brief, number
from dialin_server.insight.figures import parts
from dialin_server.insight.figures.parts import (
    axis,
    dots,
    figure,
    parameter_axis,
    positions,
    text,
    value_axis,
)
from dialin_server.insight.sample import Sample, evenly
from dialin_server.insight.surface import Surface

PANELS, PANEL_DOTS, PARALLEL_AXES, PARALLEL_LINES, CONTOUR_STEPS = 12, 250, 7, 150, 30


def ranked(sample: Sample, importance: dict[str, float]) -> list[str]:
    """The parameters that took more than one value, the important ones first."""
    varied = [
        name
        for name, column in zip(sample.cube.names, sample.points.T, strict=True)
        if len(np.unique(column[~np.isnan(column)])) > 1
    ]
    return sorted(varied, key=lambda name: -importance.get(name, 0))


def _thinned(count: int, most: int) -> list[int]:
    """Places in a list that is best first: the leaders, and an even sample of the rest."""
    return sorted({*range(min(count, most // 10)), *evenly(count, most)})


def importance(shares: dict[str, float]) -> Figure | None:
    if not shares:
        return None
    names = list(shares)[:15]
    trace, yaxis = parts.bars(names, [shares[name] for name in names], parts.BLUE)
    caption = (
        "How much of the variation involves each parameter. An interaction counts for each of its parameters."
    )
    return figure("importance", "Importance", caption, [trace], xaxis=axis("", tickformat=".0%"), yaxis=yaxis)


def slices(sample: Sample, names: list[str]) -> Figure | None:
    if not names:
        return None
    shown, plots = [sample.scored[index] for index in _thinned(len(sample.scored), PANEL_DOTS)], []
    groups = (
        ("pruned (estimate)", [t for t in shown if t.state == "pruned"], parts.GREY, "circle-open", 5),
        ("complete", [t for t in shown[1:] if t.state == "complete"], parts.BLUE, "circle", 6),
        ("best", shown[:1], parts.ORANGE, "star", 13),
    )
    for name in names[:PANELS]:
        parameter, traces = sample.cube.space[name], []
        for label, rows, colour, symbol, size in groups:
            active = [trial for trial in rows if name in trial.params]
            x = positions(parameter, (trial.params[name] for trial in active))
            traces.append(
                dots(label, x, (sample.outcomes[t.number] for t in active), active, colour, symbol, size)
            )
        plots.append((traces, parameter_axis(name, parameter)))
    caption = "Each trial against each parameter, on its own scale."
    caption += f" These are the {PANELS} that matter most." if len(names) > PANELS else ""
    return parts.panels("parameters", "Parameters", caption, plots, value_axis(sample.measure, sample.values))


def parallel(sample: Sample, names: list[str]) -> Figure | None:
    """Drawn as plain lines: Plotly's own kind needs WebGL, and has no place for an inactive parameter."""
    names = names[:PARALLEL_AXES]
    if len(names) < 2:
        return None
    cube, count = sample.cube, len(sample.scored)
    columns, places = [cube.column[name] for name in names], np.array(_thinned(count, PARALLEL_LINES))
    bands = (
        ("the rest", places >= count / 4, parts.GREY, 0.3, 1),
        ("best quarter", (places > 0) & (places < count / 4), parts.BLUE, 0.55, 1.2),
        ("best", places == 0, parts.ORANGE, 1, 3),
    )
    data = []
    for label, chosen, colour, opacity, width in bands:
        heights = np.pad(
            sample.points[places[chosen]][:, columns].clip(0, 1), ((0, 0), (0, 1)), constant_values=np.nan
        )
        y = [None if np.isnan(height) else round(height, 3) for height in heights.ravel().tolist()]
        trace = parts.line(label, [*range(len(names)), None] * len(heights), y, colour, width=width)
        data.append(
            trace | {"opacity": opacity, "hoverinfo": "skip", "mode": "lines+markers", "marker": {"size": 3}}
        )
    marks: list[dict[str, Any]] = []
    for x, j in enumerate(columns):
        own = cube.axes[j]
        ticks = [(i + 0.5) / own.size for i in range(own.size)] if own.size and own.size <= 8 else [0, 0.5, 1]
        for value in map(own.decode, ticks):
            label = text(number(value, 2) if isinstance(value, float) else brief(value), 10)
            marks.append(
                {
                    "x": x,
                    "y": own.encode(value),
                    "text": label,
                    "showarrow": False,
                    "xanchor": "left",
                    "font": {"size": 10},
                }
            )
    xaxis = axis(
        "",
        tickvals=list(range(len(names))),
        ticktext=[text(name, 20) for name in names],
        gridcolor=parts.GREY,
    )
    xaxis["range"] = [-0.1, len(names) - 0.4]
    caption = "One line for each trial. Where the good lines bunch together, the parameter matters."
    yaxis = {"visible": False, "range": [-0.05, 1.05]}
    return figure(
        "parallel", "Parallel coordinates", caption, data, xaxis=xaxis, yaxis=yaxis, annotations=marks
    )


def contour(sample: Sample, model: Surface | None, names: list[str]) -> Figure | None:
    cube, best = sample.cube, sample.points[:1]
    pair = [name for name in names if cube.ordered[cube.column[name]] and name in sample.scored[0].params][:2]
    if model is None or len(pair) < 2:
        return None
    columns = [cube.column[name] for name in pair]
    steps = []
    for j in columns:
        values = dict.fromkeys(
            cube.axes[j].encode(cube.axes[j].decode(u)) for u in np.linspace(0, 1, CONTOUR_STEPS).tolist()
        )
        steps.append(np.array(list(values)))
    points = np.tile(cube.snap(np.nan_to_num(best, nan=0.5)), (len(steps[0]) * len(steps[1]), 1))
    points[:, columns] = np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 2)
    z = (
        model.predict(points)
        .clip(sample.values.min(), sample.values.max())
        .reshape(len(steps[1]), len(steps[0]))
    )
    x, y = (
        positions(cube.space[name], map(cube.axes[cube.column[name]].decode, own.tolist()))
        for name, own in zip(pair, steps, strict=True)
    )
    data: list[dict[str, Any]] = [
        {
            "type": "contour",
            "x": x,
            "y": y,
            "z": z.tolist(),
            "colorscale": "Viridis",
            "reversescale": sample.sign > 0,
        }
        | {"line": {"width": 0}, "colorbar": {"thickness": 10, "outlinewidth": 0}, "hoverinfo": "x+y+z"}
    ]
    shown = [sample.scored[i] for i in _thinned(len(sample.scored), PANEL_DOTS)]
    shown = [trial for trial in shown if set(pair) <= trial.params.keys()]
    for rows, colour, symbol, size in ((shown[1:], "white", "circle", 4), (shown[:1], parts.RED, "star", 14)):
        tx, ty = (positions(cube.space[name], (trial.params[name] for trial in rows)) for name in pair)
        data.append(dots("", tx, ty, rows, colour, symbol, size))
    axes = {
        f"{which}axis": parameter_axis(name, cube.space[name]) | {"showgrid": False}
        for which, name in zip("xy", pair, strict=True)
    }
    caption = (
        f"Estimated {sample.measure}, other parameters being as in the best trial (star). Yellow is better."
    )
    return figure("contour", "Contour", caption, data, showlegend=False, **axes)
