"""Where a partial learning curve is likely to end.

At each rung, final losses are regressed on the value there and on its last change, over the trials that went
on. The rungs are taken from last to first, so a trial that was pruned later takes part with its own forecast.
Trials were pruned for what the regression sees, so leaving them out does not bias it. If early values say
nothing about late ones, the slope comes out flat and every trial gets the same forecast.
"""

from dataclasses import dataclass

import numpy as np

from dialin_server.search.axes import Floats, Indices, Mask
from dialin_server.search.curves import Curves
from dialin_server.search.warping import bounded, typical

WITNESSES = 24  # the latest trials that went on from a rung; the search moves, and so do the curves
SLOPES = np.array([1.0, 0.5])  # expected of the value and of its last change
SLOPE_DOUBT = np.array([0.4, 0.7])
SURPRISE = 0.4  # expected of a final loss, as a share of the spread at a rung
SURPRISE_WEIGHT = 2.0  # in trials
LINEAR = 2.0  # typical distances from the best, within which losses are hardly compressed


@dataclass(frozen=True)
class Rung:
    """Forecasts from one rung, on the compressed scale."""

    reached: Mask  # (trials,)
    mean: Floats  # (trials,)
    deviation: Floats  # (trials,)
    witnesses: int


class Forecast:
    """For the given trials. `finals` is a complete trial's loss, a pruned one's forecast, or else NaN."""

    def __init__(self, curves: Curves, numbers: list[int], down_to: int = 0) -> None:
        records = self.records = [curves.history.records[number] for number in numbers]
        table, shares = curves.table(numbers), curves.ladder().shares
        told = np.array([record.status == "complete" for record in records], dtype=bool)
        pruned = np.array([record.status == "pruned" for record in records], dtype=bool)
        losses = bounded([record.losses[0] for record in records if record.status == "complete"])
        self.finals, self.deviations = np.full(len(records), np.nan), np.zeros(len(records))
        self.finals[told] = losses
        self.unsettled = pruned & np.isnan(table[:, curves.ladder().settled :]).all(axis=1)
        self.shares = np.ones(len(records))  # of a whole trial that each ran
        self.shares[pruned] = (~np.isnan(table[pruned]) * shares).max(axis=1, initial=1e-9)
        self.rungs: dict[int, Rung] = {}
        self._best, self._unit = 0.0, 1.0
        reported = ~np.isnan(table)
        if not told.any() or not reported[~told].any():
            return

        # Diverged runs must not decide a regression, so distances from the best are compressed.
        self._best = losses.min()
        self._unit = LINEAR * typical(np.append(table[reported], losses) - self._best)
        known, table = self.compress(self.finals), self.compress(table)
        for rung in reversed(range(down_to, len(shares))):
            reached = reported[:, rung]
            went_on = np.flatnonzero(reached & ~np.isnan(known))[-WITNESSES:]
            if not len(went_on):
                continue
            level = table[:, rung]
            change = np.nan_to_num(level - table[:, rung - 1]) if rung else np.zeros(len(level))
            spread = typical(level[reached] - level[reached].min())
            surprise = SURPRISE * spread * (1 - shares[rung] ** 0.5)
            mean, variance = _regress(np.column_stack([level, change]), known, went_on, surprise)
            deviation = np.sqrt(variance + np.mean(self.deviations[went_on] ** 2))
            self.rungs[rung] = Rung(reached, mean, deviation, len(went_on))
            ended = pruned & reached & np.isnan(known)
            known[ended], self.deviations[ended] = mean[ended], deviation[ended]

        self.finals[pruned] = self._expand(known[pruned])
        self.deviations[pruned] = self._expand(known[pruned] + self.deviations[pruned]) - self.finals[pruned]

    def compress(self, losses: Floats | float) -> Floats:
        return np.asarray(np.arcsinh(np.clip((losses - self._best) / self._unit, -1e3, 1e3)))

    def _expand(self, compressed: Floats) -> Floats:
        return np.asarray(self._best + self._unit * np.sinh(np.clip(compressed, -8, 8)))


def _regress(inputs: Floats, finals: Floats, rows: Indices, surprise: float) -> tuple[Floats, Floats]:
    """Bayesian linear regression on some rows, with the predictive mean and variance for all."""
    inputs = inputs - inputs[rows].mean(axis=0)
    x, centre = inputs[rows], finals[rows].mean()
    y, precision = finals[rows] - centre, SLOPE_DOUBT**-2
    noise = surprise**2 + 1e-12
    for _ in range(2):
        covariance = np.linalg.inv(x.T @ x / noise + np.diag(precision))
        slopes = covariance @ (x.T @ y / noise + precision * SLOPES)
        freedom = len(y) - 3 + covariance.diagonal() @ precision
        errors = y - x @ slopes
        noise = (SURPRISE_WEIGHT * surprise**2 + errors @ errors) / (SURPRISE_WEIGHT + freedom) + 1e-12
    if slopes[0] < 1.5 * covariance[0, 0] ** 0.5:  # a slope that chance could explain must prune nothing
        slopes[0] = 0
    return centre + inputs @ slopes, noise + ((inputs @ covariance) * inputs).sum(axis=1)
