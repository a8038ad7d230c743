"""Which of many results no other beats in every objective."""

import numpy as np

from dialin_server.search.axes import Floats, Mask

BLOCK = 256


def pareto_mask(losses: Floats) -> Mask:
    """Whether each row of (n, k) losses is dominated by no other. Equal rows do not dominate each other."""
    losses = np.asarray(losses, dtype=float)
    if len(losses) == 0:
        return np.zeros(0, dtype=bool)
    order = np.lexsort(losses.T[::-1])
    ordered = losses[order]
    first = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    # Among distinct rows in this order, a row is dominated if an earlier one is no worse in the rest.
    rest = ordered[first, 1:]
    kept = _below_all_earlier(rest[:, 0]) if rest.shape[1] == 1 else _undominated(rest)
    mask = np.empty(len(losses), dtype=bool)
    mask[order] = kept[np.cumsum(first) - 1]
    return mask


def _below_all_earlier(column: Floats) -> Mask:
    return np.append(True, column[1:] < np.minimum.accumulate(column)[:-1])


def _undominated(rows: Floats) -> Mask:
    """Settle the first block of rows among themselves, drop all later rows that they beat, and repeat."""
    kept = np.zeros(len(rows), dtype=bool)
    alive, columns = np.arange(len(rows)), np.ascontiguousarray(rows.T)
    while len(alive):
        head = columns[:, :BLOCK]
        front = ~np.triu(_no_worse(head, head), 1).any(axis=0)
        kept[alive[:BLOCK][front]] = True
        later = ~_no_worse(head[:, front], columns[:, BLOCK:]).any(axis=0)
        alive, columns = alive[BLOCK:][later], columns[:, BLOCK:][:, later]
    return kept


def _no_worse(these: Floats, those: Floats) -> Mask:
    no_worse = np.ones((these.shape[1], those.shape[1]), dtype=bool)
    for mine, theirs in zip(these, those, strict=True):
        no_worse &= mine[:, None] <= theirs
    return no_worse
