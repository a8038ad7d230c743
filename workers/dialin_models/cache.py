"""A bounded store for what trials share. The least recently used entry goes first."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import numpy as np

Entry = TypeVar("Entry")


def array_bytes(thing: object, seen: set[int] | None = None) -> int:
    """The memory of the arrays and strings that `thing` holds, each counted once."""
    seen = set() if seen is None else seen
    while isinstance(thing, np.ndarray) and isinstance(thing.base, np.ndarray):
        thing = thing.base
    if id(thing) in seen or callable(thing):
        return 0
    seen.add(id(thing))
    if isinstance(thing, np.ndarray):
        return thing.nbytes
    if isinstance(thing, dict | list | tuple):
        items = list(thing.values()) if isinstance(thing, dict) else thing
        if len(items) > 100 and isinstance(items[0], str | int):
            return 80 * len(items)  # a vocabulary
        return sum(array_bytes(item, seen) for item in items)
    return array_bytes(getattr(thing, "__dict__", None), seen) if hasattr(thing, "__dict__") else 0


class Cache(Generic[Entry]):
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._entries: OrderedDict[Hashable, Entry] = OrderedDict()
        self._sizes: dict[Hashable, int] = {}

    def get(self, key: Hashable, make: Callable[[], Entry], expected: int) -> Entry:
        """Room for `expected` bytes is made before the entry is, so that the two never add up."""
        if key not in self._entries:
            self._shrink(self.budget - expected)
            self._entries[key] = make()
        self._entries.move_to_end(key)
        self._sizes.pop(key, None)  # it may grow while it is in use
        return self._entries[key]

    def _shrink(self, budget: int) -> None:
        for key in self._entries.keys() - self._sizes.keys():
            self._sizes[key] = array_bytes(self._entries[key])
        while self._entries and sum(self._sizes.values()) > budget:
            del self._sizes[self._entries.popitem(last=False)[0]]

    def clear(self) -> None:
        self._entries.clear()
        self._sizes.clear()
