"""The training loop: minibatch back-propagation with early stopping."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.errors import TrialFailed
from dialin_models.networks import kernels
from dialin_models.networks.kernels import Array
from dialin_models.networks.network import Network
from dialin_models.networks.optimizer import Optimizer
from dialin_models.networks.settings import Recipe
from dialin_models.table import Rows

BLOWN_UP = 1e6  # times the first batch's loss
PROGRESS = 1e-3  # the least relative gain that restarts the wait for early stopping
LOW_ENOUGH = 1e-2  # a loss near zero can shrink by a share for ever, so gains are measured against this


@dataclass(frozen=True)
class Examples:
    x: Any
    """(rows, features) in the network's number type: a C-ordered array or a CSR matrix."""
    y: NDArray[Any]
    """int64 class numbers, or standardized targets in the network's number type."""
    held_out: Rows
    """Rows that decide when to stop, and are never trained on."""
    augment: Callable[[Array, np.random.Generator], Array] | None = None
    """Alters a batch of training rows."""


def loss_and_gradient(scores: Array, y: NDArray[Any], weight: float) -> float:
    """The summed log loss or squared error. `scores` become `weight` times its gradient by them."""
    if y.dtype.kind == "i":
        return kernels.cross_entropy(scores, y, weight)
    errors = np.subtract(scores[0], y, scores[0])
    total = float(errors.dot(errors))
    errors *= 2 * weight
    return total


class Trainer:
    def __init__(self, network: Network, data: Examples, recipe: Recipe, rng: np.random.Generator) -> None:
        self._network, self._data, self._recipe, self._rng = network, data, recipe, rng
        self._rows = np.delete(np.arange(len(data.y)), data.held_out)
        self._batch = min(recipe.batch_size, len(self._rows))
        self._optimizer = Optimizer(network, recipe, recipe.epochs * math.ceil(len(self._rows) / self._batch))
        self._ceiling = math.nan

    def run(self, on_epoch: Callable[[int, float], None] | None = None) -> None:
        """Train, and end with the weights that had the lowest held-out loss, if rows are held out.

        `on_epoch` takes the epoch, from 1, and its training loss.
        """
        network, data, recipe = self._network, self._data, self._recipe
        stops_early = len(data.held_out) > 0
        x, y = data.x[data.held_out], data.y[data.held_out]
        best, best_parameters = math.inf, network.parameters.copy()
        to_beat, waited = math.inf, 0
        for epoch in range(1, recipe.epochs + 1):
            loss = watched = self.epoch()
            if stops_early:
                with np.errstate(all="ignore"):
                    watched = loss_and_gradient(network.scores(x), y, 0.0) / len(y)
                if not math.isfinite(watched):
                    raise _diverged(watched, recipe)
                if watched < best:
                    best = watched
                    np.copyto(best_parameters, network.parameters)
            if on_epoch:
                on_epoch(epoch, loss)
            if watched < to_beat:
                to_beat, waited = watched - PROGRESS * max(watched, LOW_ENOUGH), 0
                continue
            waited += 1
            if stops_early and waited >= recipe.patience:
                break
            if waited % max(2, recipe.patience // 2) == 0:
                self._optimizer.note_plateau()
        if stops_early:
            np.copyto(network.parameters, best_parameters)
        elif not np.isfinite(network.parameters).all():
            raise _diverged(math.nan, recipe)

    @np.errstate(all="ignore")
    def epoch(self) -> float:
        """One pass over the training rows in a fresh order. Returns their mean loss, as it was met."""
        network, data, rng, batch = self._network, self._data, self._rng, self._batch
        order = rng.permutation(self._rows)
        targets = data.y[order]
        total = 0.0
        for start in range(0, len(order), batch):
            rows = order[start : start + batch]
            x = data.x[rows] if network.ends.sparse else data.x.take(rows, axis=0)
            scores = network.forward(data.augment(x, rng) if data.augment else x, rng)
            # A short last batch has the same weight per row as the others.
            loss = loss_and_gradient(scores, targets[start : start + batch], 1 / batch)
            if not loss < self._ceiling:
                self._set_ceiling_or_fail(loss)
            network.backward(scores)
            self._optimizer.step()
            total += loss
        return total / len(order)

    def _set_ceiling_or_fail(self, loss: float) -> None:
        if not math.isnan(self._ceiling) or not math.isfinite(loss):
            raise _diverged(loss / self._batch, self._recipe)
        self._ceiling = BLOWN_UP * max(loss, self._batch)


def _diverged(loss: float, recipe: Recipe) -> TrialFailed:
    return TrialFailed(
        f"Training diverged: the loss reached {loss:.3g}. Lower learning_rate ({recipe.learning_rate:.3g})."
    )
