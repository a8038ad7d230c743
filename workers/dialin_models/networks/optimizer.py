"""From a gradient to new weights: the update rule, its step size over time, and max-norm."""

import math

import numpy as np
from numpy.typing import NDArray

from dialin_models.networks import kernels
from dialin_models.networks.layers import SparseDense, aligned_zeros
from dialin_models.networks.network import Network
from dialin_models.networks.settings import Recipe

BETA2, EPSILON = 0.999, 1e-8
PLATEAU_FACTOR = 0.3


class Optimizer:
    def __init__(self, network: Network, recipe: Recipe, total_steps: int) -> None:
        self._network, self._recipe, self._total_steps = network, recipe, total_steps
        self._adam = recipe.optimizer == "adam"
        size, dtype = network.parameters.size, network.parameters.dtype
        self._first = aligned_zeros((size,), dtype)
        self._second = aligned_zeros((size if self._adam else 0,), dtype)
        self._settings = np.array([0, recipe.momentum, BETA2, EPSILON, recipe.l2, recipe.l1], dtype)
        self._steps = 0
        self._plateaus = 0
        first = network.weighted[0]
        self._sparse = first if isinstance(first, SparseDense) else None
        self._updated_at = np.zeros(first.shape[0] if self._sparse else 0, np.int64)
        start, biases = first.weights.size if self._sparse else 0, network.penalized
        self._dense_spans = np.array([[start, biases - start, 1], [biases, size - biases, 0]], np.int64)

    @property
    def rate(self) -> float:
        """The learning rate of the next step."""
        rate, progress = self._recipe.learning_rate, self._steps / self._total_steps
        match self._recipe.schedule:
            case "constant":
                return rate
            case "cosine":
                return rate * (1 + math.cos(math.pi * progress)) / 2
            case "exponential":
                return rate * math.pow(0.01, progress)
            case "plateau":
                return rate * PLATEAU_FACTOR**self._plateaus

    def note_plateau(self) -> None:
        self._plateaus += 1

    def step(self) -> None:
        network, rate = self._network, self.rate
        self._steps += 1
        if self._adam:  # the correction for moments that start at zero, folded into the step size
            rate *= math.sqrt(1 - BETA2**self._steps) / (1 - self._recipe.momentum**self._steps)
        self._settings[0] = rate
        kernels.descend(
            network.parameters, network.gradient, self._first, self._second, self._settings, self._spans()
        )
        if radius := self._recipe.max_norm:
            for layer in network.weighted:
                confine(layer.incoming, radius)

    def _spans(self) -> NDArray[np.int64]:
        """What this step updates. A sparse layer's features wait until a batch has them, and then pay the
        penalties of the steps between, so that a step's cost does not grow with the vocabulary."""
        if not self._sparse:
            return self._dense_spans
        used, units = self._sparse.used.astype(np.int64), self._sparse.shape[1]
        spans = np.column_stack(
            [used * units, np.full(len(used), units), self._steps - self._updated_at[used]]
        )
        self._updated_at[used] = self._steps
        return np.concatenate([spans, self._dense_spans])


def confine(incoming: kernels.Array, radius: float) -> None:
    """Scale each row that is longer than `radius` back to that length."""
    contiguous = incoming.flags.c_contiguous  # vecdot is the faster there, and far slower across rows
    squares = np.vecdot(incoming, incoming) if contiguous else np.einsum("ij,ij->i", incoming, incoming)
    if squares.max() > radius**2:
        incoming *= (radius / np.sqrt(np.maximum(squares, radius**2)))[:, None]
