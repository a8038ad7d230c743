"""Figures of a task's model."""

import numpy as np

from dialin.wire.insight import Figure
from dialin_server.insight.figures import parts
from dialin_server.insight.figures.parts import axis, dots, figure, line, parameter_axis, positions, text
from dialin_server.insight.model_advice import knobs
from dialin_server.insight.sample import Sample

BINS = 8


def capacity(sample: Sample) -> Figure | None:
    """Training and validation scores against each knob of the best model's family."""
    plan, best = sample.info.plan, sample.info.best
    if plan is None or best is None:
        return None
    family = [
        t for t in sample.scored if t.params.get("model") == best.params.get("model") and "train" in t.metrics
    ]
    varied = [
        name for name in knobs(sample) if len({str(t.params[name]) for t in family if name in t.params}) > 1
    ]
    if len(family) < 3 or not varied:
        return None
    plots, notes = [], []
    for index, name in enumerate(varied[:2]):
        parameter, rows = sample.cube.space[name], [trial for trial in family if name in trial.params]
        x = positions(parameter, (trial.params[name] for trial in rows))
        # The lines follow the best trial in each stretch of the knob, which quietens the other parameters.
        bins = np.nan_to_num(sample.encode(rows)[:, sample.cube.column[name]]).clip(0, 0.999) * BINS // 1
        leaders = np.unique(bins, return_index=True)[1]
        traces = []
        for label, colour, symbol, y in (
            ("training", parts.GREEN, "square", [trial.metrics["train"] for trial in rows]),
            ("validation", parts.BLUE, "circle", [sample.outcomes[trial.number] for trial in rows]),
        ):
            traces.append(dots(label, x, y, rows, colour, symbol, 6))
            traces[-1]["marker"]["symbol"] = [symbol + "-open" * (t.state == "pruned") for t in rows]
            traces.append(
                line(label, (x[i] for i in leaders), (y[i] for i in leaders), colour)
                | {"showlegend": False, "hoverinfo": "skip"}
            )
        plots.append((traces, parameter_axis(name, parameter)))
        n = index + 1 if index else ""
        sides = ("← underfits", "overfits →") if plan.capacity[name] > 0 else ("← overfits", "underfits →")
        place = {"xref": f"x{n} domain", "yref": f"y{n} domain", "y": 1, "yanchor": "top", "showarrow": False}
        notes += [
            place | {"x": end, "text": side, "font": {"color": parts.GREY}} for end, side in enumerate(sides)
        ]
    scores = [score for trial in family for score in (sample.outcomes[trial.number], trial.metrics["train"])]
    caption = (
        f"For {best.params.get('model', 'the model')}. Both scores poor: it underfits. Far apart: it overfits. "
        "Open marks are estimates for pruned trials."
    )
    return parts.panels(
        "capacity",
        "Underfitting and overfitting",
        caption,
        plots,
        parts.value_axis(plan.metric, scores),
        annotations=notes,
    )


def confusion(sample: Sample) -> Figure | None:
    test = sample.info.test
    if test is None or not test.confusion or not test.classes:
        return None
    ticks = {
        "tickvals": list(range(len(test.classes))),
        "ticktext": [text(c, 16) for c in test.classes],
        "showgrid": False,
    }
    scale = [[0, "rgba(43,135,196,0.05)"], [1, "rgba(43,135,196,0.75)"]]
    trace = {
        "type": "heatmap",
        "z": test.confusion,
        "colorscale": scale,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "z",
    }
    counts = [
        {"x": x, "y": y, "text": f"{count:,}", "showarrow": False}
        for y, row in enumerate(test.confusion if len(test.classes) <= 12 else [])
        for x, count in enumerate(row)
    ]
    axes = {"xaxis": axis("predicted", **ticks), "yaxis": axis("true", autorange="reversed", **ticks)}
    return figure(
        "confusion",
        "Confusion matrix",
        "Test rows. Off the diagonal are the mistakes.",
        [trace],
        annotations=counts,
        **axes,
    )


def residuals(sample: Sample) -> Figure | None:
    test = sample.info.test
    if test is None or not test.residuals:
        return None
    x, y = [guess for _, guess in test.residuals], [true - guess for true, guess in test.residuals]
    trace: parts.Json = {"type": "scatter", "mode": "markers", "x": x, "y": y, "hoverinfo": "x+y"}
    trace["marker"] = {"color": parts.BLUE, "size": 5, "opacity": 0.55}
    yaxis = axis("true − predicted", zeroline=True, zerolinecolor=parts.ORANGE, zerolinewidth=2)
    caption = "Test rows. A pattern here is something that the model has missed."
    return figure("residuals", "Residuals", caption, [trace], xaxis=axis("predicted"), yaxis=yaxis)


def coefficients(sample: Sample) -> Figure | None:
    test = sample.info.test
    if test is None or not test.coefficients:
        return None
    names, values = zip(*test.coefficients[:15], strict=True)
    trace, yaxis = parts.bars(names, values, [parts.BLUE if value > 0 else parts.RED for value in values])
    caption = "The largest weights of the linear model, on standardized features."
    return figure("coefficients", "Coefficients", caption, [trace], xaxis=axis(""), yaxis=yaxis)
