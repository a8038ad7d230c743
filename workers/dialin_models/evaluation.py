"""Scores one configuration of a task by cross-validation, and finishes the winner. Runs in a worker."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dialin.errors import TrialFailed
from dialin.wire.base import Params
from dialin.wire.task import Outcome, Task
from dialin_models import registry
from dialin_models.cache import Cache, array_bytes
from dialin_models.delivery import deliver
from dialin_models.features.pipeline import Recipe
from dialin_models.protocols import Fitted, Floats, Matrix
from dialin_models.scoring.metrics import METRICS, Labels, Measured
from dialin_models.scoring.uncertainty import standard_error
from dialin_models.spaces.settings import Settings, read_settings
from dialin_models.table import Rows
from dialin_models.task.job import Job, load_job
from dialin_models.training import Encoded, encode, label_weights, predict

Report = Callable[[int, float, dict[str, float]], None]

CACHE_BYTES = 400 * 2**20  # of encoded folds and their factorizations, for each worker
_TRAINING_SAMPLE = 1000  # rows of a fold on which the training score is taken


@dataclass(frozen=True)
class Score:
    value: float
    metrics: dict[str, float]


@dataclass(frozen=True)
class _Fold:
    encoded: Encoded
    x: Matrix
    y: Labels
    clusters: Rows
    sample_x: Matrix
    sample_y: Labels
    baseline: float


class _Progress:
    """One fold's reports. Its epoch e is step f·E + e, and each value is the mean over the folds so far."""

    def __init__(self, report: Report, steps: int, results: list[dict[str, float]]) -> None:
        self._report, self._steps, self._results = report, steps, results
        self._last_epoch: dict[str, float] = {}

    def epoch(self, epoch: int, value: float, losses: dict[str, float]) -> None:
        done = len(self._results)
        if epoch < self._steps:
            earlier = sum(result["value"] for result in self._results)
            self._report(done * self._steps + epoch, (earlier + value) / (done + 1), losses)
        else:
            self._last_epoch = losses  # its step is the fold's end

    def end_of_fold(self) -> None:
        done = len(self._results)
        value, train = (sum(result[name] for result in self._results) / done for name in ("value", "train"))
        self._report(done * self._steps, value, self._last_epoch | {"train": train})


class Evaluator:
    """Runs the trials of one job, and keeps the folds that they share."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.folds: Cache[_Fold] = Cache(CACHE_BYTES)

    def evaluate(self, params: Params, report: Report, trial_seed: int) -> Score:
        settings, steps = read_settings(self.job, params), self.job.sources.task.steps_per_fold or 1
        results: list[dict[str, float]] = []
        for index in range(len(self.job.folds)):
            progress = _Progress(report, steps, results)
            results.append(self._run_fold(index, settings, (trial_seed + index) % 2**32, progress))
            progress.end_of_fold()
        means = {name: sum(result[name] for result in results) / len(results) for name in results[0]}
        value, variance = means.pop("value"), means.pop("variance")
        return Score(value, means | {"std_error": math.sqrt(variance / len(results))})

    def _run_fold(self, index: int, settings: Settings, seed: int, progress: _Progress) -> dict[str, float]:
        target, shape = self.job.target, self.job.shape
        expected = 0 if shape.sparse else 8 * len(self.job.search_rows) * shape.features
        fold = self.folds.get(
            (index, repr(settings.recipe)), lambda: self._fold(index, settings.recipe), expected
        )
        counts = fold.encoded.counts
        weights = label_weights(counts, settings.balance)

        def measure(y: Labels, predicted: Floats) -> Measured:
            return target.metric.measure(y, predicted, target.positive, weights)

        def on_epoch(epoch: int, model: Fitted, metrics: dict[str, float]) -> None:
            predicted = _finite(predict(model, fold.x, counts))
            losses = metrics | {"validation_loss": _loss(fold.y, predicted)}
            progress.epoch(epoch, measure(fold.y, predicted).value, losses)

        with np.errstate(all="ignore"):
            fitted = registry.family(settings.model).fit(fold.encoded.data, settings.params, seed, on_epoch)
            train = measure(fold.sample_y, predict(fitted, fold.sample_x, counts))
            started = time.perf_counter()
            predicted = predict(fitted, fold.x, counts)
            seconds = time.perf_counter() - started
            score = measure(fold.y, _finite(predicted))
        return {
            "value": score.value,
            "train": train.value,
            "baseline": fold.baseline,
            "variance": standard_error(score.influence, fold.clusters) ** 2,
            "model_size": sum(array.nbytes for array in fitted.state().arrays.values()),
            "predict_ms": 1e6 * seconds / len(fold.y),
        }

    def _fold(self, index: int, recipe: Recipe) -> _Fold:
        job, target = self.job, self.job.target
        training, validation = job.folds[index]
        encoded, y = encode(job, training, recipe), target.y[validation]
        sample = np.linspace(0, len(training) - 1, min(len(training), _TRAINING_SAMPLE)).astype(np.intp)
        trivial = target.metric.trivial(target.y[training], target.classes, target.positive)
        baseline = target.metric.measure(
            y, np.broadcast_to(trivial, (len(y), *trivial.shape)), target.positive
        )
        x, clusters = encoded.features.transform(job.table, validation), job.splitter.clusters(validation)
        return _Fold(
            encoded, x, y, clusters, encoded.data.x[sample], target.y[training[sample]], baseline.value
        )


def _finite(predicted: Floats) -> Floats:
    if not np.isfinite(predicted).all():
        raise TrialFailed("The model diverged: its predictions are not finite numbers.")
    return predicted


def _loss(y: Labels, predicted: Floats) -> float:
    """What networks train on: log loss, or the mean squared error."""
    if predicted.ndim == 1:
        return METRICS["rmse"].measure(y, predicted).value ** 2
    return METRICS["log_loss"].measure(y, predicted).value


_evaluators: dict[tuple[str, int], Evaluator] = {}


def _evaluator(task: Task, files: Mapping[str, Path], seed: int) -> Evaluator:
    """A worker may serve several studies in turn. It keeps the others' data only while that is small."""
    key = (task.model_dump_json(), seed)
    evaluator = _evaluators.pop(key, None)
    if evaluator is None:
        held = 0
        for other in reversed(list(_evaluators)):
            held += 2**20 + array_bytes(_evaluators[other])
            if held > CACHE_BYTES / 2:
                del _evaluators[other]
    _evaluators[key] = evaluator or Evaluator(load_job(task, files, seed))
    return _evaluators[key]


def evaluate(
    task: Task, files: Mapping[str, Path], seed: int, params: Params, report: Report, trial_seed: int
) -> Score:
    """`seed` is the study's and fixes the splits. `trial_seed` is for the model's own randomness."""
    return _evaluator(task, files, seed).evaluate(params, report, trial_seed)


def finish(task: Task, files: Mapping[str, Path], seed: int, params: Params) -> tuple[Outcome, bytes]:
    """Refits the winner, scores it once on the test rows, and gives its model file."""
    evaluator = _evaluator(task, files, seed)
    evaluator.folds.clear()
    return deliver(evaluator.job, params)


def warm_up() -> None:
    """Imports what the first trials need, while the worker has nothing else to do."""
    import dialin_models.reading.delimited  # noqa: F401

    registry.family("ridge")
    registry.family("logistic")
