"""The model families and column encoders by name. Each is imported when it is first used.

Planning and prediction import these modules too, so they import slow libraries inside `fit`.
"""

from importlib import import_module
from typing import cast

from dialin.wire.task import Problem
from dialin_models.protocols import Encoder, Family

FAMILIES = {
    "ridge": "linear.ridge",
    "lasso": "linear.lasso",
    "elasticnet": "linear.elasticnet",
    "logistic": "linear.logistic",
    "boosting": "trees.boosting",
    "forest": "trees.forest",
    "svm": "classic.svm",
    "knn": "classic.knn",
    "bayes": "classic.bayes",
    "mlp": "networks.mlp",
    "cnn": "networks.cnn",
}
LINEAR = ("ridge", "lasso", "elasticnet", "logistic")
TREES = ("boosting", "forest")
ONLY_FOR: dict[str, Problem] = {
    "ridge": "regression",
    "lasso": "regression",
    "elasticnet": "regression",
    "logistic": "classification",
    "bayes": "classification",
}
ENCODERS = {"text": "text.encoder", "image": "images.encoder"}


def family(name: str) -> Family:
    return cast(Family, import_module(f"dialin_models.{FAMILIES[name]}"))


def encoder(role: str) -> Encoder:
    return cast(Encoder, import_module(f"dialin_models.{ENCODERS[role]}"))
