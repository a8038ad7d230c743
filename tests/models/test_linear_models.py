import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.preprocessing import PolynomialFeatures

from dialin.errors import TrialFailed
from dialin_models.features.steps import Components, Polynomial, Selection
from dialin_models.linear import descent, logistic, ridge
from dialin_models.linear.model import Penalty
from tests.models.helpers import plan, training, write

SHAPES = {"tall": (200, 12), "wide": (40, 250), "sparse": (150, 300)}


def problem(shape, classes=0):
    rng, (rows, features) = np.random.default_rng(0), SHAPES[shape]
    x = rng.normal(0.5, 1, (rows, features)) * (
        rng.random((rows, features)) < (0.1 if shape == "sparse" else 1)
    )
    y = x[:, :6] @ rng.normal(size=6) + rng.normal(size=rows)
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else 100 + y
    return x, training(sparse.csr_array(x) if shape == "sparse" else x, y, classes)


def fit(data, strength, ratio=0.0, **more):
    return (logistic if data.classes else ridge).fit(
        data, {"lambda": strength, "l1_ratio": ratio, **more}, 0, None
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ratio", [0.0, 0.5, 1.0])
def test_ridge_lasso_and_elastic_net_match_scikit_learn_from_any_start(shape, ratio):
    x, data = problem(shape)
    for strength in (20, 3, 8):
        reference = linear_model.ElasticNet(strength / len(x), l1_ratio=ratio, tol=1e-10, max_iter=10**5)
        reference = (reference if ratio else linear_model.Ridge(strength)).fit(x, data.y)
        model = fit(data, strength, ratio)
        assert model.weights == pytest.approx(reference.coef_, abs=1e-2 if ratio else 1e-5)
        assert model.intercept == pytest.approx(reference.intercept_, abs=1e-2 if ratio else 1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("ratio", [0.0, 0.5, 1.0])
def test_logistic_matches_scikit_learn_from_any_start(shape, classes, ratio):
    x, data = problem(shape, classes)
    solver = "saga" if ratio else "newton-cg"
    reference = linear_model.LogisticRegression(
        C=1 / 2, l1_ratio=ratio, solver=solver, tol=1e-6, max_iter=10**4, random_state=0
    )
    reference.fit(x, data.y)
    for model in (fit(data, 2, ratio), [fit(data, 0.3, ratio), fit(data, 2.0001, ratio)][1]):
        assert pytest.approx(reference.coef_, abs=1e-2 if ratio else 1e-3) == model.weights.T
        assert model.predict(data.x) == pytest.approx(reference.predict_proba(x), abs=5e-3)


def test_the_shortcuts_for_large_data_still_match_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 20)) + rng.normal(size=(6000, 1))
    y = (x[:, :5].sum(axis=1) + rng.logistic(size=6000) > 2).astype(int)
    for data in (training(x, y, 2), training(x.astype(np.float32), y, 2)):
        for strength in (1, 300, 0.01, 3):
            reference = linear_model.LogisticRegression(
                C=1 / strength, solver="newton-cholesky", tol=1e-10
            ).fit(x, y)
            assert pytest.approx(reference.coef_, abs=1e-3) == fit(data, strength).weights.T


def test_ridge_without_a_penalty_copes_with_repeated_columns():
    x, data = problem("tall")
    model = fit(training(np.c_[x, x[:, 0], np.ones(len(x))], data.y), 0)
    expected = linear_model.LinearRegression().fit(x, data.y).predict(x)
    assert model.predict(np.c_[x, x[:, 0], np.ones(len(x))]) == pytest.approx(expected)


@pytest.mark.parametrize(("classes", "ratio"), [(0, 0.0), (2, 0.0), (3, 0.0), (2, 1.0)])
def test_gradient_descent_agrees_with_the_exact_solver(classes, ratio):
    _, data = problem("tall", classes)
    exact, descended = fit(data, 5, ratio), fit(data, 5, ratio, solver="gd", alpha=0.3, iterations=20_000)
    assert descended.weights == pytest.approx(exact.weights, abs=1e-3)
    assert descended.predict(data.x) == pytest.approx(exact.predict(data.x), abs=1e-3)


def test_one_step_of_gradient_descent_shrinks_the_weights_but_not_the_intercept():
    x, data = problem("tall")
    one, two = (fit(data, 50, solver="gd", alpha=0.1, iterations=count) for count in (1, 2))
    errors = one.predict(x) - data.y
    assert two.weights == pytest.approx(one.weights * (1 - 0.1 * 50 / 200) - 0.1 / 200 * errors @ x)
    assert two.intercept == pytest.approx(one.intercept - 0.1 * errors.mean())


@pytest.mark.parametrize(("classes", "alpha"), [(0, 1.0), (2, 30.0)])
def test_too_large_a_step_is_reported_as_divergence(classes, alpha):
    with pytest.raises(TrialFailed, match=r"diverged.*Lower alpha"):
        fit(problem("tall", classes)[1], 1, solver="gd", alpha=alpha, iterations=500)


def test_reproduces_the_published_microchip_figures(shared):
    table = np.loadtxt(shared / "data/tables/microchips.csv", delimiter=",")
    x = Polynomial.fit(table[:, :2], 2, 6, standardize=False).apply(table[:, :2])
    data = training(x, table[:, 2].astype(int), 2)
    published = [
        (0, 1, 0.693, [0.0085, 0.0188, 0.0001, 0.0503, 0.0115]),
        (1, 10, 3.16, [0.3460, 0.1614, 0.1948, 0.2269, 0.0922]),
    ]
    for theta, strength, cost, gradient in published:
        found = descent.cost_and_gradient(
            data, Penalty(0, strength), np.full((27, 1), theta * 1.0), np.full(1, theta)
        )
        assert found[0] == pytest.approx(cost, abs=5e-3)
        assert [*found[2], *found[1][:4, 0]] == pytest.approx(gradient, abs=5e-5)
    for model in (fit(data, 1), fit(data, 1, solver="gd", alpha=1.0, iterations=5000)):
        assert (model.predict(x).argmax(axis=1) == data.y).mean() == pytest.approx(0.831, abs=5e-4)


def test_polynomial_terms_selection_and_components_match_scikit_learn():
    x, data = problem("tall")
    terms, reference = Polynomial.fit(x, 3, 4, standardize=False), PolynomialFeatures(4, include_bias=False)
    assert terms.apply(x) == pytest.approx(np.c_[reference.fit_transform(x[:, :3]), x[:, 3:]])
    assert terms.names(["x0", "x1", "x2"]) == [
        name.replace(" ", "·") for name in reference.get_feature_names_out()
    ]
    for score, labelled in ((f_regression, data), (f_classif, problem("tall", 3)[1])):
        kept = Selection.fit(x, labelled.y, labelled.classes, 5, 0, False).kept
        assert kept.tolist() == SelectKBest(score, k=5).fit(x, labelled.y).get_support(indices=True).tolist()
    for matrix in (x, problem("wide")[0]):
        assert abs(Components.fit(matrix, 0.8).apply(matrix)) == pytest.approx(
            abs(PCA(0.8).fit_transform(matrix))
        )


def test_degree_and_lambda_move_a_task_between_underfitting_and_overfitting(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 30)
    run = plan(write(tmp_path / "curve", {"x": x, "y": x**2 + rng.normal(0, 0.4, 30)}), "y", models=["ridge"])
    line, fitting, wild, cured = (
        run.evaluate(run.start() | {"degree": degree, "ridge.lambda": strength})
        for degree, strength in ((1, 1e-9), (2, 1e-9), (10, 1e-9), (10, 1.0))
    )
    assert wild.metrics["train"] < fitting.metrics["train"] < line.metrics["train"]
    assert max(fitting.value, cured.value) < min(line.value, wild.value)
