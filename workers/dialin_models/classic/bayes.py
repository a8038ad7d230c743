"""`bayes`: naive Bayes. Gaussian for numbers; Bernoulli, on a word's presence, for text."""

from dataclasses import dataclass

import numpy as np

from dialin.wire.base import Params
from dialin.wire.space import Float, Parameter
from dialin_models.matrices import is_sparse, softmax
from dialin_models.protocols import Floats, Matrix, OnEpoch, Shape, State, Training

SPARSE = True
CAPACITY = {"smoothing": -1}


@dataclass(frozen=True)
class Bayes:
    """Log probabilities are x²·squares + x·weights + intercept; with no squares, (x > 0)·weights + intercept."""

    squares: Floats
    weights: Floats
    intercept: Floats

    def predict(self, x: Matrix) -> Floats:
        scores = (
            np.square(x) @ self.squares + x @ self.weights if self.squares.size else (x > 0) @ self.weights
        )
        return softmax(scores + self.intercept)

    def state(self) -> State:
        return State(dict(vars(self)))


def restore(state: State) -> Bayes:
    return Bayes(**state.arrays)


def space(shape: Shape) -> dict[str, Parameter]:
    """Counting related features as independent makes the model too sure, and `sharpness` below 1 undoes that."""
    return {"smoothing": Float(1e-3, 3, log=True), "sharpness": Float(0.01, 1, log=True)}


def fixed(shape: Shape) -> Params:
    return {}


def starts(shape: Shape) -> list[Params]:
    return [{"smoothing": 0.5 if shape.sparse else 0.03, "sharpness": 0.5}]


def fit(data: Training, params: Params, seed: int, on_epoch: OnEpoch | None) -> Bayes:
    """`smoothing` is added to each count or, times the largest feature's variance, to each variance."""
    sharpness, smoothing, sizes = params["sharpness"], params["smoothing"], np.bincount(data.y)
    prior, members = (
        np.log(sizes / len(data.y)),
        (data.y[:, None] == np.arange(data.classes)).astype(np.float64),
    )
    if is_sparse(data.x):
        present = np.log(((data.x > 0).T @ members + smoothing) / (sizes + 2 * smoothing))
        absent = np.log1p(-np.exp(present))
        return Bayes(np.zeros(0), sharpness * (present - absent), sharpness * absent.sum(axis=0) + prior)
    mean = data.x.T @ members / sizes  # (features, classes)
    variance = np.square(data.x - mean.T[data.y]).T @ members / sizes
    variance = np.maximum(variance + smoothing * data.x.var(axis=0).max(), 1e-12)
    constant = -0.5 * (np.log(variance) + mean**2 / variance).sum(axis=0)
    return Bayes(-0.5 * sharpness / variance, sharpness * mean / variance, sharpness * constant + prior)
