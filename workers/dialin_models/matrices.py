"""Small operations that work on dense and sparse matrices alike. SciPy loads only for sparse ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from dialin_models.protocols import Floats, Matrix


def is_sparse(x: Matrix) -> bool:
    return not isinstance(x, np.ndarray)


def dense(x: Matrix) -> Floats:
    return np.asarray(x.toarray() if is_sparse(x) else x)


def side_by_side(blocks: Sequence[Matrix]) -> Matrix:
    blocks = [block for block in blocks if block.shape[1]] or blocks[:1]
    if len(blocks) == 1:
        return blocks[0]
    if not any(map(is_sparse, blocks)):
        return np.hstack(blocks)
    from scipy import sparse

    return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")


def stacked(upper: Matrix, lower: Matrix) -> Matrix:
    if not is_sparse(upper):
        return np.vstack([upper, lower])
    from scipy import sparse

    return sparse.vstack([upper, lower], format="csr")


def row_blocks(rows: int, width: int, cells: int = 1_000_000) -> Iterator[slice]:
    """Slices of rows with about `cells` cells each."""
    step = max(1, cells // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def centred_gram(x: Floats, mean: Floats, weights: Floats | None = None) -> Floats:
    """Σᵢ wᵢ (xᵢ − mean)(xᵢ − mean)ᵀ in the precision of `mean`, without a centred copy of x."""
    gram = np.zeros((x.shape[1],) * 2)
    for rows in row_blocks(len(x), x.shape[1], max(100_000, 4 * gram.size)):
        block = x[rows] - mean
        if weights is not None:
            block *= np.sqrt(weights[rows, None])
        gram += block.T @ block
    return gram


def softmax(scores: Floats) -> Floats:
    shifted = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(shifted / shifted.sum(axis=1, keepdims=True))


def probabilities(scores: Floats) -> Floats:
    """(rows, classes) from log odds; a single column holds those of the second class of two."""
    if scores.shape[1] > 1:
        return softmax(scores)
    odds = np.exp(scores[:, 0].clip(-80, 80))
    against = 1 / (1 + odds)
    return np.array([against, odds * against]).T


def squared_distances(x: Floats, others: Floats) -> Floats:
    """(rows of x, rows of others)."""
    distances = (-2 * x) @ others.T
    distances += np.einsum("ij,ij->i", x, x)[:, None]
    distances += np.einsum("ij,ij->i", others, others)
    return distances


def variation(x: Matrix, mean: Floats) -> Floats:
    """Σᵢ (xᵢ − mean)² for each feature; 0 where only rounding error is left."""
    squares = x.multiply(x).sum(axis=0) if is_sparse(x) else np.einsum("ij,ij->j", x, x, dtype=np.float64)
    centred = squares - x.shape[0] * np.square(mean)
    return np.where(centred > 1e-12 * squares, centred, 0.0)
