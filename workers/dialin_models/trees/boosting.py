"""`boosting`: gradient boosting on histograms, for the squared error or the log loss."""

import numpy as np

from dialin.wire.base import Params
from dialin.wire.space import Float, Int, Parameter
from dialin_models.protocols import Floats, OnEpoch, Shape, Training
from dialin_models.trees.bins import MOST_BINS, binned
from dialin_models.trees.model import Trees, restore
from dialin_models.trees.newton import Grower

__all__ = ["CAPACITY", "SPARSE", "fit", "fixed", "restore", "space", "starts"]

SPARSE = False
CAPACITY = {"trees": 1, "leaves": 1, "min_leaf": -1, "l2": -1}
_MUCH_WORK = 4_000_000  # cells in a round, from which the longer guesses would hold a worker for many seconds


def space(shape: Shape) -> dict[str, Parameter]:
    large = shape.rows >= 50_000
    return {
        "trees": Int(15, 1000 if large else 600, log=True),
        "learning_rate": Float(0.02, 0.5, log=True),
        "leaves": Int(2, int(np.clip(shape.rows // 10, 8, 256 if large else 96)), log=True),
        "min_leaf": Int(1, int(np.clip(shape.rows // 10, 2, 200)), log=True),
        "l2": Float(1e-3, 100, log=True),
        "feature_share": Float(0.1, 1.0),
    }


def fixed(shape: Shape) -> Params:
    """With many number columns, the histograms would outgrow the processor's cache."""
    return {"bins": MOST_BINS if shape.numbers <= 100 else 63}


def starts(shape: Shape) -> list[Params]:
    """A quick run, a usual one, a long one for clean data, a timid one for noisy data, and one of large trees."""
    leaves, share = int(np.clip(shape.rows**0.5 / 4, 4, 64)), 0.2 if shape.rows < 5000 else 0.5
    names = ("trees", "learning_rate", "leaves", "min_leaf", "feature_share")
    guesses = [
        (40, 0.15, leaves, 10, 0.5),
        (150, 0.06, leaves * 3 // 2, 10, 0.4),
        (600, 0.05, leaves * 2, 3, share),
        (150, 0.04, max(3, leaves * 2 // 3), 4, 0.25),
        (150, 0.04, leaves * 3, 3, share + 0.1),
    ]
    work = shape.rows * shape.features * (shape.classes if shape.classes > 2 else 1)
    return [
        dict(zip(names, guess, strict=True), l2=1.0) for guess in guesses[: 2 if work > _MUCH_WORK else None]
    ]


def fit(data: Training, params: Params, seed: int, on_epoch: OnEpoch | None) -> Trees:
    """Each round adds one tree or, with three classes or more, one for each class."""
    limits = (params[name] for name in ("leaves", "min_leaf", "l2", "feature_share"))
    grower, rng = Grower(binned(data, params["bins"]), *limits), np.random.default_rng(seed)
    targets, offset = _targets(data)
    scores, curvatures = np.repeat(offset[:, None], len(data.y), axis=1), np.ones(targets.shape)
    rate, trees = float(params["learning_rate"]), []
    for _ in range(params["trees"]):
        predicted = scores
        if data.classes:
            predicted = _chances(scores)
            np.multiply(predicted, 1 - predicted, out=curvatures)
        for column, gradients in enumerate(predicted - targets):
            trees.append(grower.grow(gradients, curvatures[column], rate, scores[column], column, rng))
    return Trees.of(trees, offset, "log odds" if data.classes else "value")


def _targets(data: Training) -> tuple[Floats, Floats]:
    """What each column of scores aims at (columns, rows), and the best constant scores."""
    if not data.classes:
        return data.y[None], data.y.mean(keepdims=True)
    members = np.arange(data.classes)[:, None] == data.y
    logs = np.log(members.mean(axis=1))
    if data.classes == 2:
        return members[1:].astype(np.float64), logs[1:] - logs[0]
    return members.astype(np.float64), logs - logs.mean()


def _chances(scores: Floats) -> Floats:
    if len(scores) == 1:
        return np.asarray(1 / (1 + np.exp(-scores)))
    odds = np.exp(scores - scores.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))
