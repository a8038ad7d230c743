"""Losses on a scale that a Gaussian process can fit."""

from typing import Any

import numpy as np

from dialin_server.search.axes import Floats
from dialin_server.search.gaussian_process import Targets

HUGE = 1e150  # differences of losses are squared, so larger ones are cut to this


def bounded(losses: Any) -> Floats:
    return np.asarray(np.clip(np.nan_to_num(np.asarray(losses, dtype=float), nan=HUGE), -HUGE, HUGE))


def typical(gaps: Floats) -> float:
    """The median size of some gaps, or the smallest that is not zero if most are."""
    sizes = np.sort(np.abs(gaps))
    positive = sizes[sizes > 1 / HUGE]
    return (
        max(float(sizes[(len(sizes) - 1) // 2] + sizes[len(sizes) // 2]) / 2, positive[0])
        if len(positive)
        else 1.0
    )


class Warp:
    """ln(1 + (loss − best) / c), standardized, where c is the gap from the best loss to the median.

    That spreads the good results out and draws the bad ones together. Far outliers are drawn in once more.
    """

    def __init__(self, losses: Floats) -> None:
        self._best = losses.min()
        self._gap = typical(losses - self._best)
        logs = self._log(losses)
        self._mean, self._deviation = logs.mean(), logs.std() or 1.0
        self._values = (logs - self._mean) / self._deviation

    def __call__(self, losses: Any) -> Floats:
        return np.asarray((self._log(losses) - self._mean) / self._deviation)

    def undo(self, values: Floats) -> Floats:
        """The inverse, short of the far outliers."""
        logs = values * self._deviation + self._mean
        return np.asarray(self._best + self._gap * (np.minimum(logs, 0) + np.expm1(np.clip(logs, 0, 3))))

    def targets(self, variance: Floats | float = 0.0) -> Targets:
        """The worse a loss, the less its exact value matters, and the rougher the surface tends to be."""
        above = self._values - self._values.min()
        return Targets(self._values, (above / (above.max() or 1.0)) ** 2, variance)

    def _log(self, losses: Any) -> Floats:
        ratio = (losses - self._best) / self._gap
        logs = np.log1p(np.maximum(ratio, 0))
        return np.asarray(
            np.minimum(ratio, 0) + np.minimum(logs, 3) + np.log1p(np.log1p(np.maximum(logs - 3, 0)))
        )
