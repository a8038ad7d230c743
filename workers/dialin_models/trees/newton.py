"""Grows a tree that takes one Newton step on a loss (Chen and Guestrin 2016, section 2.2).

With G and H the sums of a node's gradients and second derivatives, its step is −G / (H + λ), and the loss falls
by half of G² / (H + λ). The leaf that gains most is split next.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin_models.compiled import Compiled
from dialin_models.protocols import Floats
from dialin_models.trees.bins import Bins, Codes, Places, partition
from dialin_models.trees.model import Tree

_LEAST_CURVATURE = 1e-3  # of a leaf, whose step would otherwise have no bound

# A node's rows are `rows[begin:end]`. Its right child follows its left one, and a leaf has `left` 0.
_NODE = np.dtype(
    [(name, np.int64) for name in ("begin", "end", "slot", "left", "feature", "bin")]
    + [(name, np.float64) for name in ("gradient", "curvature", "gain", "step")]
)
# A bin's sums fill one vector register, so that a row is added with one instruction.
_SUMS = np.dtype([(name, np.float64) for name in ("gradient", "curvature", "rows", "padding")])


class Grower:
    """Holds the memory that one fit's trees share."""

    def __init__(self, bins: Bins, leaves: int, min_leaf: int, l2: float, feature_share: float) -> None:
        features, rows = bins.codes.shape
        leaves = max(1, min(leaves, rows // min_leaf))
        self._bins, self._by_row = bins, np.ascontiguousarray(bins.codes.T)
        self._starts = np.r_[0, np.cumsum(bins.codes.max(axis=1) + np.uint32(1))].astype(np.uint32)
        self._histograms = np.empty((leaves, self._starts[-1]), _SUMS)
        self._block = np.empty(256, _SUMS)
        self._rows, self._spare = np.empty((2, rows), np.uint32)
        self._nodes = np.zeros(2 * leaves - 1, _NODE)
        self._rules = int(min_leaf), float(l2), math.ceil(feature_share * features)

    def grow(
        self,
        gradients: Floats,
        curvatures: Floats,
        rate: float,
        scores: Floats,
        column: int,
        rng: np.random.Generator,
    ) -> Tree:
        """A new tree. Its steps, times `rate`, are added to the rows' `scores`."""
        draws = rng.random((len(self._nodes), len(self._bins.codes)), np.float32)
        memory = self._rows, self._spare, self._histograms, self._block, self._nodes
        data = self._bins.codes, self._by_row, self._starts, gradients, curvatures
        nodes = self._nodes[: _grow(*data, *memory, draws, *self._rules, rate, scores)].copy()
        thresholds = self._bins.edges[nodes["feature"], nodes["bin"]]
        return Tree(
            nodes["feature"], thresholds, nodes["left"], nodes["step"][nodes["left"] == 0, None], column
        )


@Compiled
def _grow(
    codes: Codes,
    by_row: Codes,
    starts: Places,
    gradients: Floats,
    curvatures: Floats,
    rows: Places,
    spare: Places,
    histograms: NDArray[Any],
    block: NDArray[Any],
    nodes: NDArray[Any],
    draws: Floats,
    min_leaf: int,
    l2: float,
    tried: int,
    rate: float,
    scores: Floats,
) -> int:
    for place in range(len(rows)):
        rows[place] = place
    nodes[0].begin, nodes[0].end, nodes[0].slot = 0, len(rows), 0
    count, first_new, smaller, larger = 1, 0, 0, 0
    while True:
        # Only the smaller child's rows are read. The larger one has what is left of the parent's sums.
        own, other = histograms[nodes[smaller].slot], histograms[nodes[larger].slot]
        _count(
            own,
            other,
            count > 1,
            block,
            by_row,
            starts,
            rows[nodes[smaller].begin : nodes[smaller].end],
            gradients,
            curvatures,
        )
        for new in range(first_new, count):
            _find_split(nodes[new], histograms[nodes[new].slot], starts, draws[new], min_leaf, l2, tried)
        best = 0
        for candidate in range(count):
            if nodes[candidate].gain > nodes[best].gain:
                best = candidate
        parent = nodes[best]
        if parent.gain <= 0 or count == len(nodes):
            break
        middle = parent.begin + partition(
            rows[parent.begin : parent.end], spare, codes[parent.feature], parent.bin
        )
        parent.left, parent.gain, first_new = count, 0.0, count
        nodes[count].begin, nodes[count].end = parent.begin, middle
        nodes[count + 1].begin, nodes[count + 1].end = middle, parent.end
        smaller = count + (2 * middle > parent.begin + parent.end)
        larger = 2 * count + 1 - smaller
        count += 2
        nodes[smaller].slot, nodes[larger].slot = count // 2, parent.slot
    for place in range(count):
        node = nodes[place]
        if not node.left:
            node.step = step = -rate * node.gradient / (node.curvature + l2 + 1e-15)
            for row in rows[node.begin : node.end]:
                scores[row] += step
    return count


@Compiled
def _count(
    histogram: NDArray[Any],
    parents: NDArray[Any],
    has_parent: bool,
    block: NDArray[Any],
    by_row: Codes,
    starts: Places,
    rows: Places,
    gradients: Floats,
    curvatures: Floats,
) -> None:
    """Sums the rows' gradients, curvatures and ones in each bin, and takes the sums from the parent's."""
    for place in range(len(histogram)):
        sums = histogram[place]
        sums.gradient = sums.curvature = sums.rows = sums.padding = 0.0
    for first in range(0, len(rows), len(block)):
        some = rows[first : first + len(block)]
        # A short loop fetches many rows from memory at once. Reading into the padding brings their codes too.
        for place in range(len(some)):
            row, sums = some[place], block[place]
            sums.gradient, sums.curvature, sums.rows = gradients[row], curvatures[row], 1.0
            sums.padding = by_row[row, 0] + by_row[row, -1]
        for place in range(len(some)):
            row, sums = some[place], block[place]
            gradient, curvature, one, padding = sums.gradient, sums.curvature, sums.rows, sums.padding
            for feature in range(by_row.shape[1]):
                _add(histogram[starts[feature] + by_row[row, feature]], gradient, curvature, one, padding)
    for place in range(len(histogram) * has_parent):
        sums = histogram[place]
        _add(parents[place], -sums.gradient, -sums.curvature, -sums.rows, -sums.padding)


@Compiled
def _add(sums: Any, gradient: float, curvature: float, rows: float, padding: float) -> None:
    sums.gradient += gradient
    sums.curvature += curvature
    sums.rows += rows
    sums.padding += padding


@Compiled
def _find_split(
    node: Any, histogram: NDArray[Any], starts: Places, draws: Floats, min_leaf: int, l2: float, tried: int
) -> None:
    """Gives a new leaf its sums, and its best split on `tried` features drawn at random."""
    gradient = curvature = 0.0
    for cell in range(starts[1]):
        gradient, curvature = gradient + histogram[cell].gradient, curvature + histogram[cell].curvature
    node.gradient, node.curvature, node.left, node.gain = gradient, curvature, 0, 0.0
    most_left = node.end - node.begin - min_leaf
    if most_left < min_leaf or curvature < 2 * _LEAST_CURVATURE:
        return
    best = unsplit = gradient * gradient / (curvature + l2)
    for feature in range(len(draws)):
        if draws[feature] * (len(draws) - feature) >= tried:
            continue
        tried -= 1
        left = weight = size = 0.0
        for cell in range(starts[feature], starts[feature + 1]):
            left, weight, size = (
                left + histogram[cell].gradient,
                weight + histogram[cell].curvature,
                size + histogram[cell].rows,
            )
            if size > most_left:
                break
            # Cross-multiplied, since a division would take most of this loop's time.
            right, below_left, below_right = gradient - left, weight + l2, curvature - weight + l2
            above = left * left * below_right + right * right * below_left
            better = above > best * below_left * below_right
            if better and size >= min_leaf and min(weight, curvature - weight) >= _LEAST_CURVATURE:
                best = above / (below_left * below_right) * (1 + 1e-12)  # rounding must not break a tie
                node.gain, node.feature, node.bin = best - unsplit, feature, cell - starts[feature]
