"""Encodes training rows and fits a family to them, in the same way for a trial and for the final model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin_models.features.pipeline import Features, Recipe
from dialin_models.protocols import Fitted, Floats, Matrix, Training
from dialin_models.table import Rows
from dialin_models.task.job import Job

STOPPING_SHARE = 0.1


@dataclass(frozen=True)
class Encoded:
    features: Features
    data: Training
    counts: NDArray[np.int64]
    """Training rows of each of the target's classes. The family sees only those that occur."""


def encode(job: Job, rows: Rows, recipe: Recipe) -> Encoded:
    examples, rng = job.examples(rows), np.random.default_rng([job.seed, 2])
    stopping = job.splitter.hold_out(rows, STOPPING_SHARE, rng)
    features, x = Features.fit(examples, job.roles, recipe, job.sources, rng)
    y, counts = examples.y, np.zeros(0, np.int64)
    if examples.classes:
        counts = np.bincount(y, minlength=examples.classes)
        y = (np.cumsum(counts > 0) - 1)[y]
    image, copies = None if features.steps else job.shape.image, x.shape[0] // len(rows)
    data = Training(
        x, np.tile(y, copies), int(np.count_nonzero(counts)), np.flatnonzero(np.tile(stopping, copies)), image
    )
    return Encoded(features, data, counts)


def predict(fitted: Fitted, x: Matrix, counts: NDArray[Any]) -> Floats:
    """With a column for every class. One that training lacked is given the chance of half a row."""
    predicted = fitted.predict(x)
    if counts.all():
        return predicted
    rare = 0.5 / counts.sum() / max(1, (counts == 0).sum() / 2)
    full = np.full((len(predicted), len(counts)), rare)
    full[:, counts > 0] = predicted * (1 - rare * (counts == 0).sum())
    return full


def label_weights(counts: NDArray[Any], balance: float) -> Floats:
    """What to multiply the probabilities by before the likeliest class is picked."""
    return np.asarray(np.where(counts > 0, counts / counts.max(initial=1), 1.0) ** -balance)
