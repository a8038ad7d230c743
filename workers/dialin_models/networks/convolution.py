"""2-D convolution and pooling on arrays of (y, x, channels, rows)."""

from collections.abc import Iterator

import numpy as np

from dialin_models.networks import kernels
from dialin_models.networks.kernels import Array
from dialin_models.networks.layers import Layer, Weighted

FAST_TRANSPOSED = 1200  # the largest result for which OpenBLAS's small kernels take a transposed factor


class Convolution(Weighted):
    """Square filters of odd size, stride 1, zero-padded so that the image keeps its size.

    A filter's weights are ordered (x, y, channel). With the batch last, the patch under a filter is then
    one contiguous (weights, rows) matrix of a strip that holds `size` image lines. So the input is copied
    `size` times, a strip at a time and in cache, where im2col copies it size² times.
    """

    def __init__(self, channels: int, filters: int, size: int) -> None:
        super().__init__()
        self.shape = (filters, size * size * channels)
        self._size = size

    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        self._x = self._padded(x, "input")
        return self._correlate(self._x, self.weights, "out")

    def backward(self, g: Array) -> Array:
        _, width, filters, _ = g.shape
        shares = self.scratch("shares", width, *self.shape[::-1])
        total, ones = np.zeros(self.weights.size, g.dtype), np.ones(width, g.dtype)
        for line, patches in zip(g.swapaxes(2, 3), self._patches(self._x), strict=True):
            if self.weights.size > FAST_TRANSPOSED:
                line = np.ascontiguousarray(line)
            total += ones @ np.matmul(patches, line, shares).reshape(width, -1)
        self.gradient[:] = total.reshape(-1, filters).T
        if self.is_first:
            return g
        # The gradient by the input is the same operation with each filter turned half a circle.
        mirrored = self.weights.reshape(filters, self._size**2, -1)[:, ::-1].transpose(2, 1, 0)
        return self._correlate(self._padded(g, "gradient"), mirrored.reshape(len(mirrored), -1), "back")

    def _padded(self, x: Array, name: str) -> Array:
        height, width, channels, rows = x.shape
        edge = self._size // 2
        padded = self.scratch(name, height + 2 * edge, width + 2 * edge, channels, rows)
        padded[edge : edge + height, edge : edge + width] = x
        return padded

    def _patches(self, padded: Array) -> Iterator[Array]:
        """For each line of the output, its patches as (x, weights of a filter, rows)."""
        size = self._size
        height, width, channels, rows = padded.shape
        strip = self.scratch("strip", width, size, channels, rows)
        shape = (width - size + 1, size * size * channels, rows)
        patches: Array = np.ndarray(shape, strip.dtype, strip, strides=(strip.strides[0], *strip.strides[2:]))
        for y in range(height - size + 1):
            np.copyto(strip, padded[y : y + size].swapaxes(0, 1))
            yield patches

    def _correlate(self, padded: Array, filters: Array, name: str) -> Array:
        height, width, _, rows = padded.shape
        out = self.scratch(name, height - self._size + 1, width - self._size + 1, len(filters), rows)
        for line, patches in zip(out, self._patches(padded), strict=True):
            np.matmul(filters, patches, line)
        return out


class Pool(Layer):
    """Combines each 2 × 2 window into one value. An odd last line or column is left out."""

    def combine(self, x: Array, how: np.ufunc) -> Array:
        self._x = x
        height, width = x.shape[0] // 2, x.shape[1] // 2
        out = self.scratch("out", height, width, *x.shape[2:])
        top, bottom = x[0 : 2 * height : 2, : 2 * width], x[1 : 2 * height : 2, : 2 * width]
        how(top[:, 0::2], top[:, 1::2], out=out)
        how(out, bottom[:, 0::2], out=out)
        how(out, bottom[:, 1::2], out=out)
        return out


class MaxPool(Pool):
    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        return self.combine(x, np.maximum)

    def backward(self, g: Array) -> Array:
        back = self.scratch("back", *self._x.shape)
        kernels.unpool(*(array.reshape(*array.shape[:2], -1) for array in (self._x, g, back)))
        return back


class AveragePool(Pool):
    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        out = self.combine(x, np.add)
        return np.multiply(out, 0.25, out)

    def backward(self, g: Array) -> Array:
        back = self.scratch("back", *self._x.shape)
        height, width = g.shape[:2]
        for y, x in np.ndindex(2, 2):
            np.multiply(g, 0.25, back[y : 2 * height : 2, x : 2 * width : 2])
        return back
