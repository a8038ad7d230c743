"""`knn`: the nearest training rows vote. Fitting only stores them, so the model file holds those rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.wire.base import Params
from dialin.wire.space import Choice, Int, Parameter
from dialin_models.matrices import row_blocks, squared_distances
from dialin_models.protocols import Floats, Matrix, OnEpoch, Shape, State, Training

SPARSE = False
CAPACITY = {"neighbours": -1}
_PRIOR_VOTES = 0.2  # for the classes' overall shares, so that no probability is zero


@dataclass(frozen=True)
class Neighbours:
    x: Floats
    y: NDArray[Any]
    count: int
    by_distance: bool
    classes: int

    def predict(self, x: Matrix) -> Floats:
        return np.concatenate([self._vote(x[rows]) for rows in row_blocks(len(x), len(self.x), 500_000)])

    def _vote(self, x: Floats) -> Floats:
        distances = squared_distances(x, self.x)
        near = np.argpartition(distances, self.count - 1, axis=1)[:, : self.count]
        votes = np.ones(near.shape)
        if self.by_distance:
            votes /= np.sqrt(np.maximum(np.take_along_axis(distances, near, axis=1), 1e-12))
        votes /= votes.sum(axis=1, keepdims=True)
        if not self.classes:
            return np.asarray((votes * self.y[near]).sum(axis=1))
        cells = np.arange(len(x))[:, None] * self.classes + self.y[near]
        shares = np.bincount(cells.ravel(), votes.ravel(), len(x) * self.classes).reshape(len(x), -1)
        return (shares * self.count + _PRIOR_VOTES * np.bincount(self.y) / len(self.y)) / (
            self.count + _PRIOR_VOTES
        )

    def state(self) -> State:
        return State(
            {"x": self.x, "y": self.y},
            {"count": self.count, "by_distance": self.by_distance, "classes": self.classes},
        )


def restore(state: State) -> Neighbours:
    return Neighbours(**state.fields())


def space(shape: Shape) -> dict[str, Parameter]:
    return {
        "neighbours": Int(1, max(2, min(100, shape.rows // 3)), log=True),
        "weights": Choice(values=["distance", "uniform"]),
    }


def fixed(shape: Shape) -> Params:
    return {}


def starts(shape: Shape) -> list[Params]:
    return [{"neighbours": max(1, min(30, round(shape.rows**0.5 / 2))), "weights": "distance"}]


def fit(data: Training, params: Params, seed: int, on_epoch: OnEpoch | None) -> Neighbours:
    count = min(params["neighbours"], len(data.y))
    return Neighbours(data.x, data.y, count, params["weights"] == "distance", data.classes)
