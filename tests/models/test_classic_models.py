"""Trees, SVMs, neighbours and naive Bayes must predict what scikit-learn's own objects do."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble, naive_bayes, neighbors, svm, tree

from dialin_models import registry
from dialin_models.classic import knn
from dialin_models.classic import svm as our_svm
from dialin_models.protocols import Shape
from dialin_models.trees.bins import binned
from tests.models.helpers import training

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(200, 5)), RNG.normal(size=(60, 5))
SIGNAL = X[:, 0] * X[:, 1] + X[:, 2] + RNG.normal(0, 0.3, 200)


def labels(classes):
    return (
        np.digitize(SIGNAL, np.quantile(SIGNAL, np.arange(1, classes) / classes))
        if classes
        else 50 + 9 * SIGNAL
    )


def predictions(name, classes, x=X, new=NEW, **params):
    family, shape = registry.family(name), Shape(200, 5, classes)
    fitted = family.fit(
        training(x, labels(classes), classes), family.fixed(shape) | family.starts(shape)[0] | params, 7, None
    )
    return family.restore(fitted.state()).predict(new)


def theirs(model, classes):
    model.fit(X, labels(classes))
    return model.predict_proba(NEW) if classes else model.predict(NEW)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_boosting(classes):
    kind = ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
    reference = kind(
        max_iter=12, learning_rate=0.2, max_leaf_nodes=6, min_samples_leaf=5, l2_regularization=1
    )
    ours = predictions(
        "boosting", classes, trees=12, learning_rate=0.2, leaves=6, min_leaf=5, l2=1.0, feature_share=1.0
    )
    assert ours == pytest.approx(theirs(reference, classes))


@pytest.mark.parametrize("classes", [0, 3])
def test_a_bagged_tree_splits_its_sample_as_scikit_learn_does(classes):
    drawn = np.bincount(np.random.default_rng(7).integers(200, size=200), minlength=200)
    kind = tree.DecisionTreeClassifier if classes else tree.DecisionTreeRegressor
    reference = kind(min_weight_fraction_leaf=19.5 / 200).fit(X, labels(classes), drawn)
    rows = X[drawn > 0]
    if classes:
        expected = (reference.predict_proba(rows) + 0.5 * np.bincount(labels(classes)) / 200) / 1.5
    else:
        expected = reference.predict(rows)
    ours = predictions("forest", classes, new=rows, trees=1, splits="best", feature_share=1.0, min_leaf=20)
    assert ours == pytest.approx(expected)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(("splits", "kind"), [("best", "RandomForest"), ("random", "ExtraTrees")])
def test_forest(classes, splits, kind):
    forest = getattr(ensemble, kind + ("Classifier" if classes else "Regressor"))
    reference = theirs(forest(150, max_features=0.6, random_state=0), classes)
    ours = predictions("forest", classes, trees=150, splits=splits, feature_share=0.6, min_leaf=1)
    assert np.corrcoef(ours.ravel(), reference.ravel())[0, 1] > 0.95
    assert ours.mean(axis=0) == pytest.approx(reference.mean(axis=0), rel=0.1)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("boosting", {"leaves": 10**9, "min_leaf": 1, "l2": 0, "learning_rate": 1, "trees": 60}),
        ("boosting", {"min_leaf": 10**6}),
        ("boosting", {"bins": 2, "feature_share": 1e-9}),
        ("forest", {"splits": "best", "min_leaf": 10**6}),
        ("forest", {"splits": "best", "min_leaf": 1, "feature_share": 1e-9}),
        ("forest", {"splits": "random", "min_leaf": 1, "feature_share": 1}),
    ],
)
@pytest.mark.parametrize("x", [X, X * [1, 0, 0, 1, 0], X * 0], ids=["varied", "partly constant", "constant"])
def test_trees_stay_finite_at_the_ends_of_their_ranges(name, params, classes, x):
    with np.errstate(over="ignore"):
        predicted = predictions(name, classes, x, **params)
    assert np.isfinite(predicted).all()
    assert not classes or predicted.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("zeros", [0, 0.5, 0.95])
@pytest.mark.parametrize("bins", [2, 63, 255])
def test_a_common_value_takes_one_bin_and_leaves_the_others_to_the_rest(zeros, bins):
    cells = np.random.default_rng(0).normal(size=20_000) ** 2
    cells[: int(zeros * len(cells))] = 0
    sizes = np.bincount(binned(training(cells[:, None], cells), bins).codes[0])
    assert len(sizes) == bins
    assert np.ptp(sizes[bool(zeros) :]) <= 1


@pytest.mark.parametrize("precomputed", [True, False])
def test_svm(monkeypatch, precomputed):
    monkeypatch.setattr(our_svm, "_MOST_PRECOMPUTED", 1000 * precomputed)
    gamma, y = 1 / X.var(axis=0).sum(), labels(0)
    scaled = svm.SVR(C=2, gamma=gamma, epsilon=0.2).fit(X, (y - y.mean()) / y.std()).predict(NEW)
    assert predictions("svm", 0, c=2, gamma=1, epsilon=0.2) == pytest.approx(
        scaled * y.std() + y.mean(), abs=0.05
    )
    two = predictions("svm", 2, c=2, gamma=1, sharpness=1)
    margins = svm.SVC(C=2, gamma=gamma).fit(X, labels(2)).decision_function(NEW)
    two -= 0.5 / len(X)  # the doubt of half a row that each class keeps
    assert np.log(two[:, 1] / two[:, 0]) == pytest.approx(margins, abs=1e-2)
    four = predictions("svm", 4, c=2, gamma=1, sharpness=1000)
    assert (four.argmax(axis=1) == svm.SVC(C=2, gamma=gamma).fit(X, labels(4)).predict(NEW)).mean() > 0.95


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_knn(monkeypatch, classes, weights):
    assert predictions("knn", 3, neighbours=1).min() > 0
    monkeypatch.setattr(knn, "_PRIOR_VOTES", 0)
    kind = neighbors.KNeighborsClassifier if classes else neighbors.KNeighborsRegressor
    assert predictions("knn", classes, neighbours=7, weights=weights) == pytest.approx(
        theirs(kind(7, weights=weights), classes)
    )


def test_bayes():
    ours = predictions("bayes", 3, smoothing=0.1, sharpness=1)
    assert ours == pytest.approx(theirs(naive_bayes.GaussianNB(var_smoothing=0.1), 3))
    ours = predictions("bayes", 3, sparse.csr_array(X), sparse.csr_array(NEW), smoothing=0.1, sharpness=1)
    assert ours == pytest.approx(theirs(naive_bayes.BernoulliNB(alpha=0.1), 3))
