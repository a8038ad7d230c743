"""What every strategy looks like to the engine."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from dialin_server.search.axes import Floats
from dialin_server.search.records import Memo


class Strategy(Protocol):
    def suggest(self, number: int, rng: np.random.Generator, memo: Memo) -> Iterator[Floats]:
        """Batches of points without NaN, best first. Notes for the next call are written to `memo`.

        The engine takes the first point that is new and obeys the rules, and draws at random if none is.
        """
        ...
