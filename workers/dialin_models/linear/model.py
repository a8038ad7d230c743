"""A fitted linear model, and the penalty that all linear families share."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from dialin.wire.base import Params
from dialin_models.matrices import probabilities
from dialin_models.protocols import Floats, Matrix, State

Solution = TypeVar("Solution")
_MOST_SOLUTIONS = 40


@dataclass(frozen=True)
class Linear:
    weights: Floats
    """(features,) for regression; (features, 1) for two classes; otherwise (features, classes)."""
    intercept: Floats

    def predict(self, x: Matrix) -> Floats:
        scores = np.asarray(x @ self.weights.astype(x.dtype, copy=False) + self.intercept)
        return scores if self.weights.ndim == 1 else probabilities(scores)

    def state(self) -> State:
        return State(dict(vars(self)))


def restore(state: State) -> Linear:
    return Linear(**state.arrays)


@dataclass(frozen=True)
class Penalty:
    """λ·r and λ·(1 − r)."""

    l1: float
    l2: float

    @classmethod
    def of(cls, params: Params) -> "Penalty":
        strength, ratio = params["lambda"], params["l1_ratio"]
        return cls(strength * ratio, strength * (1 - ratio))

    def distance(self, other: "Penalty") -> float:
        pairs = ((self.l1, other.l1), (self.l2, other.l2))
        return sum(abs(math.log((one + 1e-9) / (two + 1e-9))) for one, two in pairs)


def nearest(solutions: dict[Penalty, Solution], penalty: Penalty) -> Solution | None:
    """The earlier solution to start from."""
    return solutions[min(solutions, key=penalty.distance)] if solutions else None


def remember(solutions: dict[Penalty, Any], penalty: Penalty, solution: object) -> None:
    solutions[penalty] = solution
    if len(solutions) > _MOST_SOLUTIONS:
        del solutions[next(iter(solutions))]
