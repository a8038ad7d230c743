"""`forest`: a random forest (Breiman 2001), or extremely randomized trees (Geurts et al. 2006)."""

import numpy as np

from dialin.wire.base import Params
from dialin.wire.space import Choice, Float, Int, Parameter
from dialin_models.protocols import OnEpoch, Shape, Training
from dialin_models.trees.bins import MOST_BINS, binned
from dialin_models.trees.impurity import Grower
from dialin_models.trees.model import Trees, restore

__all__ = ["CAPACITY", "SPARSE", "fit", "fixed", "restore", "space", "starts"]

SPARSE = False
CAPACITY = {"min_leaf": -1}


def space(shape: Shape) -> dict[str, Parameter]:
    return {
        "trees": Int(30, 300 if shape.rows < 5000 else 100, log=True),
        "splits": Choice(values=["best", "random"]),
        "feature_share": Float(min(0.1, shape.features**-0.5), 1.0 if shape.features < 200 else 0.3),
        "min_leaf": Int(1, int(np.clip(shape.rows // 20, 2, 30)), log=True),
    }


def fixed(shape: Shape) -> Params:
    return {}


def starts(shape: Shape) -> list[Params]:
    share = 0.5 if shape.features < 200 else shape.features**-0.5
    first = {"trees": 40, "splits": "random", "feature_share": share, "min_leaf": 2 if shape.classes else 1}
    bagged = {
        "trees": 100,
        "splits": "best",
        "feature_share": share * 0.7,
        "min_leaf": 3 if shape.classes else 1,
    }
    return [first, bagged, first | {"trees": 200}] if shape.rows < 5000 else [first]


def fit(data: Training, params: Params, seed: int, on_epoch: OnEpoch | None) -> Trees:
    rows, count, rng = len(data.y), params["trees"], np.random.default_rng(seed)
    if data.classes:
        # Half a tree's vote goes to the classes' overall shares, so that no probability is zero.
        vote = 1 / (count + 0.5)
        columns, targets, offset = data.y, np.full(rows, vote), np.bincount(data.y) / rows * vote / 2
    else:
        columns, targets, offset = (
            np.zeros(rows),
            (data.y - data.y.mean()) / count,
            data.y.mean(keepdims=True),
        )
    limits = len(offset), params["min_leaf"], params["feature_share"]
    grower = Grower(binned(data, MOST_BINS), columns, targets, *limits)
    trees = [grower.grow(params["splits"] == "best", rng) for _ in range(count)]
    return Trees.of(trees, offset, "probability" if data.classes else "value")
