"""The logarithm of what a trial is expected to gain: in its loss, or in the hypervolume of several."""

from dataclasses import replace

import numpy as np

from dialin_server.search import normal
from dialin_server.search.axes import Floats, Indices, Mask
from dialin_server.search.evidence import Evidence
from dialin_server.search.features import Rows
from dialin_server.search.gaussian_process import GaussianProcess
from dialin_server.search.hypervolume import Undominated, log_expected_gain
from dialin_server.search.models import Models
from dialin_server.search.pareto import pareto_mask
from dialin_server.search.warping import Warp

YOUNG, OPTIMISM = 40, 1.9  # for so many trials, a result is hoped to be so many deviations better
DOUBT = 2.5  # forecasts err together, so each counts for less than its variance says


class Objective:
    """The model of one loss, on its warped scale."""

    def __init__(
        self,
        index: int,
        evidence: Evidence,
        models: Models,
        running: Rows,
        wary: bool,
        behind: Floats | None = None,
    ) -> None:
        which = evidence.complete if index else evidence.scored
        losses = evidence.losses[which, index]
        self.warp = Warp(losses)
        targets = self.warp.targets(
            DOUBT * (self.warp(losses + evidence.doubt[which]) - self.warp(losses)) ** 2
        )
        if behind is not None:
            targets = replace(targets, roughness=targets.roughness * behind[which] ** 2)
        self.model: GaussianProcess = models.fit(f"loss{index}", which, targets, hinted=index == 0, wary=wary)
        # Nothing more is to be learned where a trial runs or failed. A failure brought no improvement either,
        # but it gets no bad value, which would bend the fit beside a cliff.
        if evidence.failed.any():
            self.model.believe(models.rows[evidence.failed], np.quantile(self.model.fitted, 0.1))
        self.of_running = self.model.believe(running, -np.inf) if len(running) else np.empty(0)


class Improvement:
    """Expected improvement on the best fitted loss. `counting` are the running trials likely to be feasible."""

    def __init__(self, evidence: Evidence, models: Models, running: Rows, counting: Mask, wary: bool) -> None:
        objective = Objective(0, evidence, models, running, wary)
        fitted = np.full(len(evidence.points), np.inf)
        fitted[evidence.scored] = objective.model.fitted
        self._model, self._young = objective.model, len(evidence.points) < YOUNG
        self._best = np.append(fitted[evidence.feasible], objective.of_running[counting]).min()
        self.ranking: Indices = np.lexsort((fitted, evidence.violation, ~evidence.scored))

    def __call__(self, rows: Rows) -> Floats:
        mean, deviation = self._model.predict(rows)
        if (
            self._young
        ):  # a young model is too sure of itself for plain expected improvement to explore enough
            mean, deviation = mean - OPTIMISM * deviation, 0.15 * deviation
        return normal.log_expected_improvement(self._best - mean, deviation)


class Hypervolume:
    def __init__(
        self,
        evidence: Evidence,
        models: Models,
        running: Rows,
        counting: Mask,
        wary: bool,
        rng: np.random.Generator,
    ) -> None:
        told, on_front = evidence.losses[evidence.complete], evidence.feasible.copy()
        on_front[evidence.feasible] = pareto_mask(evidence.losses[evidence.feasible])
        # A bad loss may belong to a good trade, so only trials well behind the front are fitted loosely.
        warped = np.column_stack([Warp(column)(column) for column in told.T])
        behind = np.ones(len(on_front))
        behind[evidence.complete] = np.minimum((warped[:, None] - warped).min(axis=2).max(axis=1), 1)
        self._objectives = [
            Objective(i, evidence, models, running, wary, behind) for i in range(told.shape[1])
        ]

        beyond = Undominated(evidence.losses[on_front], told, rng)
        if counting.any():
            beyond.add(
                np.column_stack([each.warp.undo(each.of_running[counting]) for each in self._objectives])
            )
        probes, self._volumes = beyond.probes()
        self._probes = np.column_stack([each.warp(probes[:, i]) for i, each in enumerate(self._objectives)])
        self.ranking: Indices = np.argsort(rng.random(len(on_front)) - on_front)

    def __call__(self, rows: Rows) -> Floats:
        return log_expected_gain(
            self._probes, self._volumes, [each.model.predict(rows) for each in self._objectives]
        )
