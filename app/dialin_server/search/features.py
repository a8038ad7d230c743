"""Points of the cube as the Gaussian process sees them."""

from dataclasses import dataclass

import numpy as np

from dialin_server.search.axes import Floats
from dialin_server.search.cube import Box, Cube

# The share of each Legendre polynomial, of degree 1 to 4, in a parameter's main effect.
SHAPE = np.array([1.0, 0.75, 0.27, 0.19]) / 1.29 * np.sqrt([3, 5, 7, 9])


@dataclass(frozen=True)
class Rows:
    place: Floats  # (n, a): coordinates between which the kernel measures distance
    effects: Floats  # (n, b): basis functions of one parameter each
    hints: Floats  # (n, c): other models' opinions, whose weights are learned

    def __getitem__(self, which: np.typing.ArrayLike | slice) -> "Rows":
        return Rows(self.place[which], self.effects[which], self.hints[which])  # type: ignore[index]

    def __len__(self) -> int:
        return len(self.place)


class Features:
    """A number is centred and a choice is one-hot. An inactive parameter is 0 everywhere, so it has no effect.

    Numbers are scaled to a box, which is how a long search zooms in.
    """

    def __init__(self, cube: Cube, seen: Floats, box: Box | None = None) -> None:
        self.cube = cube
        low, high = box or cube.box()
        self._numbers = np.flatnonzero(cube.ordered)
        self._middle, self._width = ((low + high) / 2)[self._numbers], (high - low)[self._numbers]
        # A choice gets a column for each value seen so far, and one for all the others.
        self._choices = np.flatnonzero(~cube.ordered)
        values = [sorted(set(seen[~np.isnan(seen[:, j]), j].tolist())) for j in self._choices]
        self._values = np.array([value for each in values for value in each])
        self._of_value = np.repeat(self._choices, [len(each) for each in values])
        self._same_choice = (self._of_value[:, None] == self._choices).astype(float)
        self.place_owner = np.concatenate([self._numbers, self._of_value, self._choices])
        self.effect_owner = np.concatenate(
            [np.tile(self._numbers, len(SHAPE)), self._of_value, self._choices]
        )

    def __call__(self, points: Floats) -> Rows:
        offset = (points[:, self._numbers] - self._middle) / self._width
        active = ~np.isnan(offset)
        offset = np.where(active, offset, 0.0)
        known = (points[:, self._of_value] == self._values).astype(float)
        other = ~np.isnan(points[:, self._choices]) - known @ self._same_choice
        u = np.minimum(np.maximum(2 * offset, -1.1), 1.1)  # polynomials explode outside their range
        square = u * u
        legendre = (
            u,
            (1.5 * square - 0.5) * active,
            u * (2.5 * square - 1.5),
            ((4.375 * square - 3.75) * square + 0.375) * active,
        )
        return Rows(
            place=np.concatenate([offset, known * 0.5**0.5, other * 0.5**0.5], axis=1),
            effects=np.concatenate([*map(np.multiply, SHAPE, legendre), known, other], axis=1),
            hints=np.empty((len(points), 0)),
        )
