"""A stack of layers over one flat buffer of parameters and one of gradients."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dialin.errors import TrialFailed
from dialin_models.networks.convolution import AveragePool, Convolution, MaxPool
from dialin_models.networks.kernels import Array
from dialin_models.networks.layers import (
    ACTIVATIONS,
    BatchLast,
    Bias,
    Dense,
    Dropout,
    Flatten,
    Layer,
    Shape,
    SparseDense,
    Weighted,
    aligned_zeros,
)
from dialin_models.networks.settings import Architecture

MAX_PARAMETERS = 100_000_000  # training keeps five float32 copies
PREDICTION_BATCH, IMAGE_BATCH = 512, 64


@dataclass(frozen=True)
class Ends:
    """What a network takes and gives."""

    inputs: Shape
    """(features,) or (height, width, channels)."""
    outputs: int
    sparse: bool = False


def stack(design: Architecture, ends: Ends) -> list[Layer]:
    """The layers of `design`, from rows of data to scores."""
    if ends.sparse:
        width = design.units if design.layers else ends.outputs
        layers: list[Layer] = [SparseDense(ends.inputs[0], width, design.input_dropout)]
    else:
        layers = [Dropout(design.input_dropout)] if design.input_dropout else []
        features = math.prod(ends.inputs)
        if design.blocks:
            blocks, features = _blocks(design, *ends.inputs)
            layers += [BatchLast(ends.inputs), *blocks, Flatten()]
            layers += [Dropout(design.dropout / 2)] if design.dropout else []
        else:
            layers.append(BatchLast((features,)))
        layers.append(Dense(features, design.units if design.layers else ends.outputs))
    for remaining in reversed(range(design.layers)):
        layers += [Bias(design.units), ACTIVATIONS[design.activation]()]
        layers += [Dropout(design.dropout)] if design.dropout else []
        layers.append(Dense(design.units, design.units if remaining else ends.outputs))
    return [*layers, Bias(ends.outputs)]


def _blocks(design: Architecture, height: int, width: int, channels: int) -> tuple[list[Layer], int]:
    """The convolution blocks, and the number of features that they leave."""
    layers: list[Layer] = []
    for block in range(design.blocks):
        filters = design.filters * 2**block
        rest = [Bias(filters), ACTIVATIONS[design.activation]()]
        if min(height, width) >= 2:
            # A maximum commutes with a bias and a rising activation, and saves them work by going first.
            rest = [MaxPool(), *rest] if design.pooling == "max" else [*rest, AveragePool()]
            height, width = height // 2, width // 2
        layers += [Convolution(channels, filters, design.kernel), *rest]
        channels = filters
    return layers, height * width * channels


def count_parameters(layers: Iterable[Layer]) -> int:
    return sum(math.prod(layer.shape) for layer in layers)


class Network:
    """In `parameters` and `gradient`, the first `penalized` entries are weights and the rest are biases."""

    def __init__(
        self, design: Architecture, ends: Ends, parameters: Array | None = None, dtype: DTypeLike = np.float32
    ) -> None:
        """With `parameters`, the network shares them and only predicts."""
        self.design, self.ends = design, ends
        self.layers = stack(design, ends)
        self.weighted = [layer for layer in self.layers if isinstance(layer, Weighted)]
        self.penalized = count_parameters(self.weighted)
        size = count_parameters(self.layers)
        if size > MAX_PARAMETERS:
            raise TrialFailed(
                f"This network would have {size:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
                "Use fewer units, filters or features."
            )
        self.parameters = aligned_zeros((size,), np.dtype(dtype)) if parameters is None else parameters
        self.gradient = aligned_zeros((size if parameters is None else 0,), self.parameters.dtype)
        start = 0
        for layer in sorted(self.layers, key=lambda layer: not isinstance(layer, Weighted)):
            own = slice(start, start := start + math.prod(layer.shape))
            layer.weights = self.parameters[own].reshape(layer.shape)
            if parameters is None:
                layer.gradient = self.gradient[own].reshape(layer.shape)
        self.weighted[0].is_first = True
        self._backward = self.layers[self.layers.index(self.weighted[0]) :][::-1]

    def randomize(self, rng: np.random.Generator) -> None:
        """Draw weights that keep the signal's variance from layer to layer (He et al. 2015)."""
        gain = ACTIVATIONS[self.design.activation].gain
        for layer in self.weighted:
            inputs = max(layer.incoming.shape[1], 1)
            variance = (0.25 if layer is self.weighted[-1] else gain) / inputs
            rng.random(dtype=layer.weights.dtype, out=layer.weights)
            layer.weights -= 0.5
            layer.weights *= math.sqrt(12 * variance)

    def forward(self, x: Any, rng: np.random.Generator | None = None) -> Array:
        """Scores as (outputs, rows), for a batch of (rows, features). `rng` turns dropout on."""
        scores: Array = x
        for layer in self.layers:
            scores = layer.forward(scores, rng)
        return scores

    def backward(self, g: Array) -> None:
        """Fill `gradient`, given the loss's gradient by the scores of the last `forward`."""
        for layer in self._backward:
            g = layer.backward(g)

    def scores(self, x: Any) -> Array:
        """(outputs, rows) for any number of rows, a cache-sized batch at a time."""
        rows, batch = x.shape[0], IMAGE_BATCH if self.design.blocks else PREDICTION_BATCH
        scores = np.empty((self.ends.outputs, rows), self.parameters.dtype)
        for start in range(0, rows, batch):
            part = x[start : start + batch].astype(self.parameters.dtype, copy=False)
            scores[:, start : start + batch] = self.forward(part)
        return scores
