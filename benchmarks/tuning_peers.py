"""What a capable user would run instead of `dialin tune`. `time_to_model.py` starts these as programs.

    python benchmarks/tuning_peers.py optuna|flaml FOLDER DEADLINE SEED

FOLDER holds `data.csv` and `job.json`: the columns' roles, the folds, the test rows, the metric and the space.
Each result is appended to `FOLDER/NAME.jsonl` with the time at which it was known.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, ensemble, linear_model, metrics, preprocessing, svm
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

Params = dict[str, Any]


class Problem:
    def __init__(self, folder: Path) -> None:
        self.folder, self.job = folder, json.loads((folder / "job.json").read_text())
        self.x = pd.read_csv(folder / "data.csv")
        self.y = self.x.pop(self.job["target"]).to_numpy()
        self.classes = self.job["classes"]
        self.folds = [(np.array(train), np.array(held)) for train, held in self.job["folds"]]
        self.search, self.test = np.array(self.job["search"]), np.array(self.job["test"])
        self.x[self.named("text")] = self.x[self.named("text")].fillna("")

    def named(self, role: str) -> list[str]:
        return [name for name, found in self.job["roles"].items() if found == role]

    def error(self, rows: np.ndarray, predicted: np.ndarray) -> float:
        if self.classes:
            return float(metrics.log_loss(self.y[rows], y_proba=predicted, labels=range(self.classes)))
        return float(metrics.root_mean_squared_error(self.y[rows], predicted))

    def record(self, name: str, **result: Any) -> None:
        with (self.folder / f"{name}.jsonl").open("a") as file:
            file.write(json.dumps(result) + "\n")

    def score(self, params: Params, train: np.ndarray, held: np.ndarray) -> float:
        model = make_pipeline(*self._preprocessing(params), _estimator(params, self.classes, len(train)))
        model.fit(self.x.iloc[train], self.y[train])
        x = self.x.iloc[held]
        if params["model"] != "svm" or not self.classes:
            return self.error(held, model.predict_proba(x) if self.classes else model.predict(x))
        # Calibrating by a tuned temperature spares the five further fits of CalibratedClassifierCV.
        margins = params["svm.sharpness"] * model.decision_function(x)
        odds = np.exp(np.c_[np.zeros(len(held)), margins] if self.classes == 2 else margins)
        return self.error(held, odds / odds.sum(axis=1, keepdims=True))

    def _preprocessing(self, params: Params) -> list[Any]:
        trees = params["model"] in ("boosting", "forest")
        numbers: list[Any] = [SimpleImputer(add_indicator=True)]
        if params.get("scaling") == "rank":
            numbers.append(preprocessing.QuantileTransformer(n_quantiles=65, output_distribution="normal"))
        elif not trees:
            numbers.append(preprocessing.StandardScaler())
        if params.get("degree", 1) > 1:
            polynomial = preprocessing.PolynomialFeatures(params["degree"], include_bias=False)
            numbers += [polynomial, preprocessing.StandardScaler()]
        categories = (
            preprocessing.OrdinalEncoder(
                handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
            )
            if trees
            else preprocessing.OneHotEncoder(handle_unknown="ignore", min_frequency=2, max_categories=48)
        )
        parts = [(make_pipeline(*numbers), self.named("number")), (categories, self.named("category"))]
        if params.get("use_text"):
            words = TfidfVectorizer(ngram_range=(1, params["text.ngrams"]), max_features=200)
            parts += [(words, name) for name in self.named("text")]
        steps = [compose.make_column_transformer(*parts, sparse_threshold=0)]
        if params.get("features", "all") != "all":
            steps.append(SelectKBest(f_classif if self.classes else f_regression, k=params["features"]))
        return steps if params.get("pca", "off") == "off" else [*steps, PCA(params["pca"])]


def _estimator(params: Params, classes: int, rows: int) -> Any:
    model = params["model"]
    own = {name.split(".")[1]: value for name, value in params.items() if name.startswith(f"{model}.")}
    if model == "ridge":
        return linear_model.Ridge(own["lambda"])
    if model == "elasticnet":
        return linear_model.ElasticNet(own["lambda"] / rows, l1_ratio=own["l1_ratio"])
    if model == "logistic":
        ratio = own.get("l1_ratio", 0.0)
        return linear_model.LogisticRegression(
            C=1 / own["lambda"], l1_ratio=ratio, solver="saga" if ratio else "lbfgs"
        )
    if model == "boosting":
        return (
            ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
        )(
            max_iter=own["trees"],
            learning_rate=own["learning_rate"],
            max_leaf_nodes=own["leaves"],
            min_samples_leaf=own["min_leaf"],
            l2_regularization=own["l2"],
            max_features=own["feature_share"],
            random_state=0,
        )
    if model == "forest":
        kinds = {"best": "RandomForest", "random": "ExtraTrees"}
        kind = getattr(ensemble, kinds[own["splits"]] + ("Classifier" if classes else "Regressor"))
        return kind(
            own["trees"], max_features=own["feature_share"], min_samples_leaf=own["min_leaf"], random_state=0
        )
    if model == "knn":
        return (KNeighborsClassifier if classes else KNeighborsRegressor)(
            own["neighbours"], weights=own["weights"]
        )
    if model == "bayes":
        return GaussianNB(var_smoothing=own["smoothing"])
    if model == "svm":
        estimator = _scaled_gamma(svm.SVC if classes else svm.SVR, own)
    else:
        estimator = (MLPClassifier if classes else MLPRegressor)(
            hidden_layer_sizes=[own["units"]] * own["layers"],
            activation=own["activation"].replace("sigmoid", "logistic"),
            learning_rate_init=own["learning_rate"],
            batch_size=own["batch_size"],
            alpha=own["l2"] * own["batch_size"],
            early_stopping=rows > 1000,
            max_iter=60 if rows >= 500 else 150,
            random_state=0,
        )
    scaler = preprocessing.StandardScaler()
    return estimator if classes else compose.TransformedTargetRegressor(estimator, transformer=scaler)


def _scaled_gamma(kind: Any, own: Params) -> Any:
    """Dialin's `gamma` is a multiple of one over the total variance, so the features are divided by its root."""
    options = {"epsilon": own["epsilon"]} if "epsilon" in own else {}
    return make_pipeline(_UnitVariance(), kind(C=own["c"], gamma=own["gamma"], **options))


class _UnitVariance(preprocessing.FunctionTransformer):  # type: ignore[misc]
    def fit(self, x: np.ndarray, y: Any = None) -> "_UnitVariance":
        self.scale_ = float(np.sqrt(x.var(axis=0).sum()))
        return self

    def transform(self, x: np.ndarray) -> np.ndarray:
        return x / self.scale_


# Parameters that scikit-learn has no counterpart for are not suggested, so they cost the search nothing.
_UNUSED = ("mlp.dropout", "mlp.input_dropout", "bayes.sharpness", "text.representation", "text.vocabulary")
_UNUSED += ("text.tokens", "text.typos")


def suggest(trial: Any, space: dict[str, Params]) -> Params:
    params: Params = {}
    for name, spec in space.items():
        conditions = {
            parent: values for parent, values in spec.get("when", {}).items() if parent not in _UNUSED
        }
        if name in _UNUSED or any(params.get(parent) not in values for parent, values in conditions.items()):
            continue
        if "values" in spec:
            params[name] = trial.suggest_categorical(name, spec["values"])
        else:
            draw = trial.suggest_int if spec["type"] == "int" else trial.suggest_float
            params[name] = draw(name, spec["low"], spec["high"], log=spec.get("log", False))
    return params


def run_optuna(problem: Problem, deadline: float, seed: int, clock: Callable[[], float] = time.time) -> None:
    """One of the processes that share a study. The default sampler and pruner; a report after each fold."""
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    def objective(trial: Any) -> float:
        params, errors = suggest(trial, problem.job["space"]), []
        for step, (train, held) in enumerate(problem.folds):
            errors.append(problem.score(params, train, held))
            trial.report(np.mean(errors), step)
            if step + 1 < len(problem.folds) and trial.should_prune():
                raise optuna.TrialPruned
        problem.record("optuna", at=clock(), value=np.mean(errors), params=params)
        return float(np.mean(errors))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = JournalStorage(JournalFileBackend(str(problem.folder / "optuna.log")))
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(storage=storage, sampler=sampler, study_name="peer", load_if_exists=True)
    while clock() < deadline:
        study.optimize(objective, n_trials=1, catch=ValueError)


class _GivenFolds:
    def __init__(self, problem: Problem) -> None:
        self.folds = [tuple(np.searchsorted(problem.search, rows) for rows in fold) for fold in problem.folds]
        self.n_splits = len(self.folds)

    def get_n_splits(self, *_: Any, **__: Any) -> int:
        return self.n_splits

    def split(self, *_: Any, **__: Any) -> Any:
        return iter(self.folds)


def run_flaml(problem: Problem, deadline: float, seed: int) -> None:
    """FLAML's own learners and defaults, on two threads and the same folds."""
    from flaml import AutoML

    x = problem.x.astype(dict.fromkeys(problem.named("category") + problem.named("text"), "category"))
    automl, log, started = AutoML(), problem.folder / "flaml.log", time.time()
    automl.fit(
        x.iloc[problem.search].reset_index(drop=True),
        problem.y[problem.search],
        task="classification" if problem.classes else "regression",
        metric="log_loss" if problem.classes else "rmse",
        time_budget=deadline - started,
        eval_method="cv",
        split_type=_GivenFolds(problem),
        n_splits=len(problem.folds),
        auto_augment=False,
        sample=False,
        n_jobs=2,
        seed=seed,
        log_file_name=str(log),
        verbose=0,
    )
    steps = [step for step in map(json.loads, log.read_text().splitlines()) if "validation_loss" in step]
    best = min(steps, key=lambda step: step["validation_loss"])
    test = x.iloc[problem.test]
    test_error = problem.error(
        problem.test, automl.predict_proba(test) if problem.classes else automl.predict(test)
    )
    for step in steps:
        at, tested = min(started + step["wall_clock_time"], deadline), test_error if step is best else None
        problem.record(
            "flaml", at=at, value=step["validation_loss"], params={"model": step["learner"]}, test=tested
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, folder, deadline, seed = sys.argv[1:]
    {"optuna": run_optuna, "flaml": run_flaml}[peer](Problem(Path(folder)), float(deadline), int(seed))
