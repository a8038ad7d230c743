"""The layer library. Inside a network the batch is the last axis: (features, rows) or (y, x, channels, rows).

A layer may overwrite the array that it is given, and its own result lasts until its next call. So the
first layer, which sees the caller's data, is always one that only reads.
"""

import math
from typing import Any, ClassVar

import numpy as np

from dialin_models.networks import kernels
from dialin_models.networks.kernels import Array

Shape = tuple[int, ...]


def aligned_zeros(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Zeros that start on a cache line, where vector loads are fastest."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


class Layer:
    shape: Shape = (0,)
    """Of the layer's parameters."""
    weights: Array
    """A view into the network's flat buffer, as is `gradient`."""
    gradient: Array
    is_first = False
    """Whether no earlier layer has parameters, so that `backward` need not work out a result."""

    def __init__(self) -> None:
        self._scratch: dict[tuple[str, Shape], Array] = {}

    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        """The layer's output. `rng` is given in training and None in prediction."""
        raise NotImplementedError

    def backward(self, g: Array) -> Array:
        """From the loss's gradient by the last output: fill `gradient`, and return the one by the input."""
        raise NotImplementedError

    def scratch(self, name: str, *shape: int) -> Array:
        """A reused array, zero at first. A fresh one each step would cost many page faults."""
        array = self._scratch.get((name, shape))
        if array is None:
            array = self._scratch[name, shape] = aligned_zeros(shape, self.weights.dtype)
        return array


class Weighted(Layer):
    """A layer whose parameters are connection weights, which the penalties and max-norm apply to."""

    @property
    def incoming(self) -> Array:
        """The weights as (units, inputs of a unit)."""
        return self.weights


class Dense(Weighted):
    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.shape = (units, inputs)

    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        self._x = x
        return np.matmul(self.weights, x, self.scratch("out", self.shape[0], x.shape[1]))

    def backward(self, g: Array) -> Array:
        np.matmul(g, self._x.T, self.gradient)
        return g if self.is_first else np.matmul(self.weights.T, g, self.scratch("back", *self._x.shape))


class SparseDense(Weighted):
    """A first layer that takes a CSR matrix of (rows, features), with dropout on its stored values."""

    def __init__(self, inputs: int, units: int, dropout: float) -> None:
        super().__init__()
        self.shape = (inputs, units)
        self._dropout = dropout

    @property
    def incoming(self) -> Array:
        return self.weights.T

    def forward(self, x: Any, rng: np.random.Generator | None) -> Array:
        if rng and self._dropout:
            x = x.copy()
            kernels.drop(x.data, x.data, self._dropout, _key(rng))
        self._x = x
        return np.ascontiguousarray((x @ self.weights).T)

    def backward(self, g: Array) -> Array:
        """Fills only the rows of `gradient` that are `used`, those of the batch's features."""
        from scipy.sparse import csc_array

        x = self._x
        self.used, places = np.unique(x.indices, return_inverse=True)
        self.gradient[self.used] = csc_array((x.data, places, x.indptr), (len(self.used), x.shape[0])) @ g.T
        return g


class Bias(Layer):
    """Adds one number to each unit or channel."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.shape = (units, 1)

    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        return np.add(x, self.weights, x)

    def backward(self, g: Array) -> Array:
        rows = g if g.ndim == 2 else g.sum(axis=(0, 1))
        ones = self.scratch("ones", g.shape[-1], 1)
        ones.fill(1)
        np.dot(rows, ones, self.gradient)  # several times faster than a sum over short rows
        return g


class Activation(Layer):
    gain: ClassVar[float]
    """The variance of the starting weights before this activation, times their number per unit."""

    def slope(self, y: Array, out: Array) -> Array:
        """The derivative, from the function's value."""
        raise NotImplementedError

    def backward(self, g: Array) -> Array:
        return np.multiply(g, self.slope(self._y, self.scratch("slope", *g.shape)), g)

    _y: Array


class Relu(Activation):
    gain = 2.0

    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        self._y = np.maximum(x, self.scratch("zeros", *x.shape), out=x)  # a scalar 0 is not vectorized
        return x

    def slope(self, y: Array, out: Array) -> Array:
        return np.greater(y, 0, out)


class Tanh(Activation):
    gain = 1.0

    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        self._y = np.tanh(x, x)
        return x

    def slope(self, y: Array, out: Array) -> Array:
        return np.subtract(1, np.square(y, out), out)


class Sigmoid(Activation):
    gain = 4.0

    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        x *= 0.5  # σ(x) = (1 + tanh(x/2)) / 2, which neither overflows nor gives denormals
        self._y = np.tanh(x, x)
        x += 1
        x *= 0.5
        return x

    def slope(self, y: Array, out: Array) -> Array:
        return np.multiply(y, np.subtract(1, y, out), out)


ACTIVATIONS: dict[str, type[Activation]] = {"relu": Relu, "tanh": Tanh, "sigmoid": Sigmoid}


def _key(rng: np.random.Generator) -> int:
    return int(rng.bit_generator.random_raw()) >> 1


class Dropout(Layer):
    """Inverted dropout: what is kept is scaled up in training, so prediction has the same expectation."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self._rate = rate

    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        if rng is None:
            return x
        self._key = _key(rng)
        return self._masked(x, "out")

    def backward(self, g: Array) -> Array:
        return self._masked(g, "back")

    def _masked(self, values: Array, name: str) -> Array:
        out = self.scratch(name, *values.shape)
        kernels.drop(values.ravel(), out.ravel(), self._rate, self._key)
        return out


class BatchLast(Layer):
    """Turns rows of data, (rows, features), into `(*shape, rows)` without copying."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self._shape = shape

    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        return x.T.reshape(*self._shape, -1)


class Flatten(Layer):
    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        self._shape = x.shape
        return x.reshape(-1, x.shape[-1])

    def backward(self, g: Array) -> Array:
        return g.reshape(self._shape)
