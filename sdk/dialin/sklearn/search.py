"""scikit-learn's search machinery, with the candidates asked from a Dialin study."""

import math
import time
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from dialin.client import shared_client
from dialin.errors import InvalidRequest, Superseded
from dialin.running.holding import HeldTrial
from dialin.running.loop import Feed
from dialin.sklearn.space import translate
from dialin.wire.base import Params

ALL_FAILED = "fits failed."  # in scikit-learn's error when no fit of a batch worked


class _FixedSplits:
    """Every candidate gets the same folds, also from a splitter that shuffles anew at each call."""

    def __init__(self, cv: Any) -> None:
        self._cv = cv
        self._splits: list[Any] | None = None

    def split(self, *arguments: Any, **options: Any) -> list[Any]:
        self._splits = self._splits or list(self._cv.split(*arguments, **options))
        return self._splits


class SearchCV(BaseSearchCV):  # type: ignore[misc]
    """`RandomizedSearchCV`, with each candidate chosen from the results so far and stored in a study.

    `space` (or `param_distributions`) maps names to lists, SciPy distributions or Dialin parameters.
    `strategy` is the study's. After `fit`, `study_name_` names the study.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSearchCV._parameter_constraints,
        "n_iter": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        space: Any = None,
        *,
        param_distributions: Any = None,
        n_iter: int = 10,
        strategy: str = "auto",
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.space = space
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.strategy = strategy
        self.random_state = random_state
        super().__init__(
            estimator=estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        if (self.space is None) == (self.param_distributions is None):
            raise InvalidRequest("SearchCV needs a space, or param_distributions, and not both.")
        seed = int(check_random_state(self.random_state).randint(2**30))
        translation = translate(self.param_distributions if self.space is None else self.space, seed)
        self.study_name_ = f"sklearn-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        spec = {
            "direction": "maximize",
            "strategy": self.strategy,
            "max_trials": int(self.n_iter),
            "seed": seed,
        }
        client = shared_client()
        study = client.create_study(self.study_name_, translation.space, **spec)
        feed, splits = Feed(client.holder, study.name), _FixedSplits(self._checked_cv_orig)
        # The folds of one candidate run side by side. More cores than folds take more candidates at a time.
        at_once = math.ceil(effective_n_jobs(self.n_jobs) / max(self.n_splits_, 1))
        failures: list[tuple[Params, str]] = []
        results: dict[str, Any] = {}
        while batch := feed.take_up_to(at_once):
            candidates = [translation.estimator_params(trial.params) for trial in batch]
            try:
                results = evaluate_candidates(candidates, cv=splits)
                self._tell(batch, results)
            except ValueError as error:
                if ALL_FAILED not in str(error) or self.error_score == "raise":
                    raise
                failures += [(candidate, str(error)) for candidate in candidates]
                for trial in batch:
                    trial.fail(error)
            finally:
                for trial in batch:
                    trial.release()
        if not results:
            raise ValueError(failures[-1][1] if failures else "The study was stopped before any fit.")
        self._add_failed(results, failures)

    def _tell(self, batch: list[HeldTrial], results: dict[str, Any]) -> None:
        means = {
            key.removeprefix("mean_test_"): v[-len(batch) :]
            for key, v in results.items()
            if key.startswith("mean_test_")
        }
        steering = self.refit if isinstance(self.refit, str) and self.refit in means else next(iter(means))
        for index, trial in enumerate(batch):
            with suppress(Superseded):
                trial.tell(
                    means[steering][index], {name: v[index] for name, v in means.items() if name != steering}
                )

    def _format_results(
        self,
        candidate_params: list[Params],
        n_splits: int,
        out: list[dict[str, Any]],
        more_results: Any = None,
    ) -> Any:
        self._so_far = candidate_params, out
        return super()._format_results(candidate_params, n_splits, out, more_results)

    def _add_failed(self, results: dict[str, Any], failures: list[tuple[Params, str]]) -> None:
        """scikit-learn drops a batch in which every fit failed. Its candidates come last, with `error_score`."""
        candidates, fits = self.__dict__.pop("_so_far")
        if not failures:
            return
        warnings.warn(f"{len(failures)} candidates failed. {failures[-1][1]}", FitFailedWarning, stacklevel=2)
        scores = fits[0]["test_scores"]
        scores = dict.fromkeys(scores, self.error_score) if isinstance(scores, dict) else self.error_score
        failed = fits[0] | {"test_scores": scores, "train_scores": scores, "fit_time": 0.0, "score_time": 0.0}
        candidates = candidates + [candidate for candidate, _ in failures]
        fits = fits + [failed] * (len(failures) * self.n_splits_)
        results.update(super()._format_results(candidates, self.n_splits_, fits))
