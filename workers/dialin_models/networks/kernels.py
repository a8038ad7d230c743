"""The training steps that gain most from one fused pass over memory.

Constants are cast to the arrays' own type, since a float64 would halve the width of each instruction.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin_models.compiled import Compiled

Array = NDArray[np.floating[Any]]

# Smaller values are stored as zero. A dead unit's weights and moments otherwise decay into denormal
# numbers, which many processors handle a hundred times slower. The product of two values this size is normal.
TINY = 1e-18


@Compiled
def descend(
    weights: Array, gradient: Array, first: Array, second: Array, settings: Array, spans: NDArray[np.int64]
) -> None:
    """One step of Adam (Kingma and Ba 2015) or, if `second` is empty, of SGD with momentum.

    `first` and `second` are the running means of the gradient and of its square. `settings` holds the
    step size, β1, β2, ε, and the strengths of L2 and L1. Each row of `spans` is a stretch of the flat arrays
    to update: its start, its length, and the number of steps' penalties that it owes.
    """
    real, index = weights.dtype.type, np.uint64  # a signed index is checked for counting from the end
    zero, one, tiny = real(0), real(1), real(TINY)
    rate, beta1, beta2, epsilon, l2, l1 = settings
    adam = second.size > 0
    for span in range(len(spans)):
        start, length, owed = spans[span, 0], spans[span, 1], real(spans[span, 2])
        for offset in range(length):
            i = index(start + offset)
            w = weights[i]
            g = gradient[i] + owed * (l2 * w + (l1 if w > zero else zero) - (l1 if w < zero else zero))
            g = zero if abs(g) < tiny else g
            if adam:
                m = beta1 * first[i] + (one - beta1) * g
                v = beta2 * second[i] + (one - beta2) * max(g * g, tiny)
                second[i] = v
                w -= rate * m / (np.sqrt(v) + epsilon)
            else:
                m = beta1 * first[i] + g
                w -= rate * m
            first[i] = zero if abs(m) < tiny else m
            weights[i] = zero if abs(w) < tiny else w


@Compiled
def drop(values: Array, out: Array, rate: float, key: int) -> None:
    """Zero each of the flat `values` with probability `rate`, and divide the rest by 1 − rate.

    The mask is a hash of `key` and the position, so the backward pass repeats it without storing it.
    """
    real, word = values.dtype.type, np.uint32
    scale, threshold = real(1 / (1 - rate)), word(rate * 2.0**32)
    offset, salt = word(key), word(key >> 32)
    for i in range(values.size):
        h = word(word(i) + offset)
        h = word(word(h ^ word(h >> word(16))) * word(0x85EBCA6B))  # MurmurHash3's finalizer, salted
        h = word(word(word(h ^ word(h >> word(13))) ^ salt) * word(0xC2B2AE35))
        h = word(h ^ word(h >> word(16)))
        out[i] = values[i] * scale if h >= threshold else real(0)


@Compiled
def unpool(inputs: Array, gradient: Array, out: Array) -> None:
    """Send each 2 × 2 window's gradient to the first input that held its maximum. Shapes: (y, x, rest)."""
    zero = inputs.dtype.type(0)
    for y in range(gradient.shape[0]):
        for x in range(gradient.shape[1]):
            top, left = 2 * y, 2 * x
            for i in range(gradient.shape[2]):
                a, b = inputs[top, left, i], inputs[top, left + 1, i]
                c, d = inputs[top + 1, left, i], inputs[top + 1, left + 1, i]
                g = gradient[y, x, i]
                upper = g if max(a, b) >= max(c, d) else zero
                lower = g - upper
                out[top, left, i] = upper if a >= b else zero
                out[top, left + 1, i] = zero if a >= b else upper
                out[top + 1, left, i] = lower if c >= d else zero
                out[top + 1, left + 1, i] = zero if c >= d else lower


@Compiled
def cross_entropy(scores: Array, labels: NDArray[np.int64], weight: float) -> float:
    """The summed log loss of softmax(`scores`), which are replaced by `weight` times its gradient.

    `scores` is (classes, rows), and `labels` holds class numbers.
    """
    total = 0.0
    for row in range(scores.shape[1]):
        top = scores[0, row]
        for k in range(1, scores.shape[0]):
            top = max(top, scores[k, row])
        total += top - scores[labels[row], row]
        mass = 0.0
        for k in range(scores.shape[0]):
            gap = scores[k, row] - top
            scores[k, row] = 0 if gap < -20 else np.exp(gap)  # smaller shares would breed denormals
            mass += scores[k, row]
        total += np.log(mass)
        for k in range(scores.shape[0]):
            scores[k, row] *= weight / mass
        scores[labels[row], row] -= weight
    return total
