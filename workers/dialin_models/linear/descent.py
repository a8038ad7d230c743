"""`solver="gd"`: batch gradient descent from θ = 0, with a fixed learning rate α."""

import math

import numpy as np

from dialin.errors import TrialFailed
from dialin.wire.base import Params
from dialin.wire.space import Float, Parameter
from dialin_models.linear.losses import loss_and_errors, score_columns
from dialin_models.linear.model import Linear, Penalty
from dialin_models.protocols import Floats, Training

SETTINGS: Params = {"solver": "exact", "iterations": 5000}


def space() -> dict[str, Parameter]:
    return {"alpha": Float(1e-3, 3, log=True, when={"solver": ["gd"]})}


def is_chosen(params: Params) -> bool:
    return params.get("solver") == "gd"


def cost_and_gradient(
    data: Training, penalty: Penalty, weights: Floats, intercept: Floats
) -> tuple[float, Floats, Floats]:
    """J, and the gradient of all but its L1 term for the weights and for the intercept."""
    rows = len(data.y)
    scores = data.x @ weights.astype(data.x.dtype, copy=False) + intercept
    loss, errors = loss_and_errors(scores, data.y, data.classes)
    cost = loss + penalty.l2 / 2 * np.vdot(weights, weights) + penalty.l1 * np.abs(weights).sum()
    gradient = data.x.T @ errors.astype(data.x.dtype, copy=False) + penalty.l2 * weights
    return float(cost / rows), gradient / rows, errors.mean(axis=0)


def fit(data: Training, penalty: Penalty, params: Params) -> Linear:
    """θⱼ ← θⱼ(1 − αλ/m) − (α/m)·Σ(h(x) − y)·xⱼ until θ stops moving. An L1 term then shrinks θⱼ toward 0."""
    alpha, columns = params["alpha"], score_columns(data.classes)
    weights, intercept = np.zeros((data.x.shape[1], columns)), np.zeros(columns)
    first = lowest = cost = math.nan
    for iteration in range(params["iterations"]):
        cost, gradient, intercept_gradient = cost_and_gradient(data, penalty, weights, intercept)
        first, lowest = (cost, cost) if iteration == 0 else (first, min(lowest, cost))
        if not cost <= 1000 * first:
            break
        moved = weights - alpha * gradient
        if penalty.l1:
            moved = np.sign(moved) * np.maximum(np.abs(moved) - alpha * penalty.l1 / len(data.y), 0)
        speed = max(np.abs(moved - weights).max() / alpha, np.abs(intercept_gradient).max())
        weights, intercept = moved, intercept - alpha * intercept_gradient
        if speed <= 1e-8 * math.sqrt(first):
            break
    if not cost <= lowest + 1e-6 * first:  # with a small enough α, J falls at every step
        raise TrialFailed(
            f"Gradient descent diverged: the cost rose from {lowest:.4g} to {cost:.4g}. Lower alpha."
        )
    return Linear(weights, intercept) if data.classes else Linear(weights[:, 0], np.asarray(intercept[0]))
