"""Calls that wait for the same study are served together, so that they share a transaction and its sync."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

from dialin.errors import StorageFull, Unavailable

Call = TypeVar("Call")
Result = TypeVar("Result")
Work = Callable[[Sequence[Call]], Iterable[tuple[int, Result]]]
"""Yields each call's place and result, as soon as that is stored."""

MOST_CALLS = 32  # in one batch, whose first caller waits for the last


class Batch(Generic[Call, Result]):
    def __init__(self) -> None:
        self._waiting: deque[tuple[Call, Future[Result]]] = deque()

    def add(self, call: Call) -> Future[Result]:
        future: Future[Result] = Future()
        self._waiting.append((call, future))
        return future

    def serve(self, work: Work[Call, Result]) -> None:
        """Settles the futures of the calls that have waited longest."""
        _serve([self._waiting.popleft() for _ in range(min(len(self._waiting), MOST_CALLS))], work)


def _serve(calls: list[tuple[Call, Future[Result]]], work: Work[Call, Result]) -> None:
    try:
        for place, result in work([call for call, _ in calls]):
            calls[place][1].set_result(result)
    except Exception as error:
        concerns_all = len(calls) == 1 or isinstance(error, Unavailable | StorageFull)
        for call, future in calls:
            if future.done():
                continue
            if concerns_all:
                future.set_exception(error)
            else:  # one call's fault must not fail the others
                _serve([(call, future)], work)
