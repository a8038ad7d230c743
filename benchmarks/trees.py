"""Time one fit of Dialin's trees beside scikit-learn's, LightGBM's and XGBoost's, on one thread.

Every tool gets the same rows, the same number of trees and leaves and the same share of features at each split,
and its time includes binning. The error is on fresh rows: RMSE, or log loss.

    python benchmarks/trees.py [CASE ...]
"""

import argparse
import time
import warnings

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, metrics
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier, XGBRegressor

from dialin_models import registry
from dialin_models.protocols import Training

CASES = {  # rows, features, classes, and a number of leaves or a forest's splits
    "boosting-small": (500, 10, 2, 8),
    "boosting-medium": (10_000, 12, 0, 40),
    "boosting-classes": (5_000, 30, 5, 20),
    "boosting-wide": (2_000, 300, 2, 16),
    "boosting-large": (300_000, 20, 2, 100),
    "random-forest-small": (500, 10, 2, "best"),
    "random-forest": (10_000, 12, 0, "best"),
    "extra-trees-small": (500, 10, 2, "random"),
    "extra-trees": (10_000, 12, 0, "random"),
}
TREES, RATE, MIN_LEAF, SHARE = 100, 0.1, 10, 0.5


def table(rows, features, classes):
    """Friedman's first function, with a third of the features rounded to a few values."""
    rng = np.random.default_rng(0)
    x = rng.random((rows, features))
    x[:, ::3] = x[:, ::3].round(1)
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]
    y += rng.normal(size=rows)
    return x, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


def peers(classes, size):
    kind = "Classifier" if classes else "Regressor"
    if isinstance(size, str):
        forest = getattr(ensemble, ("RandomForest" if size == "best" else "ExtraTrees") + kind)
        return {"scikit-learn": forest(TREES, max_features=SHARE, min_samples_leaf=2, random_state=0)}
    shared = {"n_estimators": TREES, "learning_rate": RATE, "reg_lambda": 1, "n_jobs": 1}
    return {
        "scikit-learn": getattr(ensemble, f"HistGradientBoosting{kind}")(
            max_iter=TREES,
            learning_rate=RATE,
            max_leaf_nodes=size,
            min_samples_leaf=MIN_LEAF,
            l2_regularization=1,
            max_features=SHARE,
            early_stopping=False,
            random_state=0,
        ),
        "LightGBM": (LGBMClassifier if classes else LGBMRegressor)(
            num_leaves=size, min_child_samples=MIN_LEAF, feature_fraction_bynode=SHARE, verbose=-1, **shared
        ),
        "XGBoost": (XGBClassifier if classes else XGBRegressor)(
            max_leaves=size, max_depth=0, grow_policy="lossguide", colsample_bynode=SHARE, **shared
        ),
    }


def ours(x, y, classes, size):
    params = {"trees": TREES, "feature_share": SHARE, "splits": size, "min_leaf": 2}
    if not isinstance(size, str):
        params |= {"leaves": size, "learning_rate": RATE, "min_leaf": MIN_LEAF, "l2": 1, "bins": 255}
    family = registry.family("forest" if isinstance(size, str) else "boosting")
    return family.fit(Training(x, y, classes, np.empty(0, np.intp)), params, 0, None).predict


def measure(name):
    rows, features, classes, size = CASES[name]
    x, y = table(rows + 10_000, features, classes)
    x, new, y, truth = x[:rows], x[rows:], y[:rows], y[rows:]
    method = "predict_proba" if classes else "predict"
    fits = {
        tool: lambda m=model: getattr(m.fit(x, y), method) for tool, model in peers(classes, size).items()
    }
    ours(x[:100], y[:100], classes, size)  # loads the compiled code
    cells = {}
    for tool, fit in (fits | {"Dialin": lambda: ours(x, y, classes, size)}).items():
        times = []
        while len(times) < 5 and sum(times) < 2:
            started = time.perf_counter()
            predict = fit()
            times.append(time.perf_counter() - started)
        error = (metrics.log_loss if classes else metrics.root_mean_squared_error)(truth, predict(new))
        cells[tool] = f"{1000 * min(times):,.0f} ms, {error:.3f}"
    found = (cells.get(tool, "") for tool in ("scikit-learn", "LightGBM", "XGBoost", "Dialin"))
    print(f"| {name} | {rows:,} × {features} | {' | '.join(found)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}")
    warnings.simplefilter("ignore")
    print("| Case | Data | scikit-learn | LightGBM | XGBoost | Dialin |\n|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for case in parser.parse_args().cases or CASES:
            measure(case)
