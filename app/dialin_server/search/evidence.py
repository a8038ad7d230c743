"""The part of a study's history that the models are fitted to. Its size is bounded, so their cost is too."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from dialin_server.search.axes import Floats, Indices, Mask
from dialin_server.search.cube import Box, Cube
from dialin_server.search.curves import Curves
from dialin_server.search.features import Features
from dialin_server.search.forecast import Forecast
from dialin_server.search.history import History, violation
from dialin_server.search.pareto import pareto_mask
from dialin_server.search.records import Memo, Record
from dialin_server.search.warping import bounded

MODEL = 120  # trials in a model
LEADERS, LATEST = 48, 32  # of which at least so many are the best and the latest
REACH = 3.0
NEIGHBOURHOOD = 16  # the best trials, whose spread sets the scale of a close-up
FRONT = 56
NARROWEST = 1e-7


@dataclass(frozen=True)
class Evidence:
    records: list[Record]
    points: Floats  # (n, dims)
    first: Floats  # (n,) the first loss: told, forecast if pruned, or NaN
    doubt: Floats  # (n,) the deviation of a forecast
    features: Features
    region: Box  # where to search

    def having(self, status: str) -> Mask:
        return np.array([record.status == status for record in self.records], dtype=bool)


def gather(curves: Curves, close_up: bool, control: bool, memo: Memo) -> Evidence:
    """All finished trials while they are few. After that, either an overview or a close-up of the best."""
    history = curves.history
    numbers = history.sample(best=128 if close_up else LEADERS, latest=96, spread=48)
    front = _front(history, memo) if len(history.finished) > MODEL else []
    numbers = sorted({*numbers, *front, *history.curved[-8:]})
    forecast, points = Forecast(curves, numbers), history.points(numbers)
    records = [history.records[number] for number in numbers]
    if control:
        forecast.finals[forecast.unsettled] = np.nan
    frame = region = history.cube.box()
    keep = np.arange(len(numbers))
    if len(numbers) > MODEL:
        order = np.lexsort((forecast.finals, np.array([violation(record) for record in records])))
        order = order[~np.isnan(forecast.finals[order])]
        if close_up and not front and len(order):
            keep, frame, region = _close_up(history.cube, points, order)
        else:
            leaders = np.searchsorted(numbers, front) if front else order[:LEADERS]
            mixed = np.argsort(np.array(numbers) * 0.6180339887498949 % 1)
            keep = np.sort(list(dict.fromkeys([*leaders, *keep[-LATEST:], *mixed]))[:MODEL])
    features = Features(history.cube, points[keep], frame)
    kept = [records[index] for index in keep]
    return Evidence(kept, points[keep], forecast.finals[keep], forecast.deviations[keep], features, region)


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
