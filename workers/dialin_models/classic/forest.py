"""`forest`: scikit-learn's random forest, or its extremely randomized trees."""

import numpy as np

from dialin.wire.base import Params
from dialin.wire.space import Choice, Float, Int, Parameter
from dialin_models.classic.trees import Tree, Trees, restore
from dialin_models.protocols import Floats, OnEpoch, Shape, Training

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
    """Grows the trees one by one. scikit-learn's forest classes spend longer on each than a small tree takes."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    if "single" not in data.kept:
        data.kept["single"] = np.asfortranarray(data.x, np.float32)
    rows, rng, count = len(data.y), np.random.RandomState(seed), params["trees"]
    model = (DecisionTreeClassifier if data.classes else DecisionTreeRegressor)(
        splitter=params["splits"],
        max_features=float(params["feature_share"]),
        min_samples_leaf=params["min_leaf"],
        random_state=rng,
    )
    # Half a tree's vote goes to the classes' overall shares, so that no probability is zero.
    offset = np.bincount(data.y) / rows * 0.5 / (count + 0.5) if data.classes else np.zeros(1)
    trees = []
    for number in range(count):
        drawn = (
            np.bincount(rng.randint(rows, size=rows), minlength=rows) if params["splits"] == "best" else None
        )
        with config_context(skip_parameter_validation=number > 0):
            grown = model.fit(data.kept["single"], data.y, drawn, check_input=False).tree_
        left, values = grown.children_left, grown.value[:, 0] * (1 - offset.sum()) / count
        trees.append(
            Tree(grown.feature, _rounded_down(grown.threshold), left, grown.children_right, left < 0, values)
        )
    return Trees.of(trees, offset, "probability" if data.classes else "value")


def _rounded_down(thresholds: Floats) -> Floats:
    """As float32, such that every float32 falls on the same side."""
    near = thresholds.astype(np.float32)
    return np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near)
