"""`boosting`: scikit-learn's gradient boosting on histograms."""

import numpy as np

from dialin.wire.base import Params
from dialin.wire.space import Float, Int, Parameter
from dialin_models.classic.trees import Tree, Trees, restore
from dialin_models.protocols import OnEpoch, Shape, Training

__all__ = ["CAPACITY", "SPARSE", "fit", "fixed", "restore", "space", "starts"]

SPARSE = False
CAPACITY = {"trees": 1, "leaves": 1, "min_leaf": -1, "l2": -1}


def space(shape: Shape) -> dict[str, Parameter]:
    return {
        "trees": Int(10, 300 if shape.rows < 1000 else 1000, log=True),
        "learning_rate": Float(0.02, 0.5, log=True),
        "leaves": Int(2, int(np.clip(shape.rows // 25, 8, 256)), log=True),
        "min_leaf": Int(1, int(np.clip(shape.rows // 10, 2, 200)), log=True),
        "l2": Float(1e-3, 100, log=True),
        "feature_share": Float(0.1, 1.0),
    }


def fixed(shape: Shape) -> Params:
    return {"bins": 255}


def starts(shape: Shape) -> list[Params]:
    leaves = int(np.clip(shape.rows**0.5 / 4, 4, 64))
    first = {
        "trees": 40,
        "learning_rate": 0.15,
        "leaves": leaves,
        "min_leaf": 10,
        "l2": 1.0,
        "feature_share": 0.5,
    }
    return [first, first | {"trees": 150, "learning_rate": 0.07, "leaves": leaves * 3 // 2}]


def fit(data: Training, params: Params, seed: int, on_epoch: OnEpoch | None) -> Trees:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    model = (HistGradientBoostingClassifier if data.classes else HistGradientBoostingRegressor)(
        max_iter=params["trees"],
        learning_rate=params["learning_rate"],
        max_leaf_nodes=params["leaves"],
        min_samples_leaf=params["min_leaf"],
        l2_regularization=params["l2"],
        max_features=float(params["feature_share"]),
        max_bins=params["bins"],
        early_stopping=False,
        random_state=seed,
    ).fit(data.x, data.y)
    trees = [
        Tree(
            n["feature_idx"],
            n["num_threshold"],
            n["left"],
            n["right"],
            n["is_leaf"] > 0,
            n["value"][:, None],
            column,
        )
        for stage in model._predictors
        for column, n in enumerate(predictor.nodes for predictor in stage)
    ]
    return Trees.of(trees, model._baseline_prediction.ravel(), "log odds" if data.classes else "value")
