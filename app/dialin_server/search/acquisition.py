"""What a trial at a point is worth: its expected gain, times its chance of counting, over its cost."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dialin_server.search import normal
from dialin_server.search.axes import Floats, Indices, Mask
from dialin_server.search.evidence import Evidence
from dialin_server.search.features import Rows
from dialin_server.search.gaussian_process import GaussianProcess, Targets, squared_distances
from dialin_server.search.history import violation
from dialin_server.search.hypervolume import Undominated, log_expected_gain
from dialin_server.search.pareto import pareto_mask
from dialin_server.search.records import Memo
from dialin_server.search.warm_start import WarmStart
from dialin_server.search.warping import Warp, bounded, typical

Term = Callable[[Rows], Floats]

FIT_STEPS = 6
CONSTRAINT_MODELS = 4  # further bounds share a model of the worst among them
APART = 0.03  # the least distance from a running trial, in the unit cube
PRIOR_WEIGHT = 3.0  # in trials: a parameter's prior fades as evidence comes (Hvarfner et al. 2022)
THRIFT = 0.7  # the power of the run time by which a gain is divided
BARRED = 30.0
FROUGH = 0.25
FNEAR = 2.0
HINT = 0.6
DOUBT = 2.5


class Acquisition:
    """A sum of logarithms. `memo` carries each model's settings from one call to the next."""

    def __init__(
        self,
        evidence: Evidence,
        running: Floats,
        warm: WarmStart,
        memo: Memo,
        refit: bool,
        wary: bool,
        rng: np.random.Generator,
    ) -> None:
        self.evidence, self._warm, self._memo, self._refit = evidence, warm, memo, refit
        self._complete, self._failed = evidence.having("complete"), evidence.having("failed")
        self._wary = wary
        self._scored = ~np.isnan(evidence.first)
        self._violation = np.array([violation(record) for record in evidence.records])
        self._feasible = self._violation == 0
        if warm:
            opinions = warm.opinions(evidence.points[self._scored])
            self._hint_centre = opinions.mean(axis=0)
            self._hint_scale = HINT / np.maximum(opinions.std(axis=0), 0.5) / opinions.shape[1] ** 0.5
        self._rows, self._running = self._rows_at(evidence.points), self._rows_at(running)
        self._standing = np.nan_to_num(evidence.first, nan=np.inf)

        self._terms = self._constraints()
        self._running_counts = (
            sum((term(self._running) for term in self._terms), np.zeros(len(running))) > -0.7
        )
        if self._failed.any():
            self._terms.append(self._success())
        if any(record.seconds is not None for record in evidence.records):
            self._terms.append(self._thrift())
        if (self._feasible & self._complete).any():
            objectives = len(evidence.records[self._complete.argmax()].losses)
            self._terms.append(self._improvement() if objectives == 1 else self._hypervolume(rng))

    def __call__(self, points: Floats) -> Floats:
        rows, cube = self._rows_at(points), self.evidence.features.cube
        merit = cube.log_prior(points) * PRIOR_WEIGHT / len(self._rows) + sum(
            term(rows) for term in self._terms
        )
        if cube.cell.all():  # only a discrete space draws the same point again and again
            merit[squared_distances(rows.place, self._rows.place).min(axis=1) < 1e-13] = -np.inf
        if len(self._running):
            nearest = squared_distances(rows.place, self._running.place).min(axis=1)
            merit -= 1e6 * np.maximum(1 - nearest / APART**2, 0)
        return merit

    def ranking(self) -> Indices:
        """The trials of the evidence, those first around which it is most worth searching."""
        return np.lexsort((self._standing, self._violation, ~self._scored))

    def _rows_at(self, points: Floats) -> Rows:
        rows = self.evidence.features(points)
        if not self._warm:
            return rows
        return replace(rows, hints=(self._warm.opinions(points) - self._hint_centre) * self._hint_scale)

    def _fit(self, name: str, which: Mask, targets: Targets, hinted: bool = False) -> GaussianProcess:
        rows, settings = self._rows[which], self._memo.get(name)
        steps = FIT_STEPS if self._refit or settings is None else 0
        model = GaussianProcess(
            self.evidence.features, rows, targets, settings, steps, hinted, self._wary and hinted
        )
        self._memo[name] = model.settings.round(3).tolist()
        return model

    def _objective(self, index: int) -> tuple[GaussianProcess, Warp, Floats]:
        """The model of one loss, its scale, and what it expects of the running trials."""
        if index == 0:
            losses, doubt = self.evidence.first[self._scored], self.evidence.doubt[self._scored]
            warp = Warp(losses)
            targets = warp.targets(DOUBT * (warp(losses + doubt) - warp(losses)) ** 2)
        else:
            warp = Warp(bounded([r.losses[index] for r in self.evidence.records if r.status == "complete"]))
            targets = warp.targets()
        model = self._fit(
            f"loss{index}", self._complete if index else self._scored, targets, hinted=index == 0
        )
        # Nothing more is to be learned where a trial runs or failed. A failure brought no improvement either,
        # but it gets no bad value, which would bend the fit beside a cliff.
        if self._failed.any():
            model.believe(self._rows[self._failed], np.quantile(model.fitted, 0.1))
        return model, warp, model.believe(self._running, -np.inf) if len(self._running) else np.empty(0)

    def _improvement(self) -> Term:
        model, _, expected = self._objective(0)
        self._standing[self._scored] = model.fitted
        best = np.append(self._standing[self._scored & self._feasible], expected[self._running_counts]).min()

        def term(rows: Rows) -> Floats:
            mean, deviation = model.predict(rows)
            return normal.log_expected_improvement(best - mean, deviation)

        return term

    def _hypervolume(self, rng: np.random.Generator) -> Term:
        records = [record for record in self.evidence.records if record.status == "complete"]
        losses, feasible = bounded([record.losses for record in records]), self._feasible[self._complete]
        on_front = np.flatnonzero(feasible)[pareto_mask(losses[feasible])]
        self._standing[:] = 1 + rng.random(len(self._standing))
        self._standing[np.flatnonzero(self._complete)[on_front]] -= 1
        models, warps, expected = zip(*map(self._objective, range(losses.shape[1])), strict=True)
        beyond = Undominated(losses[on_front], losses, rng)
        if self._running_counts.any():
            beyond.add(
                np.column_stack(
                    [w.undo(e[self._running_counts]) for w, e in zip(warps, expected, strict=True)]
                )
            )
        probes, volumes = beyond.probes()
        probes = np.column_stack([warp(column) for warp, column in zip(warps, probes.T, strict=True)])
        return lambda rows: log_expected_gain(probes, volumes, [model.predict(rows) for model in models])

    def _constraints(self) -> list[Term]:
        excess = bounded([record.excess for record in self.evidence.records if record.status == "complete"])
        excess = np.column_stack(
            [np.arcsinh(np.clip(c / typical(c), -1e3, 1e3)) for c in excess.T] or [excess]
        )
        groups = range(min(excess.shape[1], CONSTRAINT_MODELS))
        return [self._below_zero(f"bound{i}", excess[:, i::CONSTRAINT_MODELS].max(axis=1)) for i in groups]

    def _below_zero(self, name: str, values: Floats) -> Term:
        centre, spread = values.mean(), values.std() or 1.0
        model = self._fit(name, self._complete, Targets((values - centre) / spread))

        def term(rows: Rows) -> Floats:
            mean, deviation = model.predict(rows)
            return normal.log_cdf((-centre / spread - mean) / deviation)

        return term

    def _success(self) -> Term:
        """Keeps out of where trials fail. Failures that strike at random are fitted as noise, and bar nothing."""
        centre, spread = self._failed.mean(), self._failed.std()
        targets = Targets((self._failed - centre) / spread, FROUGH)
        model = self._fit("failure", np.ones_like(self._failed), targets)
        usual, certain = np.quantile(model.fitted, 0.25), (1 - centre) / spread
        limit = (usual + certain) / 2
        explained = self._failed & (model.fitted > usual + 0.3 * (certain - usual))

        def term(rows: Rows) -> Floats:
            mean, deviation = model.predict(rows)
            # The model blurs an edge, so there the nearest trials decide, and the search closes in by halving.
            distances = model.distances(rows)
            to_failure = distances[:, explained].min(axis=1, initial=np.inf)
            barred = (to_failure < FNEAR * distances[:, ~self._failed].min(axis=1)) | (mean > limit)
            return np.asarray(normal.log_cdf((limit - mean) / deviation) - BARRED * barred)

        return term

    def _thrift(self) -> Term:
        seconds = np.array([np.nan if r.seconds is None else r.seconds for r in self.evidence.records])
        timed = ~np.isnan(seconds)
        logs = np.log(np.maximum(seconds[timed], 0) + 0.01)
        spread = logs.std() or 1.0
        model = self._fit("seconds", timed, Targets((logs - logs.mean()) / spread))
        return lambda rows: -THRIFT * spread * model.predict(rows)[0]
