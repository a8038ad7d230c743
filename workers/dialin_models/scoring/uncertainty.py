"""How far a measured score may lie from the true one. Rows in one cluster count as one observation."""

import math

import numpy as np

from dialin_models.protocols import Floats
from dialin_models.scoring.metrics import Labels, Measured, Metric
from dialin_models.table import Rows

_RESAMPLES = 2000
_MOST_CLUSTERS = 1000  # more are pooled, which keeps their variance


def standard_error(influence: Floats, clusters: Rows) -> float:
    sums = np.bincount(clusters, influence)
    return math.sqrt(float(sums @ sums) * len(sums) / max(len(sums) - 1, 1)) / len(influence)


def _t_quantile(clusters: Rows) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(int(clusters.max()), 1), 0.975))


def beats(metric: Metric, model: Measured, baseline: Measured, y: Labels, clusters: Rows) -> bool:
    """Whether the 95% interval of the paired difference lies wholly on the model's side."""
    if clusters.max() < 1 or y.min() == y.max():
        return False
    if metric.name in ("roc_auc", "balanced_accuracy"):  # a few rows of a class show no spread, even by luck
        chance = 0.5 if metric.name == "roc_auc" else 1 / len(np.unique(y))
        return _share_interval(metric, model, y, clusters)[0] > chance
    gain = (model.value - baseline.value) * (1 if metric.direction == "maximize" else -1)
    error = standard_error(model.influence - baseline.influence, clusters)
    return gain > _t_quantile(clusters) * error + 1e-12 * abs(baseline.value)


def interval(
    metric: Metric, score: Measured, y: Labels, clusters: Rows, residuals: Floats | None = None
) -> tuple[float, float]:
    """The 95% interval. `residuals` on further unseen rows show large errors that the test rows may lack."""
    if metric.name == "r2":
        low, high = _loss_interval(Measured(1 - score.value, -score.influence), clusters, residuals, 2)
        return 1 - high, 1 - low
    if metric.name == "rmse":
        squared = Measured(score.value**2, 2 * score.value * score.influence)
        low, high = _loss_interval(squared, clusters, residuals, 2)
        return math.sqrt(low), math.sqrt(high)
    if metric.direction == "maximize":
        return _share_interval(metric, score, y, clusters)
    low, high = _loss_interval(score, clusters, residuals, 1)
    if metric.name == "log_loss":
        # A confident mistake may be too rare to have been met: up to 3 in n (the rule of three).
        high = max(high, score.value + 3 * math.log(4) / (int(clusters.max()) + 1))
    return low, high


def _loss_interval(
    score: Measured, clusters: Rows, residuals: Floats | None, power: int
) -> tuple[float, float]:
    """The studentized bootstrap, which suits skewed losses. Never narrower than Student's on a log scale."""
    error = standard_error(score.influence, clusters)
    if score.value <= 0 or error <= 1e-12 * score.value:
        return score.value, score.value
    sums = np.bincount(clusters % _MOST_CLUSTERS, score.influence) / error
    factor = math.exp(min(_t_quantile(clusters) * error / score.value, 10))
    low, high = score.value / factor, score.value * factor
    if len(sums) >= 8:
        drawn = np.random.default_rng(0).choice(sums, (_RESAMPLES, len(sums)))
        studentized = drawn.mean(axis=1) * math.sqrt(len(sums)) / np.maximum(drawn.std(axis=1, ddof=1), 1e-9)
        below, above = np.quantile(studentized, [0.025, 0.975])
        low, high = min(low, score.value - above * error), max(high, score.value - max(below, -10) * error)
    if residuals is not None and residuals.any():
        # How far below its true value does the mean of this many such losses fall?
        losses = np.abs(residuals / np.abs(residuals).max()) ** power
        means = np.random.default_rng(0).choice(losses, (_RESAMPLES, len(clusters))).mean(axis=1)
        high = max(high, score.value / max(np.quantile(means, 0.02) / losses.mean(), 0.02))
    return max(float(low), 0.0), float(high)


def _share_interval(metric: Metric, score: Measured, y: Labels, clusters: Rows) -> tuple[float, float]:
    """Wilson's interval, for as many independent trials as would give this standard error."""
    value, variance = score.value, standard_error(score.influence, clusters) ** 2
    counts = np.bincount(y)[np.unique(y)]
    trials = float(len(y) if metric.name == "accuracy" else len(counts) ** 2 / (1 / counts).sum())
    trials = min(trials, value * (1 - value) / variance if variance > 1e-20 else int(clusters.max()) + 1)
    weight = _t_quantile(clusters) ** 2 / max(trials, 1)
    middle = (value + weight / 2) / (1 + weight)
    half = math.sqrt(weight * value * (1 - value) + weight**2 / 4) / (1 + weight)
    return max(min(middle - half, value), 0.0), min(max(middle + half, value), 1.0)
