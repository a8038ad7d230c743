"""The solver for the log loss, and for the lasso on many features.

A fold keeps its solutions with their gradients, and the Hessian's factorization. A new λ starts from the
nearest solution and then needs only a few passes over the rows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dialin.wire.base import Params
from dialin_models.linear import descent
from dialin_models.linear.design import Design
from dialin_models.linear.losses import loss_and_errors, score_columns
from dialin_models.linear.model import Linear, Penalty, nearest, remember
from dialin_models.linear.quasi_newton import Point, minimize
from dialin_models.matrices import centred_gram
from dialin_models.protocols import Floats, OnEpoch, Training

_ITERATIONS = 500


def fit(data: Training, params: Params, seed: int, on_epoch: OnEpoch | None) -> Linear:
    penalty = Penalty.of(params)
    if descent.is_chosen(params):
        return descent.fit(data, penalty, params)
    design = Design.of(data)
    if not (design.wide and penalty.l1 == 0):
        return Problem.of(data).solve(penalty)
    # Under an L2 penalty θ lies in the span of the rows, which has fewer dimensions than there are features.
    _, basis = design.spectrum
    if "spanned" not in data.kept:
        data.kept["spanned"] = replace(data, x=design.times(basis), kept={})
    small = Problem.of(data.kept["spanned"]).solve(penalty)
    weights = basis @ small.weights
    return Linear(weights, small.intercept - design.mean @ weights)


class Problem:
    """A position is θ flattened from (1 + features, score columns), the intercepts first, on centred features."""

    def __init__(self, data: Training) -> None:
        self.design, self.classes = Design.of(data), data.classes
        self.data, self.y = data, data.y.astype(np.float64) if data.classes == 2 else data.y
        self.columns = score_columns(data.classes)
        self.solutions: dict[Penalty, Point] = {}
        # Of the summed loss. Small problems are solved to many digits, since that costs next to nothing.
        small = self.design.rows * self.design.features < 100_000
        self.tolerance = (
            len(data.y) * (1e-11 if small else 1e-7) * (1 if data.classes else float(data.y.var()))
        )
        self.curvature: tuple[Floats, Floats, Floats, float] | None = None
        self.errors: Floats = np.empty(0)
        """h(x) − y at the position last evaluated."""

    @classmethod
    def of(cls, data: Training) -> "Problem":
        if "iterative" not in data.kept:
            data.kept["iterative"] = cls(data)
        problem: Problem = data.kept["iterative"]
        return problem

    def evaluate(self, at: Floats) -> Point:
        theta = at.reshape(-1, self.columns)
        loss, self.errors = loss_and_errors(self.design.times(theta[1:]) + theta[0], self.y, self.classes)
        gradient = np.vstack([self.errors.sum(axis=0), self.design.transposed_times(self.errors)])
        return Point(at, loss, gradient.ravel())

    def solve(self, penalty: Penalty) -> Linear:
        point = nearest(self.solutions, penalty) or self._without_features()
        point, minimum = self._solve_sparse(penalty, point) if penalty.l1 else self._descend(penalty, point)
        remember(self.solutions, penalty, point)
        theta = minimum.reshape(-1, self.columns) if self.classes else minimum
        return Linear(theta[1:], np.asarray(theta[0] - self.design.mean @ theta[1:]))

    def _without_features(self) -> Point:
        theta = np.zeros((1 + self.design.features, self.columns))
        if self.classes:
            odds = np.log(np.bincount(self.data.y))
            theta[0] = odds[1] - odds[0] if self.classes == 2 else odds - odds.mean()
        else:
            theta[0] = self.y.mean()
        return self.evaluate(theta.ravel())

    def _descend(self, penalty: Penalty, point: Point) -> tuple[Point, Floats]:
        penalized = np.arange(len(point.at)) >= self.columns
        l1, l2, design = penalty.l1 * penalized, penalty.l2 * penalized, self.design
        # The Hessian is made after the first few steps, and afresh once slow progress has cost as much.
        cost = design.features * (1 + 10 * design.features / design.rows) / (8 + 2 * self.columns)
        factorized = design.tall and not penalty.l1 and cost < _ITERATIONS / 4
        spent = 0
        while spent < _ITERATIONS:
            if factorized and spent:
                self._measure_curvature()
            known = factorized and self.curvature is not None
            patience = max(10, round(cost), spent) if known else 5 if factorized else _ITERATIONS
            precondition = self._by_hessian(penalty) if known else self._by_diagonal(penalty)
            point, minimum = minimize(self.evaluate, point, l1, l2, precondition, self.tolerance, patience)
            if minimum is not None:
                return point, minimum
            spent += patience
        return point, point.at

    def _solve_sparse(self, penalty: Penalty, point: Point) -> tuple[Point, Floats]:
        """Solves on the features that are in use or most wanted, until no other is wanted."""
        design = self.design
        if design.features <= 200:
            return self._descend(penalty, point)
        for attempt in range(30):
            theta = point.at.reshape(-1, self.columns)
            used = theta[1:].any(axis=1)
            pull = np.abs(point.gradient.reshape(theta.shape)[1:]).max(axis=1) * ~used
            if attempt and pull.max() <= penalty.l1 * 1.01:
                break
            wanted = np.argsort(-pull)[: min(max(100, used.sum()), 20 + (pull > penalty.l1).sum())]
            kept = np.union1d(np.flatnonzero(used), wanted)
            part = Problem(replace(self.data, x=design.x[:, kept], kept={}))
            part.tolerance, places = self.tolerance, np.r_[0, kept + 1]
            solved, _ = part._descend(penalty, part.evaluate(theta[places].ravel()))
            theta = np.zeros_like(theta)
            theta[places] = solved.at.reshape(-1, self.columns)
            point = self.evaluate(theta.ravel())
        return point, point.at

    def _measure_curvature(self) -> None:
        """Factorizes Σᵢ wᵢ xᵢxᵢᵀ about the weighted mean, where wᵢ is the mean of p(1 − p) over classes."""
        x, size = self.design.x, np.abs(self.errors)
        weights = np.maximum((size * (1 - size)).mean(axis=1), 1e-8)
        shift = self.design.transposed_times(weights) / weights.sum()
        values, vectors = np.linalg.eigh(
            centred_gram(x, (self.design.mean + shift).astype(x.dtype), weights.astype(x.dtype))
        )
        self.curvature = (
            np.maximum(values, 10 * np.finfo(x.dtype).eps * abs(values[-1]) + 1e-300),
            vectors,
            shift,
            float(weights.sum()),
        )

    def _by_hessian(self, penalty: Penalty) -> Callable[[Floats], Floats]:
        assert self.curvature is not None
        values, vectors, shift, total = self.curvature
        inverse = 1 / (values[:, None] + penalty.l2)

        def precondition(vector: Floats) -> Floats:
            gradient = vector.reshape(-1, self.columns)
            weights = vectors @ (inverse * (vectors.T @ (gradient[1:] - shift[:, None] * gradient[0])))
            return np.concatenate([gradient[0] / total - shift @ weights, weights.ravel()])

        return precondition

    def _by_diagonal(self, penalty: Penalty) -> Callable[[Floats], Floats]:
        variances, usual = self.design.spread**2, (0.15 if self.classes else 1) * self.design.rows  # p(1 − p)
        diagonal = np.r_[usual, usual * (variances + 0.1 * variances.mean() + 1e-12) + penalty.l2]
        inverse = np.repeat(1 / diagonal, self.columns)
        return lambda vector: inverse * vector
