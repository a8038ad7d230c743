"""What may follow encoding: polynomial terms, keeping the most telling features, principal components."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.errors import TrialFailed
from dialin_models.matrices import centred_gram, dense, side_by_side, variation
from dialin_models.protocols import Floats, Matrix, State

MOST_TERMS = 20_000
MOST_CELLS = 250_000_000


def term_count(numbers: int, degree: int) -> int:
    return math.comb(numbers + degree, degree) - 1


@dataclass(frozen=True)
class Polynomial:
    """Replaces the first `numbers` features by all their products: x1, x2, x1², x1·x2, x2², ..."""

    numbers: int
    degree: int
    shift: Floats
    factor: Floats

    @classmethod
    def fit(cls, x: Matrix, numbers: int, degree: int, standardize: bool) -> "Polynomial":
        count = term_count(numbers, degree)
        if count > MOST_TERMS or count * x.shape[0] > MOST_CELLS:
            raise TrialFailed(
                f"Degree {degree} makes {count:,} features of {numbers} numbers. Lower the degree."
            )
        plain = cls(numbers, degree, np.zeros(count), np.ones(count))
        if not standardize:
            return plain
        terms = plain._terms(x[:: 1 + x.shape[0] // 20_000])
        spread = terms.std(axis=1)
        return cls(numbers, degree, terms.mean(axis=1), 1 / np.where(spread > 1e-9, spread, np.inf))

    def _terms(self, x: Matrix) -> Floats:
        terms = np.empty((len(self.shift), x.shape[0]))
        terms[: self.numbers] = dense(x[:, : self.numbers]).T
        # The terms of one degree that begin with x_j are x_j times those of the degree below from x_j on.
        starts, end = list(range(self.numbers)), self.numbers
        for _ in range(self.degree - 1):
            at = end
            for first, start in enumerate(starts):
                np.multiply(terms[start:end], terms[first], out=terms[at : at + end - start])
                starts[first], at = at, at + end - start
            end = at
        return terms

    def apply(self, x: Matrix) -> Matrix:
        terms = self._terms(x)
        terms -= self.shift[:, None]
        terms *= self.factor[:, None]
        return side_by_side([terms.T, x[:, self.numbers :]])

    def names(self, names: list[str]) -> list[str]:
        terms = (
            Counter(term)
            for degree in range(1, self.degree + 1)
            for term in combinations_with_replacement(names[: self.numbers], degree)
        )
        spelled = [
            "·".join(name + f"^{power}" * (power > 1) for name, power in term.items()) for term in terms
        ]
        return spelled + names[self.numbers :]

    def state(self) -> State:
        return State(
            {"shift": self.shift, "factor": self.factor}, {"numbers": self.numbers, "degree": self.degree}
        )


@dataclass(frozen=True)
class Selection:
    """Keeps the features that explain most of the target each by itself, as an F test ranks them."""

    kept: NDArray[np.int64]
    to_dense: bool

    @classmethod
    def fit(
        cls, x: Matrix, y: NDArray[Any], classes: int, count: int, spared: int, to_dense: bool
    ) -> "Selection":
        """The first `spared` features are kept whatever they explain."""
        if classes:
            targets = (y[:, None] == np.arange(classes)) / np.sqrt(
                np.maximum(np.bincount(y, minlength=classes), 1)
            )
        else:
            targets = y[:, None]
        total = variation(x, np.asarray(x.mean(axis=0, dtype=np.float64)))
        explained = np.square(x.T @ (targets - targets.mean(axis=0)).astype(x.dtype), dtype=np.float64).sum(
            axis=1
        )
        merit = explained / np.where(total > 0, total, np.inf)
        merit[:spared] = np.inf
        return cls(np.sort(np.argsort(-merit, kind="stable")[:count]), to_dense)

    def apply(self, x: Matrix) -> Matrix:
        return dense(x[:, self.kept]) if self.to_dense else x[:, self.kept]

    def names(self, names: list[str]) -> list[str]:
        return [names[at] for at in self.kept]

    def state(self) -> State:
        return State({"kept": self.kept}, {"to_dense": self.to_dense})


@dataclass(frozen=True)
class Components:
    """The leading principal components that together hold a given share of the variance."""

    axes: Floats
    offset: Floats

    @classmethod
    def fit(cls, x: Floats, share: float) -> "Components":
        mean = x.mean(axis=0, dtype=np.float64)
        if x.shape[1] > len(x):
            _, sizes, rotation = np.linalg.svd(x - mean, full_matrices=False)
            variances, axes = sizes**2, rotation.T
        else:
            variances, axes = np.linalg.eigh(centred_gram(x, mean))
            variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1]
        count = 1 + int(np.searchsorted(np.cumsum(variances), share * variances.sum()))
        return cls(np.ascontiguousarray(axes[:, :count], x.dtype), (mean @ axes[:, :count]).astype(x.dtype))

    def apply(self, x: Matrix) -> Matrix:
        return x @ self.axes - self.offset

    def names(self, names: list[str]) -> list[str]:
        return [f"component {at + 1}" for at in range(self.axes.shape[1])]

    def state(self) -> State:
        return State(dict(vars(self)))


Step = Polynomial | Selection | Components
STEPS: dict[str, type[Step]] = {"polynomial": Polynomial, "selection": Selection, "components": Components}
