"""L-BFGS from a given first guess at the inverse Hessian; with an L1 term, OWL-QN (Andrew and Gao 2007)."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dialin_models.protocols import Floats

_MEMORY = 10


@dataclass(frozen=True)
class Point:
    """A position, with the value and the gradient of the smooth loss there."""

    at: Floats
    loss: float
    gradient: Floats


def minimize(
    evaluate: Callable[[Floats], Point],
    point: Point,
    l1: Floats,
    l2: Floats,
    precondition: Callable[[Floats], Floats],
    tolerance: float,
    iterations: int,
) -> tuple[Point, Floats | None]:
    """Minimizes loss + Σ l1·|θ| + Σ l2·θ²/2. Gives the last point evaluated and, if it converged, the minimum.

    It has converged when a step promises less than `tolerance`. That step is taken without a look at the loss.
    """
    has_l1 = bool(l1.any())

    def total(point: Point) -> float:
        return (
            point.loss
            + float(point.at @ (l2 * point.at)) / 2
            + (float(l1 @ np.abs(point.at)) if has_l1 else 0)
        )

    pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    value, gradient = total(point), point.gradient + l2 * point.at
    for _ in range(iterations):
        slope = _steepest(point.at, gradient, l1) if has_l1 else gradient
        direction = -_inverse_hessian_times(slope, pairs, precondition)
        if has_l1:
            direction[(point.at == 0) & (direction * slope >= 0)] = 0
            orthant = np.sign(np.where(point.at == 0, -slope, point.at)) * (l1 > 0)
        if -float(slope @ direction) <= 2 * tolerance:
            return point, point.at if has_l1 else point.at + direction
        for halvings in range(25):
            at = point.at + direction / 2**halvings
            if has_l1:
                at[at * orthant < 0] = 0
            trial = evaluate(at)
            if total(trial) < value + 1e-4 * min(float(slope @ (at - point.at)), 0):
                break
        else:
            return point, point.at  # rounding error hides any further gain
        moved, new_gradient = at - point.at, trial.gradient + l2 * at
        change = new_gradient - gradient
        if has_l1:
            change[moved == 0] = 0  # curvature among the weights that are free to move
        if (curvature := float(moved @ change)) > 0:
            pairs.append((moved, change, curvature))
        point, value, gradient = trial, total(trial), new_gradient
    return point, None


def _steepest(at: Floats, gradient: Floats, l1: Floats) -> Floats:
    """The smallest subgradient."""
    at_zero = np.sign(gradient) * np.maximum(np.abs(gradient) - l1, 0)
    return np.where(at == 0, at_zero, gradient + l1 * np.sign(at))


def _inverse_hessian_times(
    vector: Floats, pairs: deque[tuple[Floats, Floats, float]], precondition: Callable[[Floats], Floats]
) -> Floats:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    shares = []
    for moved, change, curvature in reversed(pairs):
        shares.append(float(moved @ vector) / curvature)
        vector = vector - shares[-1] * change
    vector = precondition(vector)
    if pairs:
        _, change, curvature = pairs[-1]
        vector *= curvature / float(change @ precondition(change))
    for (moved, change, curvature), share in zip(pairs, reversed(shares), strict=True):
        vector += (share - float(change @ vector) / curvature) * moved
    return vector
