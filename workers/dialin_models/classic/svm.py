"""`svm`: scikit-learn's support vector machine with the kernel exp(−γ‖x − x′‖²)."""

import warnings
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dialin.wire.base import Params
from dialin.wire.space import Float, Parameter
from dialin_models.matrices import row_blocks, squared_distances
from dialin_models.protocols import Floats, Matrix, OnEpoch, Shape, State, Training

SPARSE = False
CAPACITY = {"c": 1, "gamma": 1}
_MOST_PRECOMPUTED = 4000  # rows; up to here one matrix product beats libsvm's own kernel evaluations


@dataclass(frozen=True)
class Machine:
    vectors: Floats
    weights: Floats
    """(vectors, 1) for regression, and otherwise (vectors, pairs of classes)."""
    intercept: Floats
    centre: Floats
    gamma: float
    classes: int
    doubt: float = 0.0
    """The share of probability spread evenly. A margin alone would claim more certainty than the rows can give."""

    def predict(self, x: Matrix) -> Floats:
        blocks = row_blocks(len(x), len(self.vectors))
        scores = np.vstack(
            [_kernel(x[rows] - self.centre, self.vectors, self.gamma) @ self.weights for rows in blocks]
        )
        scores += self.intercept
        if not self.classes:
            return scores[:, 0]
        # Each score is the log odds of one class against another. Price et al. 1994 couple them.
        against = np.ones((self.classes, len(x)))
        for odds, (one, other) in zip(
            np.exp(scores.clip(-30, 30)).T, combinations(range(self.classes), 2), strict=True
        ):
            against[one] += 1 / odds
            against[other] += odds
        coupled = (1 / against / (1 / against).sum(axis=0)).T
        return np.asarray((1 - self.doubt) * coupled + self.doubt / self.classes)

    def state(self) -> State:
        arrays = {name: array for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        return State(arrays, {"gamma": self.gamma, "classes": self.classes, "doubt": self.doubt})


def restore(state: State) -> Machine:
    return Machine(**state.fields())


def _kernel(x: Floats, vectors: Floats, gamma: float) -> Floats:
    distances = squared_distances(x, vectors)
    distances *= -gamma
    return np.exp(distances, out=distances)


def space(shape: Shape) -> dict[str, Parameter]:
    """`gamma` is relative to the features' total variance, and `epsilon` to the target's spread."""
    last = (
        {"sharpness": Float(0.5, 5, log=True)} if shape.classes else {"epsilon": Float(0.02, 0.7, log=True)}
    )
    return {
        "c": Float(0.1, 300 if shape.rows < 1000 else 30, log=True),
        "gamma": Float(0.01, 10, log=True),
        **last,
    }


def fixed(shape: Shape) -> Params:
    return {}


def starts(shape: Shape) -> list[Params]:
    return [{"c": 2.0, "gamma": 1.0} | ({"sharpness": 2.5} if shape.classes else {"epsilon": 0.2})]


def fit(data: Training, params: Params, seed: int, on_epoch: OnEpoch | None) -> Machine:
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC, SVR

    centre = data.x.mean(axis=0, dtype=np.float64)
    x = np.ascontiguousarray(data.x - centre)
    gamma = params["gamma"] / (float(x.var(axis=0).sum()) or 1.0)
    precomputed = len(x) <= _MOST_PRECOMPUTED
    shared = {
        "C": params["c"],
        "gamma": gamma,
        "kernel": "precomputed" if precomputed else "rbf",
        "max_iter": 50 * len(x) + 10_000,
    }
    mean, spread = (0.0, 1.0) if data.classes else (float(data.y.mean()), float(data.y.std()) or 1.0)
    model = SVC(**shared) if data.classes else SVR(epsilon=params["epsilon"], **shared)
    with warnings.catch_warnings(), config_context(assume_finite=True):
        warnings.simplefilter("ignore", ConvergenceWarning)  # the validation score judges a rough fit
        warnings.simplefilter("ignore", UserWarning)  # about many classes
        model.fit(
            _kernel(x, x, gamma) if precomputed else x, data.y if data.classes else (data.y - mean) / spread
        )
    if not data.classes:
        return Machine(
            x[model.support_], model.dual_coef_.T * spread, model.intercept_ * spread + mean, centre, gamma, 0
        )

    # libsvm keeps, for each vector, a coefficient against each other class.
    owner, pairs = data.y[model.support_], list(combinations(range(data.classes), 2))
    weights = [model.dual_coef_[b - 1] * (owner == a) + model.dual_coef_[a] * (owner == b) for a, b in pairs]
    scale = params["sharpness"] * (-1 if data.classes == 2 else 1)  # scikit-learn flips the sign for two
    return Machine(
        x[model.support_],
        np.array(weights).T * scale,
        model.intercept_ * scale,
        centre,
        gamma,
        data.classes,
        1 / len(x),
    )
