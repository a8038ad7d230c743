"""The losses as functions of a model's scores, each with its derivative h(x) − y."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin_models.protocols import Floats


def score_columns(classes: int) -> int:
    return classes if classes > 2 else 1


def loss_and_errors(scores: Floats, y: NDArray[Any], classes: int) -> tuple[float, Floats]:
    """The summed loss, and h(x) − y in the shape of `scores`, which is (rows, score_columns)."""
    if not classes:
        errors = scores - y[:, None]
        return float(np.vdot(errors, errors)) / 2, errors
    if classes == 2:
        score = scores[:, 0]
        small = np.exp(-np.abs(score))
        loss = np.maximum(score, 0).sum() - score @ y + np.log1p(small).sum()
        return float(loss), (0.5 + np.copysign(1 / (1 + small) - 0.5, score) - y)[:, None]
    by_class, rows = np.array(scores.T, order="C"), np.arange(len(y))  # sums over classes then run along rows
    by_class -= by_class.max(axis=0)
    own = by_class[y, rows].sum()
    np.exp(by_class, out=by_class)
    totals = by_class.sum(axis=0)
    by_class /= totals
    by_class[y, rows] -= 1
    return float(np.log(totals).sum() - own), by_class.T
