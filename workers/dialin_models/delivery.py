"""The end of a task: the winner is fitted to all search rows, scored once on the test rows, and saved."""

import numpy as np

from dialin.errors import TrialFailed
from dialin.wire.base import Params
from dialin.wire.task import Outcome
from dialin_models import registry
from dialin_models.linear.design import Design
from dialin_models.linear.model import Linear
from dialin_models.modelfile import Model
from dialin_models.protocols import Floats
from dialin_models.scoring import uncertainty
from dialin_models.scoring.metrics import METRICS
from dialin_models.spaces.settings import Settings, read_settings
from dialin_models.table import Rows
from dialin_models.task.holdout import Holdout, holdout
from dialin_models.task.job import Job
from dialin_models.task.target import spell_label
from dialin_models.training import encode

_MOST_REFITTED = 200_000  # with more search rows than this, the test rows would add time and little else
_FEW_TEST_ROWS = 500
_MOST_CONFUSED = 100  # classes


def deliver(job: Job, params: Params) -> tuple[Outcome, bytes]:
    settings, test = read_settings(job, params), holdout(job)
    refit = len(job.test_rows) > 0 and len(job.search_rows) <= _MOST_REFITTED
    with np.errstate(all="ignore"):
        model, coefficients = _fit(job, job.search_rows, settings, params)
        outcome = _score(job, model, test, refit, _residuals(job, settings, test))
        if refit:
            model, coefficients = _fit(job, np.arange(job.table.rows), settings, params)
    return outcome.model_copy(update={"coefficients": coefficients}), model.to_bytes()


def _fit(
    job: Job, rows: Rows, settings: Settings, params: Params
) -> tuple[Model, list[tuple[str, float]] | None]:
    encoded, target = encode(job, rows, settings.recipe), job.target
    fitted = registry.family(settings.model).fit(encoded.data, settings.params, job.seed % 2**32, None)
    model = Model(
        family=settings.model,
        params=params,
        target=target.name,
        labels=target.labels,
        counts=encoded.counts.tolist(),
        balance=settings.balance,
        columns=job.table.names,
        reading=job.table.reading.model_dump(include={"decimal", "day_first"}),
        features=encoded.features,
        fitted=fitted,
    )
    if not isinstance(fitted, Linear):
        return model, None
    names = encoded.features.names()
    weights = fitted.weights.reshape(len(names), -1) * Design.of(encoded.data).spread[:, None]
    present = [
        spell_label(label) for label, count in zip(target.labels, encoded.counts, strict=True) if count
    ]
    largest = zip(*np.unravel_index(np.argsort(-np.abs(weights), axis=None)[:50], weights.shape), strict=True)
    return model, [
        (names[row] + (f" → {present[column]}" if weights.shape[1] > 1 else ""), float(weights[row, column]))
        for row, column in largest
        if weights[row, column]
    ]


def _residuals(job: Job, settings: Settings, test: Holdout) -> Floats | None:
    """The winner's errors on its validation rows, if the test rows are too few to show the rare large ones."""
    if job.target.classes or max(len(test.rows), len(job.search_rows) / 4) > _FEW_TEST_ROWS:
        return None
    errors = []
    for training, validation in job.folds:
        encoded = encode(job, training, settings.recipe)
        fitted = registry.family(settings.model).fit(encoded.data, settings.params, job.seed % 2**32, None)
        errors.append(
            fitted.predict(encoded.features.transform(job.table, validation)) - job.target.y[validation]
        )
    return np.concatenate(errors)


def _score(job: Job, model: Model, test: Holdout, refitted: bool, residuals: Floats | None) -> Outcome:
    target, metric, y = job.target, job.target.metric, test.y
    predicted = model.predict_rows(test.table, test.rows)
    if not np.isfinite(predicted).all():
        raise TrialFailed("The model diverged: its predictions for the test rows are not finite numbers.")
    trivial = metric.trivial(target.y[job.search_rows], target.classes, target.positive)
    constant = np.broadcast_to(trivial, predicted.shape)
    weights = np.r_[model.label_weights, np.zeros(len(test.new_classes))]
    if target.classes:
        predicted, constant = (_with_new_classes(found, job, test) for found in (predicted, constant))
    suited = [other for other in METRICS.values() if other.problem == target.problem]
    scores = {other.name: other.measure(y, predicted, target.positive, weights) for other in suited}
    score, baseline = scores[metric.name], metric.measure(y, constant, target.positive)
    low, high = uncertainty.interval(metric, score, y, test.clusters, residuals)
    outcome = Outcome(
        value=score.value,
        low=min(low, score.value),
        high=max(high, score.value),
        baseline=baseline.value,
        learned=uncertainty.beats(metric, score, baseline, y, test.clusters),
        refitted=refitted,
        scores={name: found.value for name, found in scores.items()},
    )
    if not target.classes:
        shown = np.linspace(0, len(y) - 1, min(len(y), 1000)).astype(np.intp)
        outcome.residuals = list(zip(y[shown].tolist(), predicted[shown].tolist(), strict=True))
        return outcome
    outcome.classes = [*map(spell_label, target.labels), *test.new_classes]
    if (count := len(outcome.classes)) <= _MOST_CONFUSED:
        cells = y * count + (predicted * weights).argmax(axis=1)
        outcome.confusion = np.bincount(cells, minlength=count**2).reshape(count, count).tolist()
    return outcome


def _with_new_classes(probabilities: Floats, job: Job, test: Holdout) -> Floats:
    """A class that training lacked gets the chance of half a row, as it does in a fold."""
    return np.pad(
        probabilities, [(0, 0), (0, len(test.new_classes))], constant_values=0.5 / len(job.search_rows)
    )
