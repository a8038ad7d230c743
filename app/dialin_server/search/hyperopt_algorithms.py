"""hyperopt's own TPE and annealing, driven from a bounded sample of the history.

Both treat each parameter by itself. So hyperopt is given a flat space, in which a trial simply has no value
for a parameter that was inactive.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from dialin_server.search.axes import SIGMAS, Floats, Listing
from dialin_server.search.history import History, violation
from dialin_server.search.records import Memo, Record

TPE_STARTUP = 20  # hyperopt's own number. Drawing these here spares the first asks its slow import.
SHRINK = 0.1  # hyperopt's own rate of annealing
TRIES = 3


class Hyperopt:
    def __init__(self, history: History, anneal: bool) -> None:
        self.history, self.anneal = history, anneal
        self.axes = history.cube.axes
        self.labels = [f"x{j}" for j in range(len(self.axes))]
        self.choices = {j: a for j, a in enumerate(self.axes) if isinstance(a, Listing) and not a.ordered}

    def suggest(self, number: int, rng: np.random.Generator, memo: Memo) -> Iterator[Floats]:
        history = self.history
        started = len(history.finished) + len(history.pending)
        if not history.finished or (not self.anneal and started < TPE_STARTUP):
            return
        import hyperopt

        numbers = history.sample(best=25, latest=75, spread=100) + history.pending[-64:]
        trials = self._trials(numbers)
        for _ in range(TRIES):
            call = ([len(numbers)], self._domain, trials, int(rng.integers(2**31)))
            if self.anneal:  # it shrinks with the number of trials, of which it sees only a part
                (found,) = hyperopt.anneal.suggest(*call, shrink_coef=SHRINK * started / len(numbers))
            else:
                (found,) = hyperopt.tpe.suggest(*call, n_startup_jobs=0, verbose=False)
            point = np.array([found["misc"]["vals"][label][0] for label in self.labels], dtype=float)
            for j, axis in self.choices.items():
                point[j] = axis.position(point[j])
            yield point[None]
        # hyperopt repeats itself in discrete spaces: look for a free point ever further from its last one.
        yield point + rng.normal(size=(48, len(point))) * np.geomspace(0.03, 0.5, 48)[:, None]

    @cached_property
    def _domain(self) -> Any:
        from hyperopt import Domain, hp
        from hyperopt.pyll import scope

        def prior(j: int, label: str) -> Any:
            if j not in self.choices:
                return hp.normal(label, 0.5, 0.5 / SIGMAS) if self.axes[j].normal else hp.uniform(label, 0, 1)
            weights = self.choices[j].weights
            if weights is None:
                return hp.randint(label, self.choices[j].size)
            return scope.hyperopt_param(label, scope.categorical((weights / weights.sum()).tolist()))

        return Domain(None, {label: prior(j, label) for j, label in enumerate(self.labels)})

    def _trials(self, numbers: list[int]) -> Any:
        from hyperopt import JOB_STATE_DONE, STATUS_OK, trials_from_docs

        points = np.clip(self.history.points(numbers), 0, 1)
        for j, axis in self.choices.items():
            points[:, j] = axis.index(points[:, j])
        standings = [_standing(self.history.records[number]) for number in numbers]
        ranks = {standing: rank for rank, standing in enumerate(sorted(set(standings)))}
        documents = []
        for tid, (point, standing) in enumerate(zip(points.tolist(), standings, strict=True)):
            vals = {
                label: [] if math.isnan(unit) else [int(unit) if j in self.choices else unit]
                for j, (label, unit) in enumerate(zip(self.labels, point, strict=True))
            }
            misc = {"tid": tid, "vals": vals, "idxs": {label: [tid] * len(vals[label]) for label in vals}}
            result = {"status": STATUS_OK, "loss": float(ranks[standing])}
            documents.append(
                {"tid": tid, "state": JOB_STATE_DONE, "spec": None, "result": result, "misc": misc}
            )
        return trials_from_docs(documents, validate=False)


def _standing(record: Record) -> tuple[float, ...]:
    """Complete trials by their loss, then pruned ones by how far they came, then running and failed ones."""
    if record.status == "complete":
        return 0, violation(record), record.losses[0]
    if record.status == "pruned" and record.curve:
        fold, step, loss = record.curve[-1]
        return 1, -fold, -step, loss
    return (2,)
