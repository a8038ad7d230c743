"""Learning curves on one axis of progress, and the rungs of that axis at which trials are compared."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from dialin.wire.study import StudySpec
from dialin_server.search.axes import Floats
from dialin_server.search.history import History, scattered
from dialin_server.search.records import Record
from dialin_server.search.warping import bounded

Place = tuple[int, int]  # (fold, step)

REFERENCES = 5  # the first complete trials, whose reports show where later ones will come
ENDINGS = 128  # the latest complete trials, at whose last steps nothing is pruned
MOST_RUNGS = 12
MOST_FOLDS = 32  # in one mean
CONTROLS, RAMP = 0.3, 40  # the share of control trials, and the trials over which it rises to that
CONTROLS_IF_CROSSING = 0.85
CACHED = 4096


def value_at(record: Record, place: Place) -> float | None:
    """A trial's value at a place, between its reports if need be. None if it has no report there or beyond.

    In a later fold it is the mean of that value and those with which the earlier folds ended.
    """
    curve, (fold, step) = record.curve, place
    index = bisect_left(curve, place)  # a place sorts just before its report
    if index == len(curve) or curve[index][0] != fold:
        return None
    _, after, value = curve[index]
    if after != step and index and curve[index - 1][0] == fold:
        _, before, previous = curve[index - 1]
        share = (step - before) / (after - before)
        value = share * value + (1 - share) * previous
    values = [value]
    while len(values) < MOST_FOLDS and (index := bisect_left(curve, (fold,)) - 1) >= 0:
        fold, _, value = curve[index]
        values.append(value)
    return sum(value / len(values) for value in values)


@dataclass(frozen=True)
class Ladder:
    places: tuple[Place, ...]
    shares: tuple[float, ...]  # of a whole trial that has run by each
    settled: int = 0  # the first rung at which one whole fold is over, so that curves no longer cross


class Curves:
    def __init__(self, spec: StudySpec, history: History) -> None:
        self.history = history
        self._auto = spec.pruner == "auto"
        self._max_steps = spec.max_steps
        self._fold_steps = spec.task.steps_per_fold if spec.task else None
        self._ladder = Ladder((), ())
        self._reference: Record | None = None
        self._rows: dict[int, tuple[Record, int, Floats]] = {}

    def reference(self) -> Record | None:
        """An early complete trial that ran furthest."""
        records = (self.history.records[number] for number in self.history.curved[:REFERENCES])
        return max(records, key=lambda record: record.curve[-1][:2], default=None)

    def is_over(self, place: Place) -> bool:
        """Whether a trial at this place has nothing left to save."""
        if self._max_steps is not None:
            return place[1] >= self._max_steps
        reference = self.reference()
        return reference is not None and place >= reference.curve[-1][:2]

    def may_be_over(self, place: Place) -> bool:
        """Whether a complete trial made its last report here."""
        return any(self.history.records[n].curve[-1][:2] == place for n in self.history.curved[-ENDINGS:])

    def is_control(self, number: int) -> bool:
        """Whether a trial is proposed and run as if nothing were pruned early.

        Without such trials, a region whose runs start slowly and end best would never get to show it.
        """
        draw = scattered(number)
        if not self._auto or draw >= CONTROLS_IF_CROSSING:
            return False
        return draw < min(number / RAMP, 1) * CONTROLS or self._leaders_started_badly()

    def _leaders_started_badly(self) -> bool:
        """Whether the best trials were behind most others at some early rung."""
        history, settled = self.history, self.ladder().settled
        if len(history.curved) < 4 or not settled:
            return False
        others = self.table(history.finished[-32:])[:, :settled]
        leaders = self.table([number for _, _, number in history.ranked[:2]])[:, None, :settled]
        ahead, behind = (leaders < others).sum(axis=(0, 1)), (leaders > others).sum(axis=(0, 1))
        return bool((behind - ahead > np.sqrt(behind + ahead)).any())

    def ladder(self) -> Ladder:
        reference = self.reference()
        if reference is not self._reference:
            ladder = Ladder((), ())
            if reference is not None:
                ladder = self._task_ladder() if self._fold_steps else self._ladder_of(reference)
            if ladder != self._ladder:
                self._rows.clear()
            self._ladder, self._reference = ladder, reference
        return self._ladder

    def table(self, numbers: list[int]) -> Floats:
        """(trials, rungs) values, NaN where a trial did not report."""
        places = self.ladder().places
        if len(self._rows) > CACHED:
            self._rows.clear()
        rows = []
        for number in numbers:
            record, cached = self.history.records[number], self._rows.get(number)
            if cached is None or cached[0] is not record or cached[1] != len(record.curve):
                cached = self._rows[number] = record, len(record.curve), _row(record, places)
            rows.append(cached[2])
        return np.array(rows).reshape(len(numbers), len(places))

    def _task_ladder(self) -> Ladder:
        """Doubling epochs of the first fold, which only networks report, and then the end of each fold."""
        assert self._fold_steps and self._max_steps
        steps = [
            2**power for power in range(self._fold_steps.bit_length()) if 1.4 * 2**power < self._fold_steps
        ]
        settled, folds = len(steps), range(1, self._max_steps // self._fold_steps)
        steps += [fold * self._fold_steps for fold in folds if fold <= 4 or fold.bit_count() == 1]
        return Ladder(
            tuple((0, step) for step in steps), tuple(step / self._max_steps for step in steps), settled
        )

    def _ladder_of(self, reference: Record) -> Ladder:
        """The reference's own reports, thinned so that progress about doubles from one to the next."""
        folds, steps = np.array([report[:2] for report in reference.curve], dtype=float).T
        start = steps[0] - (steps[1] - steps[0] if len(steps) > 1 and folds[1] == folds[0] else 1)
        progress = (folds - folds[0]) * (steps.max() - start) + np.maximum(steps - start, 0)
        whole = max(progress[-1], (self._max_steps or 0) - start, 1)
        places, shares = [], [0.0]
        for report, share in zip(reference.curve, (progress / whole).tolist(), strict=True):
            if max(1.9 * shares[-1], 2.0**-MOST_RUNGS) <= share <= 0.8:
                places.append(report[:2])
                shares.append(share)
        return Ladder(tuple(places), tuple(shares[1:]), sum(fold == folds[0] for fold, _ in places))


def _row(record: Record, places: tuple[Place, ...]) -> Floats:
    """A report that passes several rungs at once stands only for the last of them."""
    row = np.full(len(places), np.nan)
    passed_by = [bisect_left(record.curve, place) for place in places]
    for rung, (place, index) in enumerate(zip(places, passed_by, strict=True)):
        if index < len(record.curve):
            overtaken = rung + 1 < len(places) and passed_by[rung + 1] == index
            if not overtaken and (value := value_at(record, place)) is not None:
                row[rung] = bounded(value)
    return row
