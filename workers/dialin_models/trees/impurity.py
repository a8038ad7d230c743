"""Grows a forest's tree: every node is split, to lower the squared error or the Gini impurity most.

Both come to the same sum. With Lₖ and Rₖ each side's total of the target, or its rows of class k, the best split
has the largest Σ Lₖ²/|L| + Σ Rₖ²/|R|.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin_models.compiled import Compiled
from dialin_models.protocols import Floats
from dialin_models.trees.bins import MOST_BINS, Bins, Codes, Places, partition
from dialin_models.trees.model import Tree

_NODE = np.dtype([(name, np.int64) for name in ("begin", "end", "left", "feature", "bin")])
# A row adds `amount`, which is its target times its weight, to one column of the sums.
_ROW = np.dtype([("amount", np.float64), ("weight", np.float32), ("column", np.uint32)])
_LEFT, _ALL = MOST_BINS, MOST_BINS + 1  # rows of the sums, after one for each bin
_FEW_BINS = 16  # up to here, sorting a node's bins is quicker than looking through all


class Grower:
    """Holds the memory that one fit's trees share. Each row's target counts in one of `outputs` columns."""

    def __init__(
        self,
        bins: Bins,
        columns: NDArray[Any],
        targets: Floats,
        outputs: int,
        min_leaf: int,
        feature_share: float,
    ) -> None:
        features, rows = bins.codes.shape
        self._bins, self._targets, self._rows = bins, targets, np.zeros(rows, _ROW)
        self._rows["column"] = columns
        self._nodes = np.zeros(2 * rows, _NODE)
        self._leaves = np.empty((rows // min_leaf + 1, outputs))
        self._sums = np.zeros((_ALL + 1, outputs + 1))  # the last column sums the weights
        self._orders = [np.arange(size, dtype=np.uint32) for size in (rows, features, MOST_BINS + 1)]
        self._rules = int(min_leaf), max(1, math.floor(feature_share * features))

    def grow(self, bagged: bool, rng: np.random.Generator) -> Tree:
        """A `bagged` tree takes the best thresholds for a bootstrap sample; any other, random ones for all rows."""
        size = len(self._rows)
        weights = np.bincount(rng.integers(size, size=size), minlength=size) if bagged else np.ones(size)
        self._rows["weight"], self._rows["amount"] = weights, weights * self._targets
        data = self._bins.codes, self._rows, np.flatnonzero(weights).astype(np.uint32)
        state = rng.integers(2**63, size=1, dtype=np.uint64)
        spare, features, present = self._orders
        count = _grow(
            *data,
            self._nodes,
            self._leaves,
            spare,
            features,
            self._sums,
            present,
            *self._rules,
            bagged,
            state,
        )
        nodes = self._nodes[:count]
        feature, left = nodes["feature"].astype(np.int32), nodes["left"].astype(np.int32)
        return Tree(
            feature, self._bins.edges[feature, nodes["bin"]], left, self._leaves[: count // 2 + 1].copy()
        )


@Compiled
def _grow(
    codes: Codes,
    rows: NDArray[Any],
    places: Places,
    nodes: NDArray[Any],
    leaves: Floats,
    spare: Places,
    features: Places,
    sums: Floats,
    present: Places,
    min_leaf: int,
    tried: int,
    bagged: bool,
    state: NDArray[np.uint64],
) -> int:
    outputs = leaves.shape[1]
    nodes[0].begin, nodes[0].end = 0, len(places)
    count, done, ended = 1, 0, 0
    while done < count:
        node, done = nodes[done], done + 1
        own = places[node.begin : node.end]
        best, wanted = -1.0, tried * (_total(sums, rows, own) and sums[_ALL, outputs] >= 2 * min_leaf)
        for drawn in range(len(features)):
            if not wanted:
                break
            pick = drawn + _below(len(features) - drawn, state)
            feature, features[pick] = features[pick], features[drawn]
            features[drawn], cells = feature, codes[feature]
            if bagged:
                merit, last_bin = _best_cut(sums, present, cells, rows, own, min_leaf)
            else:
                merit, last_bin = _random_cut(sums, cells, rows, own, min_leaf, state)
            wanted -= last_bin >= 0  # a constant feature does not count as tried
            if merit > best:
                best, node.feature, node.bin = merit, feature, last_bin
        node.left = count * (best >= 0)
        if node.left:
            middle = node.begin + partition(own, spare, codes[node.feature], node.bin)
            nodes[count].begin, nodes[count].end = node.begin, middle
            nodes[count + 1].begin, nodes[count + 1].end = middle, node.end
            count += 2
        else:
            for output in range(outputs):
                leaves[ended, output] = sums[_ALL, output] / sums[_ALL, outputs]
            ended += 1
    return count


@Compiled
def _total(sums: Floats, rows: NDArray[Any], own: Places) -> bool:
    """Sums a node's rows, and says whether their targets differ."""
    for output in range(sums.shape[1]):
        sums[_ALL, output] = 0.0
    first, size, mixed = rows[own[0]], 0.0, False
    for place in own:
        row = rows[place]
        sums[_ALL, row.column] += row.amount
        size += row.weight
        mixed |= (row.column != first.column) | (row.amount * first.weight != first.amount * row.weight)
    sums[_ALL, -1] = size
    return mixed


@Compiled
def _random_cut(
    sums: Floats, cells: Codes, rows: NDArray[Any], own: Places, min_leaf: int, state: NDArray[np.uint64]
) -> tuple[float, int]:
    """A split's merit, and its last bin on the left. The bin is -1 if all rows share one."""
    low = high = cells[own[0]]
    for place in own:
        low, high = min(low, cells[place]), max(high, cells[place])
    if low == high:
        return -1.0, -1
    cut, size = low + _below(high - low, state), 0
    for output in range(sums.shape[1]):
        sums[_LEFT, output] = 0.0
    if sums.shape[1] == 2:  # a single sum can stay in a register
        amount = 0.0
        for place in own:
            amount, size = amount + rows[place].amount * (cells[place] <= cut), size + (cells[place] <= cut)
        sums[_LEFT, 0] = amount
    else:
        for place in own:
            sums[_LEFT, rows[place].column] += rows[place].amount * (cells[place] <= cut)
            size += cells[place] <= cut
    sums[_LEFT, -1] = size
    return _merit(sums, min_leaf), cut


@Compiled
def _best_cut(
    sums: Floats, present: Places, cells: Codes, rows: NDArray[Any], own: Places, min_leaf: int
) -> tuple[float, int]:
    """As `_random_cut`. The bins' sums are zero before and after."""
    used = 0
    for place in own:
        code, row = cells[place], rows[place]
        present[np.uint32(used)] = code
        used += sums[code, -1] == 0
        sums[code, row.column] += row.amount
        sums[code, -1] += row.weight
    if used > _FEW_BINS:
        used = 0
        for number in range(MOST_BINS):
            present[np.uint32(used)] = number
            used += sums[number, -1] > 0
    else:
        for end in range(1, used):
            moved, at = present[end], end
            while at and present[at - 1] > moved:
                present[at], at = present[at - 1], at - 1
            present[at] = moved
    best, last_bin = -1.0, min(used - 2, 0)
    for output in range(sums.shape[1]):
        sums[_LEFT, output] = 0.0
    for at in range(used):
        for output in range(sums.shape[1]):
            sums[_LEFT, output] += sums[present[at], output]
            sums[present[at], output] = 0.0
        merit = _merit(sums, min_leaf)
        if merit > best:
            best, last_bin = merit, (int(present[at]) + int(present[at + 1]) - 1) // 2
    return best, last_bin


@Compiled
def _merit(sums: Floats, min_leaf: int) -> float:
    size, rest = sums[_LEFT, -1], sums[_ALL, -1] - sums[_LEFT, -1]
    left = right = 0.0
    for output in range(sums.shape[1] - 1):
        left += sums[_LEFT, output] ** 2
        right += (sums[_ALL, output] - sums[_LEFT, output]) ** 2
    return (left * rest + right * size) / (size * rest) if min(size, rest) >= min_leaf else -1.0


@Compiled
def _below(bound: int, state: NDArray[np.uint64]) -> int:
    """A random whole number under `bound`, from the high bits of Knuth's 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(state[0] >> np.uint64(33)) * bound >> 31)
