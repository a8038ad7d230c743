"""A smooth model of value against the parameters, and each parameter's importance under it."""

import numpy as np

from dialin_server.search.axes import Floats
from dialin_server.search.cube import Cube
from dialin_server.search.features import Features
from dialin_server.search.gaussian_process import GaussianProcess, Targets

FEWEST_TRIALS, MOST_TRIALS, MOST_PARAMETERS = 10, 200, 100
FOLDS = 4


class Surface:
    """`explained` is the share of the values' variance that it predicts for trials that it has not seen."""

    def __init__(self, cube: Cube, points: Floats, values: Floats) -> None:
        self.cube, self.points = cube, points
        self._centre, self._scale = values.mean(), values.std()
        self._features = Features(cube, points)
        rows, targets = self._features(points), (values - self._centre) / self._scale
        self._model = GaussianProcess(self._features, rows, Targets(targets), None, steps=15)
        self.residuals = (targets - self._model.fitted) * self._scale
        errors = np.empty(len(points))
        for fold in range(FOLDS):
            held = np.arange(len(points)) % FOLDS == fold
            rest = GaussianProcess(
                self._features, rows[~held], Targets(targets[~held]), list(self._model.settings), 0
            )
            errors[held] = rest.predict(rows[held])[0] - targets[held]
        self.explained = 1 - float(np.mean(errors**2))

    def predict(self, points: Floats) -> Floats:
        """`points` have a value for every parameter; conditions are applied here."""
        mean = self._model.predict(self._features(self.cube.masked(points)))[0]
        return np.asarray(self._centre + self._scale * mean)

    def importance(self) -> Floats:
        """Sobol's total effects, by Jansen's estimator: E[(f(x) − f(x with xⱼ drawn again))²] / 2 Var f.

        An inactive parameter has no effect, so a conditional one counts as often as it is active, and its
        parent gets the credit for switching it on.
        """
        cube, rng = self.cube, np.random.default_rng(0)
        count = min(1024, 6000 // cube.dims)
        strata = np.tile((np.arange(count) + 0.5)[:, None] / count, cube.dims)
        return self._total_effects(*(cube.snap(cube.draw(rng.permuted(strata, axis=0))) for _ in range(2)))

    def shuffled_importance(self) -> Floats:
        """The same, over the region where the trials lie instead of the whole space."""
        rng = np.random.default_rng(0)
        points = np.tile(self.cube.snap(np.nan_to_num(self.points, nan=0.5)), (3, 1))
        return self._total_effects(points, rng.permuted(points, axis=0))

    def _total_effects(self, points: Floats, others: Floats) -> Floats:
        before = self.predict(points)
        effects = np.empty(self.cube.dims)
        for j in range(self.cube.dims):
            changed = points.copy()
            changed[:, j] = others[:, j]
            effects[j] = np.mean((self.predict(changed) - before) ** 2) / 2
        return np.asarray(np.minimum(effects / max(float(before.var()), 1e-300), 1))


def fit(cube: Cube, points: Floats, values: Floats) -> Surface | None:
    """None if there is too little to model. `values` are best first, and the best are always used."""
    if len(values) < FEWEST_TRIALS or cube.dims > MOST_PARAMETERS:
        return None
    if len(values) > MOST_TRIALS:
        rest = np.linspace(MOST_TRIALS // 10, len(values) - 1, MOST_TRIALS - MOST_TRIALS // 10).astype(int)
        kept = np.append(np.arange(MOST_TRIALS // 10), rest)
        points, values = points[kept], values[kept]
    values = np.clip(values, *fences(values))
    return Surface(cube, points, values) if 0 < values.std() < np.inf else None


def fences(values: Floats) -> tuple[float, float]:
    """Bounds past which a value is a blow-up, which would otherwise hide everything else."""
    low, high = np.quantile(values, [0.1, 0.9])
    reach = 3 * (high - low) or np.inf
    return max(float(values.min()), low - reach, -1e150), min(float(values.max()), high + reach, 1e150)
