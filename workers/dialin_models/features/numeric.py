"""Numbers and dates: gaps filled and flagged, then scaled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin_models.protocols import Floats, State
from dialin_models.table import Rows

SCALINGS = ("standard", "rank", "none")
_BLOCK_CELLS = 100_000  # columns are handled in blocks that fit the processor's cache
_KNOTS = 65
_DAY = 86_400
_YEAR = 365.2425 * _DAY

Cells = tuple[Floats, Rows]  # values, and where among them each row has its own


def calendar_parts(seconds: Floats) -> dict[str, Floats]:
    """What a model can use of a date. Sines and cosines let a linear one see that December is near January."""
    days = np.floor(seconds / _DAY)
    season, hour = (days * _DAY % _YEAR) / _YEAR, seconds % _DAY / _DAY
    day = np.nan_to_num(days).astype("datetime64[D]")
    return {
        "date": seconds,
        "day of year": season,
        "day of month": (day - day.astype("datetime64[M]")).astype(np.float64) + 0 * days,
        "weekday": (days + 3) % 7,
        "hour": hour,
        "season sin": np.sin(2 * np.pi * season),
        "season cos": np.cos(2 * np.pi * season),
        "hour sin": np.sin(2 * np.pi * hour),
        "hour cos": np.cos(2 * np.pi * hour),
    }


def _blocks(columns: Sequence[Cells], rows: int) -> Iterator[tuple[slice, Floats]]:
    """Copies of some columns at a time, each (columns, rows)."""
    step = max(1, _BLOCK_CELLS // max(rows, 1))
    for start in range(0, len(columns), step):
        block = np.empty((min(step, len(columns) - start), rows))
        for (values, places), into in zip(columns[start : start + step], block, strict=True):
            values.take(places, out=into, mode="clip")  # the default mode would copy twice
        yield slice(start, start + len(block)), block


@dataclass(frozen=True)
class Numbers:
    """Each column becomes (value − shift) × factor, or its normal score, with the training mean for a gap."""

    fill: Floats
    shift: Floats
    factor: Floats
    flagged: NDArray[np.int64]
    """The columns that had gaps. Each gets a second feature that is 1 for a gap."""
    knots: Floats
    """(2, columns, knots): quantiles and their normal scores. No knots unless the scaling is `rank`."""

    @classmethod
    def fit(cls, columns: Sequence[Cells], rows: int, scaling: str) -> "Numbers":
        mean, spread, gappy = np.zeros(len(columns)), np.zeros(len(columns)), np.zeros(len(columns), bool)
        knots = np.zeros((2, len(columns), _KNOTS * (scaling == "rank")))
        for place, block in _blocks(columns, rows):
            mean[place] = block.mean(axis=1)
            gappy[place] = np.isnan(mean[place])
            if gappy[place].any():
                gaps = np.isnan(block)
                mean[place] = np.where(gaps, 0, block).sum(axis=1) / np.maximum((~gaps).sum(axis=1), 1)
                np.copyto(block, mean[place, None], where=gaps)
            if scaling == "rank":
                knots[:, place] = _normal_scores(block)
            block -= mean[place, None]
            spread[place] = np.sqrt(np.einsum("ij,ij->i", block, block) / rows)
        varies = spread > 1e-13 * np.abs(mean)
        standard = scaling == "standard"
        factor = (
            np.divide(1, spread, out=np.zeros_like(spread), where=varies)
            if standard
            else np.ones_like(spread)
        )
        return cls(mean, mean * standard, factor, np.flatnonzero(gappy), knots)

    @property
    def width(self) -> int:
        return len(self.fill) + len(self.flagged)

    def write(self, columns: Sequence[Cells], out: NDArray[Any]) -> None:
        """`out` is (width, rows)."""
        for place, block in _blocks(columns, out.shape[1]):
            if np.isnan(block.sum()):
                np.copyto(block, self.fill[place, None], where=np.isnan(block))
            if self.knots.size:
                for cells, quantiles, scores in zip(block, *self.knots[:, place], strict=True):
                    cells[:] = np.interp(cells, quantiles, scores)
            block -= self.shift[place, None]
            np.multiply(block, self.factor[place, None], out=out[place], casting="same_kind")
        for at, column in enumerate(self.flagged, len(self.fill)):
            out[at] = np.isnan(np.take(*columns[column]))

    def state(self) -> State:
        return State(dict(vars(self)))


def _normal_scores(block: Floats) -> Floats:
    ordered = np.sort(block[:, :: 1 + block.shape[1] // 20_000], axis=1)
    quantiles = ordered[:, np.linspace(0, ordered.shape[1] - 1, _KNOTS).round().astype(int)]
    normal = np.array([NormalDist().inv_cdf((at + 0.5) / _KNOTS) for at in range(_KNOTS)])
    tied = quantiles[:, :, None] == quantiles[:, None, :]
    return np.stack([quantiles, (tied @ normal) / tied.sum(axis=2)])
