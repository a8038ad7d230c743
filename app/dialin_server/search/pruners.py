"""When to stop a running trial."""

import math
from bisect import bisect_right
from statistics import median

import numpy as np

from dialin.wire.study import StudySpec
from dialin_server.search import normal
from dialin_server.search.curves import Curves, Place, value_at
from dialin_server.search.features import Features
from dialin_server.search.forecast import Forecast
from dialin_server.search.gaussian_process import GaussianProcess
from dialin_server.search.history import scattered
from dialin_server.search.records import Judgement, Record
from dialin_server.search.warping import Warp, bounded

PEERS = 128  # the latest trials, with which a running one is compared
MEDIAN_STARTUP = 5  # complete trials
HALVING_FACTOR, HYPERBAND_FACTOR = 4, 3
MOST_BRACKETS = 5

RIVALS = 24  # the latest trials to reach a rung
STAKE = 0.7  # a trial goes on if its chance is at least this share of its rivals' average
HOPELESS, PROMISING = 0.001, 0.3  # chances below and above which the rivals do not matter
CHEAP = 0.1  # the share of a trial below which a rung waits for more witnesses
WITNESSES_IF_CHEAP, WITNESSES = 4, 2  # trials that must have gone on from a rung before it prunes


class Pruner:
    def __init__(self, spec: StudySpec, curves: Curves) -> None:
        self.spec, self.curves, self.history = spec, curves, curves.history

    def judge(self, number: int) -> Judgement:
        record = self.history.records.get(number)
        if self.spec.pruner == "none":
            return Judgement(prune=False, next_step=None)
        if record is None or not record.curve:
            return Judgement(prune=False, next_step=0)
        place = record.curve[-1][:2]
        if self.curves.is_over(place):
            return Judgement(prune=False, next_step=None)
        rule = {"auto": self._auto, "median": self._median}.get(self.spec.pruner, self._halving)
        judgement = rule(record, place)
        return Judgement(judgement.prune and not self.curves.may_be_over(place), judgement.next_step)

    def _median(self, record: Record, place: Place) -> Judgement:
        """Prune a trial whose best value so far is worse than the complete trials' median at this step."""
        peers = self._values_at(place, self.history.curved[-PEERS:])
        best = value_at(record, place)
        assert best is not None
        if place[0] == record.curve[0][0]:
            best = min(value for _, _, value in record.curve)
        prune = len(peers) >= MEDIAN_STARTUP and best > median(peers)
        return Judgement(prune, place[1] + max(1, place[1] // 10))

    def _halving(self, record: Record, place: Place) -> Judgement:
        """Asynchronous successive halving (Li et al. 2020). Hyperband runs several that start at later rungs."""
        hyperband = self.spec.pruner == "hyperband"
        factor = HYPERBAND_FACTOR if hyperband else HALVING_FACTOR
        ladder = self.curves.ladder()
        rungs, last = [], 0.0
        for rung, share in zip(ladder.places, ladder.shares, strict=True):
            if share >= last * factor * 0.99 and share >= 0.005:
                rungs.append(rung)
                last = share
        peers = self.history.finished[-PEERS * 4 :] + self.history.pending[-PEERS:]
        if hyperband:
            bracket = _bracket(record.number, len(rungs) + 1)
            peers = [number for number in peers if _bracket(number, len(rungs) + 1) == bracket]
            rungs = rungs[bracket:]
        passed = bisect_right(rungs, place)
        prune = False
        if passed and (own := value_at(record, rungs[passed - 1])) is not None:
            values = sorted(self._values_at(rungs[passed - 1], peers))
            prune = bool(values) and own > values[max(len(values) // factor - 1, 0)]
        return Judgement(prune, self._next_step(rungs, place))

    def _auto(self, record: Record, place: Place) -> Judgement:
        """Prune a trial whose chance of a new best is well below that of the usual trial at its rung."""
        ladder = self.curves.ladder()
        rung = bisect_right(ladder.places, place) - 1
        next_step = self._next_step(list(ladder.places), place)
        if (
            rung < (ladder.settled if self.curves.is_control(record.number) else 0)
            or (target := self._loss_to_beat(record)) is None
        ):
            return Judgement(False, next_step)
        numbers = {*self.history.sample(best=8, latest=PEERS, spread=0), *self.history.curved[-RIVALS:]}
        forecast = Forecast(self.curves, [*sorted(numbers - {record.number}), record.number], down_to=rung)
        found = forecast.rungs.get(rung)
        wanted = WITNESSES_IF_CHEAP if ladder.shares[rung] < CHEAP else WITNESSES
        if found is None or not found.reached[-1] or found.witnesses < wanted:
            return Judgement(False, next_step)
        z = (forecast.compress(target) - found.mean[found.reached]) / found.deviation[found.reached]
        chances = np.exp(normal.log_cdf(z[-RIVALS:]))
        bar = min(max(STAKE * chances[:-1].mean(), HOPELESS), PROMISING)
        return Judgement(bool(chances[-1] < bar), next_step)

    def _loss_to_beat(self, record: Record) -> float | None:
        """The best first loss among feasible trials that are likely to be no worse in the other objectives."""
        ranked = self.history.ranked
        if not ranked or ranked[0][0] > 0:
            return None
        if not self.spec.objectives:
            return float(bounded(ranked[0][1]))
        numbers = sorted({*(entry[2] for entry in ranked[:32]), *self.history.curved[-64:]})
        others = [self.history.records[number] for number in numbers]
        losses, points = (
            bounded([other.losses for other in others]),
            self.history.points([*numbers, record.number]),
        )
        features = Features(self.history.cube, points)
        rows = features(points)
        no_worse = np.array([max(other.excess, default=0) <= 0 for other in others])
        for column in losses.T[1:]:
            warp = Warp(column)
            mean, deviation = GaussianProcess(features, rows[:-1], warp.targets(), None, 4).predict(rows[-1:])
            no_worse &= warp(column) <= mean - 0.5 * deviation
        return float(losses[no_worse, 0].min()) if no_worse.any() else None

    def _values_at(self, place: Place, numbers: list[int]) -> list[float]:
        values = (value_at(self.history.records[number], place) for number in numbers)
        return [value for value in values if value is not None and math.isfinite(value)]

    def _next_step(self, rungs: list[Place], place: Place) -> int | None:
        if not self.history.curved:  # no rungs yet; a trial that runs beside this one may soon set them
            return max(2 * place[1], place[1] + 1)
        return next((step for fold, step in rungs if fold == place[0] and step > place[1]), None)


def _bracket(number: int, count: int) -> int:
    """Each bracket gets the same number of steps, so the ones that prune early get most of the trials."""
    count = min(count, MOST_BRACKETS)
    weights = [HYPERBAND_FACTOR**late / (late + 1) for late in reversed(range(count))]
    draw = scattered(number) * sum(weights)
    return next((index for index in range(count) if draw < sum(weights[: index + 1])), count - 1)
