"""Finds columns that give the target away. Only search rows are looked at."""

import numpy as np

from dialin_models.matrices import row_blocks
from dialin_models.protocols import Floats
from dialin_models.task.job import Job

_SAMPLE = 3000
_FEWEST = 20


def leaking_columns(job: Job) -> list[str]:
    """Those by which, alone, a row's neighbour nearly always has the row's own target."""
    rows = job.search_rows[job.splitter.units[job.search_rows] == job.search_rows]  # repeats prove nothing
    names = [name for name, role in job.roles.items() if role in ("number", "date", "category")]
    if len(rows) < _FEWEST or len(job.roles) < 2:
        return []
    rows = np.random.default_rng(0).permutation(rows)[:_SAMPLE]
    leaking = []
    for block in row_blocks(len(names), len(rows)):
        cells = np.array([job.table.columns[name].values[rows] for name in names[block]], np.float64)
        unordered = np.array([job.roles[name] == "category" for name in names[block]])
        leaking += np.array(names[block])[
            _tells(cells, unordered, job.target.y[rows], job.target.classes)
        ].tolist()
    return leaking


def _tells(cells: Floats, unordered: np.ndarray, y: np.ndarray, classes: int) -> np.ndarray:
    """For each column of `cells` (columns, rows)."""
    order = np.argsort(cells, axis=1, kind="stable")
    ordered = np.take_along_axis(cells, order, axis=1)
    neighbours = ~unordered[:, None] | (ordered[:, 1:] == ordered[:, :-1])
    pairs = neighbours.sum(axis=1)
    if classes:
        shares = np.bincount(y) / len(y)
        # Sorted by a perfect number, the class still changes once between each two classes.
        misses = ((np.diff(y[order]) != 0) & neighbours).sum(axis=1) - (classes - 1) * ~unordered
        by_chance, allowed = pairs * (1 - shares @ shares), 0.06
    else:
        ranks = np.searchsorted(np.sort(y), y).astype(np.float64)
        misses = (np.square(np.diff(ranks[order])) * neighbours).sum(axis=1)
        by_chance, allowed = pairs * 2 * ranks.var(), 0.02
    enough = (pairs >= len(y) / 2) & (by_chance >= 10)
    return np.asarray(enough & (misses <= allowed * by_chance))
