"""Features as bin numbers, so that a split is found by counting instead of sorting."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dialin_models.compiled import Compiled
from dialin_models.protocols import Floats, Training

MOST_BINS = 255
_EDGE_SAMPLE = 200_000  # rows

Codes = NDArray[np.uint8]
Places = NDArray[np.uint32]  # unsigned, which spares compiled code the test for a negative index


@dataclass(frozen=True)
class Bins:
    codes: Codes
    """(features, rows)."""
    edges: Floats
    """(features, bins): the largest value that falls in each bin. Infinite from a feature's last bin on."""


def binned(data: Training, bins: int) -> Bins:
    """Bins with about equal numbers of rows. The trials on one fold share them."""
    key = f"bins {bins}"
    if key not in data.kept:
        data.kept[key] = _cut(data.x, bins)
    found: Bins = data.kept[key]
    return found


def _cut(x: Floats, bins: int) -> Bins:
    found = Bins(np.empty(x.shape[::-1], np.uint8), np.full((x.shape[1], bins), np.inf))
    for cells, codes, edges in zip(x.T, found.codes, found.edges, strict=True):
        ordered = np.sort(cells[:: 1 + len(cells) // _EDGE_SAMPLE]).astype(np.float64)
        lasts = np.flatnonzero(np.diff(ordered))  # of each value but the largest
        if len(lasts) >= bins:
            lasts = lasts[_last_values(np.diff(np.r_[-1, lasts, len(ordered) - 1]), bins)]
        edges[: len(lasts)] = (ordered[lasts] + ordered[lasts + 1]) / 2
        _look_up(np.ascontiguousarray(cells, np.float64), np.r_[edges, np.full(256 - bins, np.inf)], codes)
    return found


def _last_values(counts: NDArray[np.intp], bins: int) -> NDArray[np.intp]:
    """Which of the sorted values, each with `counts` rows, end a bin.

    A value can fill only one bin. So in a column that is mostly zeros, the rest get all the other bins.
    """
    largest = np.sort(counts)[::-1][:bins]
    others = counts.sum() - np.cumsum(largest) + largest
    size = (others / (bins - np.arange(bins))).min()  # of a bin, once each larger value has its own
    filled = np.cumsum(np.minimum(counts, size))[:-1] / size
    ends = np.searchsorted(filled, np.arange(1, bins) - 1e-9)
    return np.unique(ends.clip(max=len(filled) - 1))


@Compiled
def _look_up(cells: Floats, edges: Floats, codes: Codes) -> None:
    """Bisects 256 edges with no branch to guess, which is several times as fast as `np.searchsorted`."""
    for row in range(len(cells)):
        code = 0
        for power in range(7, -1, -1):
            code += (edges[np.uint8(code + (1 << power) - 1)] < cells[row]) << power
        codes[row] = code


@Compiled
def partition(rows: Places, spare: Places, codes: Codes, last_bin: int) -> int:
    """Moves the rows with a code up to `last_bin` to the front, in their order, and counts them."""
    left = right = np.uint32(0)
    for row in rows:
        goes_right = np.uint32(codes[row] > last_bin)
        rows[left], spare[right] = row, row  # both, so that there is no branch to guess
        left, right = np.uint32(left + 1 - goes_right), np.uint32(right + goes_right)
    for place in range(right):
        rows[left + np.uint32(place)] = spare[place]
    return int(left)
