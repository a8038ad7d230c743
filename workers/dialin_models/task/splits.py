"""Divides rows between training, validation and test, keeping classes even and related rows together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin_models.table import Column, Rows

_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ / golden ratio, the usual multiplier for hashing
_TIME_BLOCKS = 20


@dataclass(frozen=True)
class Splitter:
    """Each array has one entry for each row of the table."""

    units: Rows
    """Rows with the same number stay together. It is the first of those rows."""
    classes: NDArray[Any] | None = None
    times: NDArray[np.float64] | None = None

    def hold_out(self, rows: Rows, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Marks about `share` of `rows`: the latest, if there is a time column."""
        places = self._places(rows, rng, turned=False)
        held = places > 1 - share
        if held.all() or not held.any():  # a few large units
            units = self.units[rows] if self.times is None else self.times[rows]
            held = units == units[np.argmax(places)]
        return held

    def folds(self, rows: Rows, count: int, rng: np.random.Generator) -> list[tuple[Rows, Rows]]:
        """Training and validation rows. In time, each fold trains on the past and validates on what follows."""
        if count == 1:
            held = self.hold_out(rows, min(0.2, 100_000 / len(rows)), rng)
            return [(rows[~held], rows[held])]
        places = self._places(rows, rng, turned=True)
        if self.times is not None:
            parts = np.floor((places - 0.5) * 2 * count)  # the first half is only trained on
            return [(rows[parts < fold], rows[parts == fold]) for fold in reversed(range(count))]
        parts = np.floor(places * count)
        if len(np.unique(parts)) < count:
            parts = np.unique(self.units[rows], return_inverse=True)[1] % count
        return [(rows[parts != fold], rows[parts == fold]) for fold in range(count)]

    def clusters(self, rows: Rows) -> Rows:
        """Numbers from 0 that are equal for rows whose errors are not independent."""
        units = self.units[rows]
        if self.times is not None:
            units = (_middle_ranks(self.times[rows]) * _TIME_BLOCKS).astype(np.intp)
        return np.unique(units, return_inverse=True)[1]

    def _places(self, rows: Rows, rng: np.random.Generator, turned: bool) -> NDArray[np.float64]:
        """A place in (0, 1) for each row, the same within a unit, and evenly spread within each class.

        A class's only unit lands in the middle, and so in training, unless each class is `turned` at random.
        """
        if self.times is not None:
            return _middle_ranks(self.times[rows])
        _, unit_of, sizes = np.unique(self.units[rows], return_inverse=True, return_counts=True)
        strata = np.zeros(len(sizes), np.intp)
        if self.classes is not None:
            labels = self.classes[rows]
            rarity = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
            np.maximum.at(strata, unit_of, rarity[labels])  # a mixed unit goes by its rarest class
        order = rng.permutation(len(sizes))
        order = order[np.argsort(strata[order], kind="stable")]
        totals = np.bincount(strata, sizes)
        before = (np.cumsum(totals) - totals)[strata[order]]
        places = np.empty(len(sizes))
        places[order] = (np.cumsum(sizes[order]) - sizes[order] / 2 - before) / totals[strata[order]]
        if turned:
            places = (places + rng.random(len(totals))[strata]) % 1
        return places[unit_of]


def _middle_ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    _, which, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(sizes) - sizes / 2)[which] / len(values))


def first_equal(keys: NDArray[Any]) -> Rows:
    """For each row, the first row with the same key."""
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return first[which]


def record_hashes(columns: Sequence[Column], rows: Rows | slice = slice(None)) -> NDArray[np.uint64]:
    """Equal for rows that are equal in all these columns."""
    hashes = np.zeros(len(columns[0].values[rows]), np.uint64)
    for column in columns:
        cells = column.values[rows]
        if column.kind == "image":
            cells = np.array([hash(image.tobytes()) for image in cells], np.int64)
        elif column.kind != "string":
            cells = (cells + 0.0).view(np.int64)
        hashes ^= cells.astype(np.int64, copy=False).view(np.uint64)
        hashes *= _ODD
        hashes ^= hashes >> np.uint64(29)
    return hashes


def repeats(columns: Sequence[Column]) -> Rows:
    """For each row, the first row that equals it in all these columns."""
    start = record_hashes(columns[:8])
    if (np.diff(np.sort(start)) != 0).all():
        return np.arange(len(start))
    return first_equal(record_hashes(columns))


def distinct(units: Rows) -> int:
    return int((units == np.arange(len(units))).sum())


def repeats_by_chance(columns: Sequence[Column], units: Rows) -> bool:
    """Whether the columns have so few values that new rows will repeat old ones too."""
    count = distinct(units)
    if count > len(units) / 2 or any(column.kind == "image" for column in columns):
        return False
    # The chance that two rows agree everywhere, were the columns independent.
    shares = (np.unique(column.values, return_counts=True)[1] / len(units) for column in columns)
    agreement = np.prod([np.square(share).sum() for share in shares])
    return count < 20 or bool(agreement * count > 0.05)


def joined(units: Rows, others: Rows) -> Rows:
    """The smallest units that keep together what either kept together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(units))
    links = coo_array((np.ones(2 * len(rows)), (np.r_[rows, rows], np.r_[units, others])), (len(rows),) * 2)
    return first_equal(connected_components(links, directed=False)[1])
