"""The Gaussian processes behind one proposal, each carried on from its last fit through the memo."""

from dataclasses import replace

import numpy as np

from dialin_server.search.axes import Floats, Mask
from dialin_server.search.evidence import Evidence
from dialin_server.search.features import Rows
from dialin_server.search.gaussian_process import GaussianProcess, Targets
from dialin_server.search.records import Memo
from dialin_server.search.warm_start import WarmStart

FIT_STEPS = 6
HINT_WEIGHT = 0.6  # expected of the earlier studies together, and also the doubt about it


class Models:
    def __init__(self, evidence: Evidence, warm: WarmStart, memo: Memo, refit: bool) -> None:
        self._features, self._warm, self._memo, self._refit = evidence.features, warm, memo, refit
        if warm:  # losses are standardized over the trials at hand, so the hints must be too
            opinions = warm.opinions(evidence.points[evidence.scored])
            self._hint_centre = opinions.mean(axis=0)
            self._hint_scale = HINT_WEIGHT / np.maximum(opinions.std(axis=0), 0.5) / opinions.shape[1] ** 0.5
        self.rows = self.rows_at(evidence.points)

    def rows_at(self, points: Floats) -> Rows:
        rows = self._features(points)
        if not self._warm:
            return rows
        return replace(rows, hints=(self._warm.opinions(points) - self._hint_centre) * self._hint_scale)

    def fit(
        self, name: str, which: Mask, targets: Targets, *, hinted: bool = False, wary: bool = False
    ) -> GaussianProcess:
        """A model of some trials of the evidence. A `hinted` one also learns from the earlier studies."""
        settings = self._memo.get(name)
        steps = FIT_STEPS if self._refit or settings is None else 0
        stretch = self._warm.stretch() if hinted and self._warm else None
        model = GaussianProcess(
            self._features, self.rows[which], targets, settings, steps, stretch=stretch, wary=wary
        )
        self._memo[name] = model.settings.round(3).tolist()
        return model
