"""SearchCV in the place of RandomizedSearchCV."""

import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, RandomizedSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import dialin
from dialin.sklearn import SearchCV
from tests.support.processes import TOKEN

X, Y = load_iris(return_X_y=True)


@pytest.fixture(autouse=True)
def shared_server(sqlite_server, monkeypatch):
    monkeypatch.setenv("DIALIN_URL", sqlite_server.url)
    monkeypatch.setenv("DIALIN_TOKEN", TOKEN)


def test_it_has_the_results_of_randomized_search_with_groups_and_several_scores(client):
    pipeline = Pipeline([("prepare", StandardScaler()), ("svm", SVC())])
    space = {"prepare": [StandardScaler(), PCA(2), "passthrough"], "svm__C": stats.loguniform(1e-3, 1e3)}
    space |= {
        "svm__gamma": stats.expon(scale=0.1),
        "svm__degree": stats.randint(1, 4),
        "svm__tol": np.array([1e-3, 1e-2]),
    }
    options = {
        "cv": GroupKFold(3),
        "scoring": ["accuracy", "f1_macro"],
        "refit": "f1_macro",
        "random_state": 0,
    }
    groups = np.arange(150) % 10
    ours, theirs = (
        kind(pipeline, space, **options).fit(X, Y, groups=groups) for kind in (SearchCV, RandomizedSearchCV)
    )
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    expected = cross_val_score(
        pipeline.set_params(**ours.best_params_), X, Y, groups=groups, cv=GroupKFold(3), scoring="f1_macro"
    )
    assert ours.best_score_ == expected.mean() == client.get_study(ours.study_name_).best.value
    assert ours.best_score_ > 0.94
    assert (pickle.loads(pickle.dumps(ours)).predict(X) == ours.best_estimator_.predict(X)).all()


def test_a_list_of_dicts_runs_in_parallel_on_the_same_shuffled_folds():
    space = [{"kernel": ["linear"], "cache_size": dialin.Int(100, 200)}, {"kernel": ["poly"], "degree": [2]}]
    results = (
        SearchCV(
            SVC(), param_distributions=space, n_iter=6, cv=KFold(2, shuffle=True), n_jobs=3, random_state=0
        )
        .fit(X, Y)
        .cv_results_
    )
    assert {tuple(params) for params in results["params"]} == {("kernel", "cache_size"), ("kernel", "degree")}
    assert len(set(results["split0_test_score"][results["param_kernel"] == "linear"])) == 1


def test_candidates_that_fail_get_nan_and_the_search_goes_on():
    with pytest.warns(FitFailedWarning):
        search = SearchCV(SVC(), {"C": [-1, 0.5, 1]}, cv=2).fit(X, Y)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [
        params["C"] < 0 for params in search.cv_results_["params"]
    ]
    assert len(search.cv_results_["params"]) == 3
    with pytest.raises(ValueError, match="fits failed"):
        SearchCV(SVC(), {"C": [-1]}).fit(X, Y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "space"), [(Ridge(), {"alpha": [0.1, 1.0]}), (LogisticRegression(), {"C": [0.1, 1.0]})]
)
def test_it_passes_every_estimator_check_that_randomized_search_passes(estimator, space):
    def failed(kind):
        search = kind(estimator, space, n_iter=2, cv=2, error_score="raise", random_state=0)
        return {
            found["check_name"]
            for found in check_estimator(search, on_fail=None)
            if found["status"] == "failed"
        }

    assert failed(SearchCV) <= failed(RandomizedSearchCV)
