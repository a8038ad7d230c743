"""The numerical parts, against outside references."""

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.gaussian_process.kernels import Matern

from dialin_server.search import normal
from dialin_server.search.cube import Cube
from dialin_server.search.features import Features
from dialin_server.search.gaussian_process import JITTER, GaussianProcess, Targets
from dialin_server.search.hypervolume import MARGIN, Undominated, log_expected_gain
from dialin_server.search.pareto import pareto_mask
from tests.search.driving import Run, choice, unit


@pytest.fixture
def fitted():
    cube = Cube(
        Run({"x": unit(), "idle": unit(), "k": choice(*"abc"), "z": unit(when={"k": ["a"]})}).spec.space
    )
    points = cube.masked(cube.snap(np.random.default_rng(0).random((70, 4))))
    y = np.sin(6 * points[:, 0]) + np.nan_to_num(points[:, 3])
    features = Features(cube, points)
    rows, targets = features(points), Targets(y[:60], np.linspace(0, 0.1, 60), 0.01)
    return GaussianProcess(features, rows[:60], targets, None, 12), rows, targets


def covariance(model, rows, targets, settings):
    """The kernel between all rows, with scikit-learn's Matérn, and the noise of the first 60."""
    model._adopt(settings)
    place, effects = model._scaled(rows)
    amplitude, _, noise, roughness = np.exp(settings[4:])
    full = amplitude * Matern(nu=2.5)(place) + effects @ effects.T
    return full, full[:60, :60] + np.diag(noise + roughness * targets.roughness + targets.variance + JITTER)


def test_predictions_equal_the_textbook_formula(fitted):
    model, rows, targets = fitted
    mean, deviation = model.predict(rows[60:])
    full, noisy = covariance(model, rows, targets, model.settings)
    weights = np.linalg.solve(noisy, full[:60, 60:]).T
    assert mean == pytest.approx(weights @ targets.values, abs=1e-6)
    assert deviation**2 == pytest.approx(np.diag(full[60:, 60:] - weights @ full[:60, 60:]), abs=1e-6)


def test_the_gradient_equals_finite_differences_of_the_posterior(fitted):
    model, rows, targets = fitted

    def posterior(settings):
        likelihood = stats.multivariate_normal(cov=covariance(model, rows, targets, settings)[1])
        return (
            likelihood.logpdf(targets.values)
            + stats.norm(model._centre, model._spread).logpdf(settings).sum()
        )

    at = model.settings + 0.3
    expected = [(posterior(at + step) - posterior(at - step)) / 2e-4 for step in 1e-4 * np.eye(len(at))]
    assert model._gradient(rows[:60], at) == pytest.approx(expected, abs=1e-3)


def test_fitting_finds_the_parameter_that_does_nothing(fitted):
    assert fitted[0].settings[1] > fitted[0].settings[0] + 1


def test_believing_a_prediction_removes_its_doubt_and_moves_no_mean(fitted):
    model, rows, _ = fitted
    before = model.predict(rows[60:])
    model.believe(rows[60:63], -np.inf)
    after = model.predict(rows[60:])
    assert after[0] == pytest.approx(before[0], abs=1e-6)
    assert after[1][:3].max() < 0.005 < before[1][:3].min()


def test_the_normal_tables_match_scipy_far_into_the_tail():
    z = np.linspace(-25, 12, 101)
    assert normal.log_cdf(z) == pytest.approx(stats.norm.logcdf(z), abs=1e-3)
    assert normal.quantile(np.array([0.01, 0.5, 0.9])) == pytest.approx(
        stats.norm.ppf([0.01, 0.5, 0.9]), abs=1e-2
    )
    gaps = np.array([-8.0, -1.0, 0.3, 40.0])
    expected = [integrate.quad(stats.norm(0, 2).cdf, -30, gap, epsabs=0)[0] for gap in gaps]
    assert normal.log_expected_improvement(gaps, np.full(4, 2.0)) == pytest.approx(np.log(expected), abs=1e-3)


def test_the_expected_gain_of_a_sure_result_is_the_area_that_it_adds():
    front = np.array([[0.0, 1.0], [1.0, 0.0]] * 2)
    beyond = (Undominated(front, front, np.random.default_rng(seed)).probes() for seed in range(30))
    sure = [(np.array([0.8, 1 + MARGIN]), np.full(2, 1e-3))] * 2
    gains = np.mean([np.exp(log_expected_gain(*probes, sure)) for probes in beyond], axis=0)
    assert gains == pytest.approx([0.2 * 0.2, 0], abs=0.012)  # five steps along each ray


@pytest.mark.parametrize("objectives", [1, 2, 3, 5])
@pytest.mark.parametrize("rows", [0, 1, 900])
def test_the_pareto_mask_equals_the_definition_with_ties(objectives, rows):
    losses = np.random.default_rng(rows).integers(12, size=(rows, objectives)).astype(float)
    dominated = ((losses[:, None] >= losses).all(axis=2) & (losses[:, None] > losses).any(axis=2)).any(axis=1)
    assert (pareto_mask(losses) == ~dominated).all()
