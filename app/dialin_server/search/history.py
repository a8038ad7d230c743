"""A study's records, indexed so that a bounded sample of them costs the same however many there are.

Every index is sorted by the records' contents, so nothing depends on the order in which they came.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from dialin.wire.base import Params, canonical
from dialin_server.search.axes import Floats
from dialin_server.search.cube import Cube
from dialin_server.search.records import Record


def violation(record: Record) -> float:
    """By how much a complete trial breaks its constraints. A metric that is NaN breaks them without limit."""
    return sum(0.0 if excess <= 0 else excess if excess > 0 else np.inf for excess in record.excess)


def scattered(number: int) -> float:
    """A place in [0, 1) for each trial number. Any run of numbers covers the interval evenly."""
    return number * 0.6180339887498949 % 1


class History:
    def __init__(self, cube: Cube) -> None:
        self.cube = cube
        self.records: dict[int, Record] = {}
        self.voids = 0
        self.pending: list[int] = []
        self.finished: list[int] = []  # complete, pruned or failed
        self.curved: list[int] = []  # complete, with reports
        self.ranked: list[tuple[float, float, int]] = []  # complete: (violation, first loss, number)
        self._shuffled: list[tuple[float, int]] = []  # finished: (scattered, number)
        self._taken: Counter[str] = Counter()
        self._keys: dict[int, str] = {}
        self._entries: dict[int, list[tuple[list[Any], Any]]] = {}
        self._points: dict[int, Floats] = {}

    def fill(self, records: Iterable[Record]) -> None:
        """As `put` for each record of an empty history, with one sort in place of an insertion for each."""
        for record in records:
            self.put(record, list.append)
        for index in (self.pending, self.finished, self.curved, self.ranked, self._shuffled):
            index.sort()

    def put(self, record: Record, insert: Callable[[list[Any], Any], None] = insort) -> None:
        number, key = record.number, canonical(record.params)
        if (old := self.records.get(number)) is not None:
            self._count(old, self._keys[number], -1)
            for index, entry in self._entries[number]:
                del index[bisect_left(index, entry)]
            if key != self._keys[number]:
                self._points.pop(number, None)
        self.records[number], self._keys[number] = record, key
        self._count(record, key, +1)
        self._entries[number] = list(self._places(record))
        for index, entry in self._entries[number]:
            insert(index, entry)

    def has(self, params: Params) -> bool:
        return self._taken.get(canonical(params), 0) > 0

    def points(self, numbers: Iterable[int]) -> Floats:
        rows = []
        for number in numbers:
            if number not in self._points:
                self._points[number] = self.cube.encode(self.records[number].params)
            rows.append(self._points[number])
        return np.array(rows).reshape(len(rows), self.cube.dims)

    def sample(self, best: int, latest: int, spread: int) -> list[int]:
        """The numbers of the best finished trials, the latest, and an even sample of all, in rising order."""
        if len(self.finished) <= best + latest + spread:
            return list(self.finished)
        numbers = {number for _, _, number in self.ranked[:best]}
        numbers.update(self.finished[len(self.finished) - latest :])
        numbers.update(number for _, number in self._shuffled[:spread])
        return sorted(numbers)

    def _count(self, record: Record, key: str, change: int) -> None:
        if record.status == "void":
            self.voids += change
        else:
            self._taken[key] += change

    def _places(self, record: Record) -> Iterator[tuple[list[Any], Any]]:
        number = record.number
        if record.status == "pending":
            yield self.pending, number
        if record.status in ("complete", "pruned", "failed"):
            yield self.finished, number
            yield self._shuffled, (scattered(number), number)
        if record.status == "complete":
            yield self.ranked, (violation(record), record.losses[0], number)
            if record.curve:
                yield self.curved, number
