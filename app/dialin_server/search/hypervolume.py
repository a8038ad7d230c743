"""The expected gain in hypervolume, for any number of objectives.

It is the integral of P(result <= z) over the points z that the front does not dominate. The integral is taken
along rays that leave the reference point, from where each crosses the front.
"""

import math
from collections.abc import Sequence

import numpy as np

from dialin_server.search.axes import Floats
from dialin_server.search.warping import typical

RAYS = 48
DEPTHS = np.array([0.0, 0.004, 0.015, 0.05, 0.15, 0.4])  # past the front, as shares of its extent
SHARPNESS = 2.2  # of the logistic curve that stands for Φ; 1.7 fits its middle, but not its tails
MARGIN = 0.2  # from the front's worst values to the reference point


class Undominated:
    """Points z beyond a front, as (probes, objectives) losses, and the volume that each stands for.

    Volumes are in units of the front's extent along each objective.
    """

    def __init__(self, front: Floats, losses: Floats, rng: np.random.Generator) -> None:
        objectives = front.shape[1]
        # The ends of a front are often poor trades that nothing happens to beat, so most proposals leave them out.
        best, worst = front.min(axis=0), np.quantile(front, 1.0 if rng.random() < 0.3 else 0.8, axis=0)
        # A young front is narrow by chance, so the other results have a say in its extent.
        usual = np.array([typical(column) for column in (losses - best).T])
        extent = np.maximum(worst - best, usual / len(front) ** 0.5)
        reference = best + (1 + MARGIN) * extent
        # Stratified directions, uniform on the simplex.
        strata = rng.permuted(np.tile(np.arange(RAYS), (objectives - 1, 1)), axis=1).T
        cuts = np.sort((strata + rng.random(strata.shape)) / RAYS, axis=1)
        self._rays = np.diff(cuts, prepend=0, append=1, axis=1) + 1e-9
        self._reference, self._extent = reference, extent
        self._reach = np.zeros(RAYS)
        self.add(front)

    def add(self, losses: Floats) -> None:
        room = (self._reference - losses) / self._extent
        self._reach = np.maximum(self._reach, (room[:, None] / self._rays).min(axis=2).max(axis=0))

    def probes(self) -> tuple[Floats, Floats]:
        objectives = len(self._extent)
        edges = self._reach[:, None] + DEPTHS / np.linalg.norm(self._rays, axis=1, keepdims=True)
        middles = (edges[:, 1:] + edges[:, :-1]) / 2
        points = self._reference - self._extent * middles[:, :, None] * self._rays[:, None]
        volumes = np.diff(edges**objectives, axis=1) / (RAYS * math.factorial(objectives))
        return points.reshape(-1, objectives), volumes.ravel()


def log_expected_gain(
    probes: Floats, volumes: Floats, predictions: Sequence[tuple[Floats, Floats]]
) -> Floats:
    """`probes` must be on the scale of the predictions, which are a mean and a deviation for each objective."""
    odds_against = np.ones((len(predictions[0][0]), len(probes)), dtype=np.float32)
    limit = 80 / len(predictions)  # keeps the product finite
    for column, (mean, deviation) in zip(probes.T, predictions, strict=True):
        z = (mean[:, None] - column).astype(np.float32) * (SHARPNESS / deviation).astype(np.float32)[:, None]
        odds_against *= 1 + np.exp(np.clip(z, -30, limit))
    return np.asarray(np.log((1 / odds_against).astype(float) @ volumes))
