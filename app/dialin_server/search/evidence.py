"""The part of a study's history that the models are fitted to. Its size is bounded, so their cost is too."""

from bisect import bisect_left
from itertools import compress

import numpy as np

from dialin_server.search.axes import Floats, Indices, Mask
from dialin_server.search.cube import Box, Cube
from dialin_server.search.curves import Curves
from dialin_server.search.features import Features
from dialin_server.search.forecast import Forecast
from dialin_server.search.history import History, scattered, violation
from dialin_server.search.pareto import pareto_mask
from dialin_server.search.records import Memo
from dialin_server.search.warping import bounded

MODEL = 120  # trials in a model
LEADERS, LATEST = 48, 32  # of which at least so many are the best and the latest
REACH = 3.0  # of a close-up's search, in mean distances of its leaders from the best
NEIGHBOURHOOD = 16  # the best trials, whose spread sets the scale of a close-up
FRONT = 56  # trials kept of a Pareto front
NARROWEST = 1e-7


class Evidence:
    """Arrays with a row for each trial."""

    def __init__(self, history: History, forecast: Forecast, keep: Indices, frame: Box, region: Box) -> None:
        self.records = [forecast.records[index] for index in keep]
        self.points = history.points(record.number for record in self.records)
        self.features = Features(history.cube, self.points, frame)
        self.region = region  # where to search
        self.complete = np.array([record.status == "complete" for record in self.records])
        self.failed = np.array([record.status == "failed" for record in self.records])
        self.violation = np.array([violation(record) for record in self.records])
        self.feasible = self.complete & (self.violation == 0)

        # A pruned trial has a forecast of its first loss, with a deviation, and NaN for the others.
        objectives = len(history.records[history.ranked[0][2]].losses)
        self.losses = bounded([record.losses or (0.0,) * objectives for record in self.records])
        self.losses[~self.complete] = np.nan
        self.losses[:, 0], self.doubt = forecast.finals[keep], forecast.deviations[keep]
        self.scored = ~np.isnan(self.losses[:, 0])

        # Of a whole run. One that was pruned very early spent its time starting up, and says little.
        seconds = np.array([record.seconds for record in self.records], dtype=float)
        self.seconds = np.where(forecast.shares[keep] >= 0.1, seconds / forecast.shares[keep], np.nan)


def gather(
    curves: Curves, close_up: bool, control: bool, shunned: Mask | None, memo: Memo
) -> Evidence | None:
    """All finished trials while they are few. After that, either an overview or a close-up of the best.

    A `control` trial is proposed without the forecasts that crossing curves could have spoiled. The branch with
    the `shunned` active parameters is left out. None if that leaves no complete trial.
    """
    history = curves.history
    numbers = history.sample(best=128 if close_up else LEADERS, latest=96, spread=48)
    front = _front(history, memo) if len(history.finished) > MODEL else []
    numbers = sorted({*numbers, *front, *history.curved[-8:]})
    if shunned is not None:
        numbers = list(compress(numbers, ~in_branch(history.points(numbers), shunned)))
    forecast, points = Forecast(curves, numbers), history.points(numbers)
    if control:
        forecast.finals[forecast.unsettled] = np.nan
    frame = region = history.cube.box()
    keep = np.arange(len(numbers))
    if len(numbers) > MODEL:
        order = np.lexsort((forecast.finals, np.array([violation(record) for record in forecast.records])))
        order = order[~np.isnan(forecast.finals[order])]
        if close_up and not front and len(order):
            keep, frame, region = _close_up(history.cube, points, order)
        else:
            leaders = np.searchsorted(numbers, front) if front else order[:LEADERS]
            mixed = np.argsort([scattered(number) for number in numbers])
            keep = np.sort(list(dict.fromkeys([*leaders, *keep[-LATEST:], *mixed]))[:MODEL])
    if not any(forecast.records[index].status == "complete" for index in keep):
        return None
    return Evidence(history, forecast, keep, frame, region)


def in_branch(points: Floats, active: Mask) -> Mask:
    return np.asarray((np.isnan(points) != active).all(axis=1))


def _close_up(cube: Cube, points: Floats, order: Indices) -> tuple[Indices, Box, Box]:
    """The trials nearest to the best one, a box around them, and a smaller one around the leaders."""
    points = np.clip(np.nan_to_num(points, nan=0.5), 0, 1)
    centre = points[order[0]]
    offsets = np.abs(points - centre)
    scale = offsets[order[:NEIGHBOURHOOD]].mean(axis=0)
    scale = np.maximum(scale, max(scale.mean() / 4, NARROWEST))
    keep = np.sort(np.argsort(((offsets / scale) ** 2).sum(axis=1), kind="stable")[:MODEL])
    radius = np.maximum(np.quantile(offsets[keep], 0.9, axis=0) * 1.5, REACH * scale)
    return keep, cube.box(centre, radius), cube.box(centre, REACH * scale)


def _front(history: History, memo: Memo) -> list[int]:
    """Evenly spaced trials of the Pareto front. The memo carries them on, so only new trials are compared."""
    if not history.ranked or len(history.records[history.ranked[0][2]].losses) == 1:
        return []
    kept, seen = memo.get("front", ([], 0))
    recent = history.finished[max(bisect_left(history.finished, seen) - MODEL, 0) :]
    records = [
        history.records[n] for n in sorted({*kept, *recent, history.ranked[0][2]}) if n in history.records
    ]
    records = [r for r in records if r.status == "complete" and violation(r) <= history.ranked[0][0]]
    losses = bounded([record.losses for record in records])
    members = np.flatnonzero(pareto_mask(losses))
    scaled = losses[members] / (np.ptp(losses[members], axis=0) + 1e-100)
    chosen, distance = [], -scaled[:, 0]
    for _ in range(min(FRONT, len(members))):
        chosen.append(int(distance.argmax()))
        away = np.abs(scaled - scaled[chosen[-1]]).sum(axis=1)
        distance = away if len(chosen) == 1 else np.minimum(distance, away)
    front = sorted({records[members[index]].number for index in chosen})
    memo["front"] = [front, history.finished[-1]]
    return front
