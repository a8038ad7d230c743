"""Categories: a column for each common value, or the mean target of each value. A gap is one more value."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin_models.protocols import Floats, State
from dialin_models.reading.matching import Labels
from dialin_models.table import Column, Rows

ONE_HOT = 48  # the commonest values that get a column each
_FEW = 3  # up to here, trees do as well with a column for each value
_SMOOTHING = 10  # rows' worth of the overall mean in each value's mean
_CROSS_FOLDS = 5
_MOST_CLASSES = 8


def width(values: int, rows: int, classes: int, compact: bool) -> int:
    """About how many features a column with so many values becomes."""
    own = _own_columns(values, rows, compact)
    return own + (own < values - 1) * (min(classes, _MOST_CLASSES) if classes > 2 else 1)


def _own_columns(values: int, rows: int, compact: bool) -> int:
    if values <= 2:
        return 1
    return (values if values <= _FEW else 0) if compact else min(values, ONE_HOT if rows < 200_000 else 16)


def target_columns(y: NDArray[Any], classes: int) -> Floats:
    """(rows, k): the standardized target, or the commonest classes as zeros and ones."""
    if classes > 2:
        return np.asarray(
            y[:, None] == np.argsort(-np.bincount(y), kind="stable")[:_MOST_CLASSES], np.float64
        )
    return np.asarray(((y - y.mean()) / (y.std() or 1))[:, None])


@dataclass(frozen=True)
class Categories:
    levels: list[str]
    """Commonest first; "" is the gap."""
    own: int
    """How many of the first levels have a column of their own."""
    means: Floats
    """(levels + 1, k): how far each level's targets lie from the overall mean. The last is for a new level."""

    @classmethod
    def fit(
        cls, column: Column, rows: Rows, targets: Floats, units: Rows, compact: bool
    ) -> tuple["Categories", Floats]:
        """Also gives `means` for each training row, from other rows' targets only.

        With a row's own target in it, a rare value's mean would look far more telling than it is.
        """
        seen, first, codes, counts = np.unique(column.values[rows], True, True, True)
        order = np.lexsort((first, -counts))
        codes, counts = np.argsort(order)[codes], counts[order]
        levels = [column.levels[code] if code >= 0 else "" for code in seen[order]]
        own = min(_own_columns(len(levels), len(rows), compact), max(1, int((counts > 1).sum())))
        if counts[own:].sum() <= 0.01 * len(rows) * (not compact) or len(levels) <= 2:
            return cls(levels, own, np.zeros((len(levels) + 1, 0))), np.zeros((len(rows), 0))

        centred = targets - targets.mean(axis=0)
        part = np.unique(units, return_inverse=True)[1] % _CROSS_FOLDS
        cells, size = codes * _CROSS_FOLDS + part, len(levels) * _CROSS_FOLDS
        sums = np.stack([np.bincount(cells, one, size) for one in centred.T], axis=1)
        sums = sums.reshape(len(levels), _CROSS_FOLDS, -1)
        sizes = np.bincount(cells, minlength=size).reshape(len(levels), _CROSS_FOLDS, 1)
        total, count = sums.sum(axis=1, keepdims=True), sizes.sum(axis=1, keepdims=True)
        means, from_others = total / (count + _SMOOTHING), (total - sums) / (count - sizes + _SMOOTHING)
        # Among few well-filled values, one row moves no mean, and a tree is better served by one value each.
        common = len(levels) <= 64 and len(rows) >= 30 * len(levels)
        for_rows = means[codes, 0] if common else from_others[codes, part]
        return cls(levels, own, np.vstack([means[:, 0], np.zeros(targets.shape[1])])), for_rows

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self.levels)

    @property
    def width(self) -> int:
        return self.own + len(self.means.T)

    def names(self, column: str) -> list[str]:
        own = [f"{column}={level or '(gap)'}" for level in self.levels[: self.own]]
        return own + [f"{column} (mean target)"] * self.means.shape[1]

    def write(self, column: Column, rows: Rows, out: NDArray[Any]) -> None:
        """`out` is (width, rows)."""
        cells = column.values[rows] + 1
        places, used = np.zeros(len(column.levels) + 1, np.intp), np.flatnonzero(np.bincount(cells))
        places[used] = [self._labels.find(column.levels[code - 1] if code else "") for code in used.tolist()]
        codes = places[cells]
        out[: self.own] = np.arange(self.own)[:, None] == codes
        out[self.own :] = self.means[codes].T
        if self.own == 1 and len(self.levels) == 2:
            out[0, codes < 0] = 0.5  # a new value is neither of the two

    def state(self) -> State:
        return State({"means": self.means}, {"levels": self.levels, "own": self.own})
