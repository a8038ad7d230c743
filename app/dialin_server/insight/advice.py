"""Plain sentences on what a study's results mean, and what to do next."""

import math
from collections.abc import Iterator

import numpy as np

from dialin.tabular import spelled
from dialin.wire.insight import Advice
from dialin.wire.space import Float, Int, Ordinal
from dialin.wording import listed, number
from dialin_server.insight import surface
from dialin_server.insight.model_advice import about_the_model
from dialin_server.insight.sample import Sample
from dialin_server.insight.surface import Surface
from dialin_server.search.axes import Floats, Mask

ENOUGH_TRIALS = 20
LEADERS = 5
NEGLIGIBLE = 0.02  # of the variation


def advise(sample: Sample, model: Surface | None, importance: dict[str, float]) -> list[Advice]:
    found = [*about_the_model(sample), *_constraints(sample), *_failures(sample)]
    # The rest speak of one best trial.
    if sample.info.best and not sample.info.objectives and len(sample.scored) >= surface.FEWEST_TRIALS:
        found += (
            [] if sample.info.constraints else _unimportant(sample, model, importance)
        )  # it may matter to those
        found += [*_edges(sample, importance), *_prospects(sample, model)]
    return found


def _constraints(sample: Sample) -> Iterator[Advice]:
    if sample.complete and sample.info.best is None:
        names = listed(list(sample.info.constraints))
        yield Advice(
            kind="infeasible",
            text=f"No trial has met the constraints on {names} yet. Loosen them, or widen the space.",
        )


def _failures(sample: Sample) -> Iterator[Advice]:
    """The one cut of one parameter that best separates failures from the rest, if chance does not explain it."""
    ended = [
        t for t in sample.searched if t.number in sample.spread and t.finished_at and t.failure != "lost"
    ]
    failed = np.array([trial.state == "failed" for trial in ended])
    if failed.sum() < 3 or failed.all():
        return
    points, cuts = sample.encode(ended), []
    for j, name in enumerate(sample.cube.names):
        cuts += [
            (_surprise(failed, inside), name, where, inside)
            for where, inside in _cuts(sample, j, points[:, j], failed)
        ]
    surprise, name, where, inside = max(cuts, key=lambda cut: cut[0], default=(0, "", "", failed))
    # The bar rises with the number of cuts tried, as in Bonferroni's correction.
    if surprise > math.log(200 * max(len(cuts), 1)) and failed[inside].mean() > 2 * failed[~inside].mean():
        text = (
            f"Failures cluster where {name} is {where}: {failed[inside].mean():.0%} of those trials failed, and "
            f"{failed[~inside].mean():.0%} of the others. Narrow {name}, or mend what goes wrong there."
        )
        yield Advice(kind="failures", text=text, parameters=[name])


def _cuts(sample: Sample, j: int, column: Floats, failed: Mask) -> Iterator[tuple[str, Mask]]:
    seen = np.unique(column[failed & ~np.isnan(column)])
    for place in seen[np.unique(np.linspace(0, len(seen) - 1, min(len(seen), 20)).astype(int))]:
        value = sample.cube.axes[j].decode(float(place))
        shown = number(value, 3) if isinstance(value, float) else spelled(value)
        if sample.cube.ordered[j]:
            yield f"{shown} or more", column >= place
            yield f"{shown} or less", column <= place
        else:
            yield shown, column == place


def _surprise(failed: Mask, inside: Mask) -> float:
    """The log likelihood ratio of two failure rates against one, if the rate inside is the higher."""

    def likelihood(group: Mask) -> float:
        return sum(count * math.log(count / len(group)) for count in (group.sum(), (~group).sum()) if count)

    if inside.all() or not inside.any() or failed[inside].mean() <= failed[~inside].mean():
        return 0.0
    return likelihood(failed[inside]) + likelihood(failed[~inside]) - likelihood(failed)


def _unimportant(sample: Sample, model: Surface | None, importance: dict[str, float]) -> Iterator[Advice]:
    """A parameter that a larger one hides can still decide among the good trials, so ranks must agree."""
    assert sample.info.best is not None
    names = [
        name
        for name, share in importance.items()
        if share < NEGLIGIBLE
        and _well_tried(sample, sample.cube.column[name])
        and name in sample.info.best.params
    ]
    if not names or model is None or model.explained < 0.7:
        return
    half = len(sample.values) // 2
    ranks = np.searchsorted(np.sort(sample.values[:half]), sample.values[:half]).astype(float)
    if good := surface.fit(sample.cube, sample.points[:half], ranks):
        shares = good.shuffled_importance()
        names = [
            name
            for name in names
            if good.explained < 0.2 or shares[sample.cube.column[name]] < 4 * NEGLIGIBLE
        ]
    if names:
        verbs = ("does", "it") if len(names) == 1 else ("do", "them")
        text = "{} {} not matter within the range tried. Pin {} to make the search quicker.".format(
            listed(names), *verbs
        )
        yield Advice(kind="unimportant", text=text, parameters=names)


def _well_tried(sample: Sample, j: int) -> bool:
    """Often enough, and all over its range."""
    column, axis = sample.points[:, j][~np.isnan(sample.points[:, j])], sample.cube.axes[j]
    stretches = min(axis.size or 3, 3) if axis.ordered else axis.size or 1
    counts = np.histogram(column, stretches, range=(0, 1))[0]
    return (
        axis.size != 1
        and len(column) >= max(ENOUGH_TRIALS, 4 * sample.cube.company[j])
        and bool(counts.min() >= 2)
    )


def _edges(sample: Sample, importance: dict[str, float]) -> Iterator[Advice]:
    info, cube = sample.info, sample.cube
    assert info.best is not None
    for j, (name, parameter) in enumerate(cube.space.items()):
        column = sample.points[:, j][~np.isnan(sample.points[:, j])]
        bounded = isinstance(parameter, Float | Int | Ordinal) and cube.axes[j].numeric and cube.cell[j] < 0.4
        if not bounded or name not in info.best.params or len(column) < surface.FEWEST_TRIALS:
            continue
        for side, end in (("lower", 0.0), ("upper", 1.0)):
            bound = cube.axes[j].decode(end)
            distance = np.abs(column - cube.axes[j].encode(bound))
            at_edge = distance[0] < 0.03 and np.median(distance[:LEADERS]) < 0.1 + cube.cell[j] / 2
            natural = info.task is not None and bound in (0, 1)  # such as no dropout, or one layer
            if at_edge and not natural and _pulls(name, distance, importance):
                text = (
                    f"The best value of {name} lies at the {side} edge of its range, {number(bound)}. "
                    "Widen the range that way if you can: better values may lie beyond."
                )
                yield Advice(kind="edge", text=text, parameters=[name])


def _pulls(name: str, distance: Floats, importance: dict[str, float]) -> bool:
    """Whether the edge is better, and not just where an idle parameter happened to rest."""
    if importance:
        return importance.get(name, 0) >= NEGLIGIBLE
    return bool(distance.std() > 0 and np.corrcoef(np.arange(len(distance)), distance)[0, 1] > 0.4)


def _prospects(sample: Sample, model: Surface | None) -> Iterator[Advice]:
    """Further gain is about the size of the recent gains, and of the gaps between the leaders."""
    info = sample.info
    losses = np.array([trial.loss for trial in sample.complete if trial.loss is not None])
    if len(losses) < LEADERS or len(sample.scored) < ENOUGH_TRIALS or info.best is None:
        return
    noise = info.best.metrics.get("std_error", 0.0) if info.task else _noise(model)
    small = max(noise, 0.002 * (np.quantile(losses, 0.9) - losses[0]))
    last = max(trial.number for trial in sample.searched)
    leaders_gap = losses[LEADERS - 1] - losses[0]

    def gain_since(share: float) -> float:
        earlier = [
            trial.loss
            for trial in sample.improvements
            if trial.number <= share * last and trial.loss is not None
        ]
        return min(earlier) - float(losses[0]) if earlier else math.inf

    if not info.task and not info.confirmation and noise > max(leaders_gap / 2, 0.02 * losses.std()):
        text = (
            f"Values scatter by about {number(noise, 2)} for no reason that the parameters explain, so the best one "
            "is probably lucky. Confirm it with fresh runs: `study.confirm()`."
        )
        yield Advice(kind="noisy", text=text)
    if info.reason == "exhausted":
        return
    if max(gain_since(0.5), leaders_gap) <= 1.5 * small:
        text = (
            f"More trials are unlikely to help: the later half gained {number(gain_since(0.5), 2)}, which is "
            + (
                f"about the size of the noise ({number(noise, 2)}) or less."
                if noise == small
                else "next to nothing."
            )
        )
        yield Advice(kind="plateau", text=text)
    elif info.state != "running" and gain_since(0.8) > 3 * small:
        yield Advice(
            kind="improving", text="The search was still improving when it ended. More trials may help."
        )


def _noise(model: Surface | None) -> float:
    """The scatter around the smooth surface among the better half, where a median resists a poor fit."""
    if model is None:
        return 0.0
    return 1.48 * float(np.median(np.abs(model.residuals[: len(model.residuals) // 2])))
