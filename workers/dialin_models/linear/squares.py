"""Solvers for the squared loss."""

import warnings
from typing import Any

import numpy as np

from dialin.wire.base import Params
from dialin_models.linear import descent
from dialin_models.linear.design import Design
from dialin_models.linear.iterative import Problem
from dialin_models.linear.model import Linear, Penalty, nearest, remember
from dialin_models.matrices import is_sparse
from dialin_models.protocols import Floats, OnEpoch, Training


def fit(data: Training, params: Params, seed: int, on_epoch: OnEpoch | None) -> Linear:
    penalty = Penalty.of(params)
    if descent.is_chosen(params):
        return descent.fit(data, penalty, params)
    if penalty.l1 and is_sparse(data.x):
        return Problem.of(data).solve(penalty)
    if "squares" not in data.kept:
        data.kept["squares"] = _Squares(data)
    problem: _Squares = data.kept["squares"]
    weights = problem.solve(penalty)
    return Linear(weights, np.asarray(problem.mean_target - problem.design.mean @ weights))


class _Squares:
    def __init__(self, data: Training) -> None:
        self.design = Design.of(data)
        self.mean_target = float(data.y.mean())
        self.target = data.y - self.mean_target
        self.moments = self.design.transposed_times(self.target)
        self.solutions: dict[Penalty, Floats] = {}
        self.columns: Any = None

    def solve(self, penalty: Penalty) -> Floats:
        design = self.design
        if penalty.l1 >= np.abs(self.moments).max():
            return np.zeros(design.features)
        if penalty.l1 == 0 and (design.tall or design.wide):
            # The normal equation (XᵀX + λI)θ = Xᵀy, in the eigenvectors of XᵀX.
            values, vectors = design.spectrum
            return vectors @ (self.moments @ vectors / (values + penalty.l2))
        known = nearest(self.solutions, penalty)
        start = np.zeros(design.features) if known is None else known.copy()
        weights = (
            self._coordinate_descent(penalty, start)
            if penalty.l1
            else self._conjugate_gradients(penalty, start)
        )
        remember(self.solutions, penalty, weights)
        return weights

    def _conjugate_gradients(self, penalty: Penalty, start: Floats) -> Floats:
        from scipy.sparse.linalg import LinearOperator, cg

        design = self.design

        def normal(weights: Floats) -> Floats:
            return design.transposed_times(design.times(weights)) + penalty.l2 * weights

        operator = LinearOperator((design.features,) * 2, normal, dtype=np.float64)
        return np.asarray(cg(operator, self.moments, start, rtol=1e-6, maxiter=1000)[0])

    def _coordinate_descent(self, penalty: Penalty, start: Floats) -> Floats:
        from sklearn import config_context
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import enet_path

        design, strength = self.design, penalty.l1 + penalty.l2
        x, options = self._for_coordinates()
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            warnings.simplefilter("ignore", ConvergenceWarning)  # the validation score judges a rough fit
            _, path, _ = enet_path(
                x,
                self.target,
                alphas=[strength / design.rows],
                l1_ratio=penalty.l1 / strength,
                coef_init=start,
                check_input=False,
                tol=1e-7 if design.tall else 3e-5,
                **options,
            )
        return np.asarray(path[:, 0])

    def _for_coordinates(self) -> tuple[Any, dict[str, Any]]:
        design = self.design
        if design.tall:  # the solver then reads only the shape of x
            return np.broadcast_to(0.0, design.x.shape), {"precompute": design.gram, "Xy": self.moments}
        if self.columns is None:
            self.columns = np.asfortranarray(design.x - design.mean)
        return self.columns, {"precompute": False}
