"""`boosting`: scikit-learn's gradient boosting on histograms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.wire.base import Params
from dialin.wire.space import Float, Int, Parameter
from dialin_models.classic.trees import Tree, Trees, restore
from dialin_models.protocols import Floats, OnEpoch, Shape, Training

__all__ = ["CAPACITY", "SPARSE", "fit", "fixed", "restore", "space", "starts"]

SPARSE = False
CAPACITY = {"trees": 1, "leaves": 1, "min_leaf": -1, "l2": -1}
_EDGE_SAMPLE = 200_000  # rows


def space(shape: Shape) -> dict[str, Parameter]:
    large = shape.rows >= 50_000
    return {
        "trees": Int(15, 300 if shape.rows < 3000 else 1000 if large else 600, log=True),
        "learning_rate": Float(0.02, 0.5, log=True),
        "leaves": Int(2, int(np.clip(shape.rows // 25, 8, 256 if large else 96)), log=True),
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
    longer = first | {"trees": 150, "learning_rate": 0.06, "leaves": leaves * 3 // 2, "feature_share": 0.4}
    # Much data can feed a long run of large trees, and little data only small ones.
    large = longer | {"trees": 450, "learning_rate": 0.05, "leaves": 2 * leaves}
    small = longer | {
        "learning_rate": 0.04,
        "leaves": max(3, leaves * 2 // 3),
        "min_leaf": 4,
        "feature_share": 0.25,
    }
    return [first, longer, large if shape.rows >= 5000 else small]


def _binned(data: Training, bins: int) -> tuple[NDArray[np.uint8], Floats]:
    """Each cell's bin, and the bins' upper edges (features, bins).

    scikit-learn would look for the edges in every fit, which on large data takes longer than the trees do.
    """
    if data.kept.get("bins") != bins:
        codes, edges = np.empty(data.x.shape, np.uint8, order="F"), np.full((data.x.shape[1], bins), np.inf)
        for feature, cells in enumerate(data.x.T):
            ordered = np.sort(cells[:: 1 + len(cells) // _EDGE_SAMPLE]).astype(np.float64)
            lasts = np.flatnonzero(np.diff(ordered))  # of each value but the largest
            if len(lasts) >= bins:
                wanted = np.arange(1, bins) * len(ordered) / bins - 1
                lasts = np.unique(lasts[np.searchsorted(lasts, wanted).clip(max=len(lasts) - 1)])
            edges[feature, : len(lasts)] = (ordered[lasts] + ordered[lasts + 1]) / 2
            codes[:, feature] = np.searchsorted(edges[feature, : len(lasts)], cells)
        if len(codes) > _EDGE_SAMPLE:  # scikit-learn then samples rows, and would copy all to do so
            codes = np.ascontiguousarray(codes)
        data.kept.update(bins=bins, codes=codes, edges=edges)
    return data.kept["codes"], data.kept["edges"]


def fit(data: Training, params: Params, seed: int, on_epoch: OnEpoch | None) -> Trees:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    codes, edges = _binned(data, params["bins"])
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
    ).fit(codes, data.y)

    def tree(nodes: NDArray[Any], column: int) -> Tree:
        feature, last_bin = (
            nodes["feature_idx"],
            nodes["num_threshold"].clip(0, params["bins"] - 1).astype(int),
        )
        is_leaf, values = nodes["is_leaf"] > 0, nodes["value"][:, None]
        return Tree(feature, edges[feature, last_bin], nodes["left"], nodes["right"], is_leaf, values, column)

    trees = [tree(grown.nodes, column) for stage in model._predictors for column, grown in enumerate(stage)]
    return Trees.of(trees, model._baseline_prediction.ravel(), "log odds" if data.classes else "value")
