"""Scores. Each comes with every row's influence on it, from which `uncertainty` finds its error.

A score is close to its true value plus the mean influence, so one formula gives any score's standard error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.wire.base import Direction
from dialin.wire.task import Problem
from dialin_models.protocols import Floats

Labels = NDArray[Any]
SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Measured:
    value: float
    influence: Floats
    """(rows,), with mean 0."""


def _mean(losses: NDArray[Any]) -> Measured:
    value = float(losses.mean())
    return Measured(value, losses - value)


def _rmse(y: Labels, predicted: Floats, _: int | None) -> Measured:
    squared = _mean(np.square(predicted - y))
    root = squared.value**0.5
    return Measured(root, squared.influence / (2 * root or 1))


def _mae(y: Labels, predicted: Floats, _: int | None) -> Measured:
    return _mean(np.abs(predicted - y))


def _r2(y: Labels, predicted: Floats, _: int | None) -> Measured:
    errors, spread = np.square(predicted - y), np.square(y - y.mean())
    if not spread.any():
        return Measured(float(not errors.any()), spread)
    ratio = float(errors.mean() / spread.mean())
    return Measured(1 - ratio, (ratio * spread - errors) / spread.mean())


def _log_loss(y: Labels, predicted: Floats, _: int | None) -> Measured:
    return _mean(-np.log(np.maximum(predicted[np.arange(len(y)), y], SMALLEST_PROBABILITY, dtype=np.float64)))


def _accuracy(y: Labels, predicted: Floats, _: int | None) -> Measured:
    return _mean(predicted.argmax(axis=1) == y)


def _balanced_accuracy(y: Labels, predicted: Floats, _: int | None) -> Measured:
    right, counts = predicted.argmax(axis=1) == y, np.bincount(y)
    recall = np.bincount(y, right) / np.maximum(counts, 1)
    present = np.count_nonzero(counts)
    return Measured(float(recall.sum() / present), (right - recall[y]) * len(y) / counts[y] / present)


def _f1(y: Labels, predicted: Floats, positive: int | None) -> Measured:
    """Of the positive class if there are two, and otherwise the mean over classes."""
    guessed, classes = predicted.argmax(axis=1), predicted.shape[1]
    sizes = np.bincount(y, minlength=classes) + np.bincount(guessed, minlength=classes)
    scores = 2 * np.bincount(y, guessed == y, classes) / np.maximum(sizes, 1)
    counted = sizes > 0 if positive is None else np.arange(classes) == positive
    weights = counted / counted.sum() * len(y) / np.maximum(sizes, 1)
    influence = weights[y] * (2 * (guessed == y) - scores[y]) - weights[guessed] * scores[guessed]
    return Measured(float(scores[counted].mean()), influence)


def _roc_auc(y: Labels, predicted: Floats, _: int | None) -> Measured:
    """Each class against the rest, averaged. Influences are the placements of DeLong et al. 1988."""
    present = np.unique(y)
    if len(present) < 2:
        return Measured(0.5, np.zeros(len(y)))
    values, influence = [], np.zeros(len(y))
    for label in present[1:] if predicted.shape[1] == 2 else present:
        inside, scores = y == label, predicted[:, label]
        above = _share_below(scores[inside], scores[~inside])
        below = 1 - _share_below(scores[~inside], scores[inside])
        values.append(above.mean())
        influence[inside] += (above - values[-1]) * len(y) / len(above)
        influence[~inside] += (below - values[-1]) * len(y) / len(below)
    return Measured(float(np.mean(values)), influence / len(values))


def _share_below(scores: Floats, others: Floats) -> Floats:
    others = np.sort(others)
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (
        2 * len(others)
    )


@dataclass(frozen=True)
class Metric:
    name: str
    problem: Problem
    direction: Direction
    _measure: Callable[[Labels, Floats, int | None], Measured]
    of_labels: bool = False
    """Whether it judges the predicted label, and not the probabilities."""

    def measure(
        self, y: Labels, predicted: Floats, positive: int | None = None, weights: Floats | None = None
    ) -> Measured:
        """`weights` tilt the probabilities before a label is picked. `positive` is F1's class of two."""
        return self._measure(
            y, predicted * weights if self.of_labels and weights is not None else predicted, positive
        )

    def trivial(self, y: Labels, classes: int, positive: int | None) -> Floats:
        """The constant prediction that does best on `y`."""
        if not classes:
            return np.array(np.median(y) if self.name == "mae" else y.mean())
        if self.name == "f1" and positive is not None:
            return np.array([1.0 - positive, positive])
        counts = np.maximum(np.bincount(y, minlength=classes), 0.5)
        return np.asarray(counts / counts.sum())


METRICS = {
    metric.name: metric
    for metric in (
        Metric("rmse", "regression", "minimize", _rmse),
        Metric("mae", "regression", "minimize", _mae),
        Metric("r2", "regression", "maximize", _r2),
        Metric("log_loss", "classification", "minimize", _log_loss),
        Metric("accuracy", "classification", "maximize", _accuracy, of_labels=True),
        Metric("balanced_accuracy", "classification", "maximize", _balanced_accuracy, of_labels=True),
        Metric("f1", "classification", "maximize", _f1, of_labels=True),
        Metric("roc_auc", "classification", "maximize", _roc_auc),
    )
}
DEFAULT_METRIC: dict[Problem, str] = {"regression": "rmse", "classification": "log_loss"}
