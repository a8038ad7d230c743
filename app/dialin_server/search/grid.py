"""Every combination of a space, each found from its index without listing the others."""

import math
from collections.abc import Iterator
from itertools import pairwise

from dialin.errors import InvalidSpace
from dialin.wire.base import Params, canonical
from dialin_server.search.axes import Discrete, Stepped, levels_of
from dialin_server.search.cube import Cube

MOST_STATES = 20_000

Closed = frozenset[str]  # later parameters whose condition has already failed
Run = tuple[int, int, Closed]  # (first index, count, what these values close)


class Grid:
    """Counts combinations by dynamic programming over the parameters, and unranks with those counts.

    The state between two parameters is the set of later ones that are already ruled out. Children follow
    their parents directly, which keeps the states few.
    """

    def __init__(self, cube: Cube, coarse: bool) -> None:
        self.cube = cube
        self.levels = {
            name: levels_of(axis, cube.space[name], coarse)
            for name, axis in zip(cube.names, cube.axes, strict=True)
        }
        paths: dict[str, tuple[int, ...]] = {}
        children: dict[str, list[str]] = {name: [] for name in cube.names}
        for name in cube.order:
            paths[name] = (*max((paths[p] for p in cube.conditions[name]), default=()), cube.column[name])
            for parent in cube.conditions[name]:
                children[parent].append(name)
        self.order = sorted(cube.names, key=paths.__getitem__)

        self._moves: list[dict[Closed, list[Run]]] = []
        states = {Closed()}
        for name in self.order:
            runs, absent = self._runs(name, children[name]), [(0, 1, Closed(children[name]))]
            moves = {
                state: [(at, n, state - {name} | shut) for at, n, shut in (absent if name in state else runs)]
                for state in states
            }
            self._moves.append(moves)
            states = {after for options in moves.values() for _, _, after in options}
            if len(states) > MOST_STATES:
                raise InvalidSpace(f"{name}: too many conditions cross here to list every combination.")

        self._counts = [{Closed(): 1}]
        for moves in reversed(self._moves):
            later = self._counts[0]
            here = {state: sum(n * later[after] for _, n, after in moves[state]) for state in moves}
            self._counts.insert(0, here)
        self.size = self._counts[0][Closed()]

        # A stride near size/φ visits the grid evenly, so a budget that ends early has seen all of its parts.
        self._stride = (math.isqrt(5 * self.size**2) - self.size) // 2
        while math.gcd(self._stride, self.size) != 1:
            self._stride += 1

    def walk(self, start: int) -> Iterator[tuple[int, Params]]:
        """Each position from `start` on, with a value for every parameter, active or not."""
        for position in range(start, self.size):
            yield position, self._unrank(position * self._stride % self.size)

    def _unrank(self, index: int) -> Params:
        values, state = {}, Closed()
        for name, moves, later in zip(self.order, self._moves, self._counts[1:], strict=True):
            for first, count, after in moves[state]:
                if index < count * later[after]:
                    offset, index = divmod(index, later[after])
                    values[name], state = self.levels[name].value(first + offset), after
                    break
                index -= count * later[after]
        return values

    def _runs(self, name: str, children: list[str]) -> list[Run]:
        """The values of a parameter, cut into runs that close the same children."""
        levels = self.levels[name]
        cuts = {0, levels.size}
        for child in children:
            for value in (self.cube.space[child].when or {})[name]:
                cuts.update(_neighbours(levels, value))
        starts = sorted(cuts)
        runs = []
        for first, end in pairwise(starts):
            value = canonical(levels.value(first))
            closed = Closed(child for child in children if value not in self.cube.conditions[child][name])
            runs.append((first, end - first, closed))
        return runs


def _neighbours(levels: Discrete, value: float) -> list[int]:
    """The cuts on both sides of the level that is nearest to `value`."""
    if isinstance(levels, Stepped):
        index = round((value - levels.low) / levels.step)
    else:
        index = int(levels.index(levels.encode(value)))
    return [index, index + 1]
