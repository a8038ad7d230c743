"""`bayes`: scikit-learn's naive Bayes. Gaussian for numbers; Bernoulli, on a word's presence, for text."""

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
    from sklearn.naive_bayes import BernoulliNB, GaussianNB

    sharpness, prior = params["sharpness"], np.log(np.bincount(data.y) / len(data.y))
    if is_sparse(data.x):
        present = BernoulliNB(alpha=params["smoothing"]).fit(data.x, data.y).feature_log_prob_.T
        absent = np.log1p(-np.exp(present))
        return Bayes(np.zeros(0), sharpness * (present - absent), sharpness * absent.sum(axis=0) + prior)
    model = GaussianNB(var_smoothing=params["smoothing"]).fit(data.x, data.y)
    mean, variance = model.theta_.T.astype(np.float64), np.maximum(model.var_.T, 1e-12, dtype=np.float64)
    constant = -0.5 * (np.log(variance) + mean**2 / variance).sum(axis=0)
    return Bayes(-0.5 * sharpness / variance, sharpness * mean / variance, sharpness * constant + prior)
