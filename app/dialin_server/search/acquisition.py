"""What a trial at a point is worth: its expected gain, times its chance of counting, over its cost."""

from collections.abc import Callable

import numpy as np

from dialin_server.search import normal
from dialin_server.search.axes import Floats
from dialin_server.search.evidence import Evidence
from dialin_server.search.features import Rows
from dialin_server.search.gain import Hypervolume, Improvement
from dialin_server.search.gaussian_process import Targets, squared_distances
from dialin_server.search.models import Models
from dialin_server.search.warping import bounded, typical

Term = Callable[[Rows], Floats]

CONSTRAINT_MODELS = 4  # further bounds share a model of the worst among them
APART = 0.03  # the least distance from a running trial, in the unit cube
PRIOR_WEIGHT = 3.0  # in trials: a parameter's prior fades as evidence comes (Hvarfner et al. 2022)
THRIFT = 0.5  # the power of the run time by which a gain is divided
OVERHEAD = 0.01  # seconds that even an instant trial costs
BARRED = 30.0  # the penalty where trials fail; it must outweigh a search that has nothing left to gain


class Acquisition:
    """A sum of logarithms. `ranking` orders the evidence by how much it is worth searching around."""

    def __init__(
        self, evidence: Evidence, models: Models, running: Floats, wary: bool, rng: np.random.Generator
    ) -> None:
        self._cube, self._models, self._running = evidence.features.cube, models, models.rows_at(running)
        self._terms = _constraints(evidence, models)
        counting = self._sum(self._running) > np.log(0.5)
        if evidence.failed.any():
            self._terms.append(_success(evidence, models))
        if not np.isnan(evidence.seconds).all():
            self._terms.append(_thrift(evidence, models))
        if evidence.feasible.any():
            known = evidence, models, self._running, counting, wary
            gain = Improvement(*known) if evidence.losses.shape[1] == 1 else Hypervolume(*known, rng)
            self._terms.append(gain)
            self.ranking = gain.ranking
        else:  # the first aim is to meet the constraints at all
            self.ranking = np.lexsort((evidence.violation, ~evidence.complete))

    def __call__(self, points: Floats) -> Floats:
        rows, seen = self._models.rows_at(points), self._models.rows
        merit = self._sum(rows) + self._cube.log_prior(points) * PRIOR_WEIGHT / len(seen)
        if self._cube.cell.any():  # discrete values make for exact repeats
            merit[squared_distances(rows.place, seen.place).min(axis=1) < 1e-13] = -np.inf
        if len(self._running):
            nearest = squared_distances(rows.place, self._running.place).min(axis=1)
            merit -= 1e6 * np.maximum(1 - nearest / APART**2, 0)
        return merit

    def _sum(self, rows: Rows) -> Floats:
        return sum((term(rows) for term in self._terms), np.zeros(len(rows)))


def _constraints(evidence: Evidence, models: Models) -> list[Term]:
    """The chance of meeting each bound."""

    def term(group: int) -> Term:
        bounds = excess.T[group::CONSTRAINT_MODELS]
        worst = np.max([np.arcsinh(np.clip(each / typical(each), -1e3, 1e3)) for each in bounds], axis=0)
        centre, spread = worst.mean(), worst.std() or 1.0
        model = models.fit(f"bound{group}", evidence.complete, Targets((worst - centre) / spread))

        def chance(rows: Rows) -> Floats:
            mean, deviation = model.predict(rows)
            return normal.log_cdf((-centre / spread - mean) / deviation)

        return chance

    excess = bounded([record.excess for record in evidence.records if record.status == "complete"])
    return [term(group) for group in range(min(excess.shape[1], CONSTRAINT_MODELS))]


def _success(evidence: Evidence, models: Models) -> Term:
    """Keeps out of where trials fail. Failures that strike at random are fitted as noise, and bar nothing."""
    failed = evidence.failed
    centre, spread = failed.mean(), failed.std()
    model = models.fit("failure", np.ones_like(failed), Targets((failed - centre) / spread, roughness=0.2))
    usual, certain = np.quantile(model.fitted, 0.25), (1 - centre) / spread
    limit = (usual + certain) / 2
    explained = failed & (model.fitted > usual + 0.3 * (certain - usual))

    def chance(rows: Rows) -> Floats:
        mean, deviation = model.predict(rows)
        # The model blurs an edge, so there the nearest trials decide, and the search closes in step by step.
        distances = model.distances(rows)
        to_failure = distances[:, explained].min(axis=1, initial=np.inf)
        barred = (to_failure < 2 * distances[:, ~failed].min(axis=1)) | (mean > limit)
        return np.asarray(normal.log_cdf((limit - mean) / deviation) - BARRED * barred)

    return chance


def _thrift(evidence: Evidence, models: Models) -> Term:
    timed = ~np.isnan(evidence.seconds)
    logs = np.log(np.maximum(evidence.seconds[timed], 0) + OVERHEAD)
    spread = logs.std() or 1.0
    model = models.fit("seconds", timed, Targets((logs - logs.mean()) / spread))
    return lambda rows: -THRIFT * spread * model.predict(rows)[0]
