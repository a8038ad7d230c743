"""A fold's matrix with the factorizations that every λ can share. They are made once, when first needed."""

from functools import cached_property

import numpy as np

from dialin_models.matrices import centred_gram, is_sparse, variation
from dialin_models.protocols import Floats, Training

LARGEST_FACTORIZATION = 2500  # past this side length, iterating costs less than one eigendecomposition


class Design:
    """Stands for the centred matrix Xc = X − mean, which is never formed where it would be large."""

    def __init__(self, data: Training) -> None:
        self.x = data.x
        self.rows, self.features = data.x.shape
        self.mean: Floats = np.asarray(data.x.mean(axis=0, dtype=np.float64))
        small = not is_sparse(data.x) and min(data.x.shape) <= LARGEST_FACTORIZATION
        self.tall = small and self.features <= self.rows
        self.wide = small and not self.tall

    @classmethod
    def of(cls, data: Training) -> "Design":
        if "design" not in data.kept:
            data.kept["design"] = cls(data)
        design: Design = data.kept["design"]
        return design

    def times(self, weights: Floats) -> Floats:
        """Xc · weights."""
        return np.asarray(self.x @ weights.astype(self.x.dtype, copy=False) - self.mean @ weights)

    def transposed_times(self, values: Floats) -> Floats:
        """Xcᵀ · values."""
        product = self._transposed @ values.astype(self.x.dtype, copy=False)
        return np.asarray(product - np.multiply.outer(self.mean, values.sum(axis=0)))

    @cached_property
    def _transposed(self) -> Floats:
        return self.x.T  # type: ignore[no-any-return]

    @cached_property
    def spread(self) -> Floats:
        """Each feature's standard deviation."""
        return np.asarray(np.sqrt(variation(self.x, self.mean) / self.rows))

    @cached_property
    def gram(self) -> Floats:
        return centred_gram(self.x, self.mean)

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues of XcᵀXc that are not zero, and their eigenvectors (features, rank)."""
        if self.tall:
            return _nonzero(*np.linalg.eigh(self.gram))
        centred = self.x - self.mean
        values, vectors = _nonzero(*np.linalg.eigh(centred @ centred.T))
        return values, centred.T @ (vectors / np.sqrt(values))


def _nonzero(values: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    kept = values > values[-1] * 1e-15 * np.sqrt(len(values))
    return values[kept], vectors[:, kept]
