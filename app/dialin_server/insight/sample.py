"""The trials that insight works from: all of a small study, and a bounded part of a large one."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from dialin.wire.study import StudyInfo
from dialin_server.search.axes import Floats
from dialin_server.search.cube import Cube
from dialin_server.search.pareto import pareto_mask
from dialin_server.store import attempts, samples, trials
from dialin_server.store.database import Connection
from dialin_server.store.rows import ReportRow, StudyRow, TrialRow
from dialin_server.studies import scoring, views
from dialin_server.studies.service import Service

SPREAD, BEST, LATEST, CURVES = 1000, 100, 150, 40


@dataclass
class Sample:
    info: StudyInfo
    size: int  # of the whole study
    trials: list[TrialRow]  # by number, without void ones: evenly spread, plus the best and the latest
    spread: set[int]  # the numbers of the evenly spread part, which alone gives fair rates
    improvements: list[TrialRow]
    front: list[TrialRow]
    curves: dict[int, list[ReportRow]]

    @cached_property
    def cube(self) -> Cube:
        return Cube(self.info.space or {})

    @property
    def sign(self) -> float:
        return scoring.SIGN[self.info.direction]

    @property
    def measure(self) -> str:
        """What the value is called."""
        return next(iter(self.info.objectives or ()), self.info.plan.metric if self.info.plan else "value")

    @cached_property
    def searched(self) -> list[TrialRow]:
        return [trial for trial in self.trials if trial.kind in ("search", "imported")]

    @cached_property
    def complete(self) -> list[TrialRow]:
        """Best first. Those that break a constraint come last."""
        found = [trial for trial in self.searched if trial.state == "complete"]
        return sorted(found, key=lambda trial: (not trial.feasible, self.sign * (trial.value or 0.0)))

    @cached_property
    def outcomes(self) -> dict[int, float]:
        """Each complete trial's value, and where each pruned one was heading, though not past the best.

        Without the pruned ones, a parameter whose bad values are always pruned would seem not to matter.
        """
        found = {trial.number: trial.value for trial in self.complete if trial.value is not None}
        still_to_go: dict[int | None, list[float]] = defaultdict(list)  # by step, among complete trials
        for number in self.curves.keys() & found.keys():
            for report in self.curves[number]:
                if report.value is not None:
                    still_to_go[report.step].append(found[number] - report.value)
        for trial in self.searched:
            if trial.state == "pruned" and trial.last_value is not None and trial.last_step in still_to_go:
                estimate = trial.last_value + median(still_to_go[trial.last_step])
                found[trial.number] = self.sign * max(
                    self.sign * estimate, self.sign * found[self.complete[0].number]
                )
        return found

    @cached_property
    def scored(self) -> list[TrialRow]:
        """The trials that have an outcome: the best trial, and then the others from good to bad."""
        others = [t for t in self.searched if t.number in self.outcomes and t is not self.complete[0]]
        others.sort(key=lambda trial: (not trial.feasible, self.sign * self.outcomes[trial.number]))
        return self.complete[:1] + others

    @cached_property
    def values(self) -> Floats:
        return np.array([self.outcomes[trial.number] for trial in self.scored], dtype=float)

    @cached_property
    def points(self) -> Floats:
        return self.encode(self.scored)

    def encode(self, rows: list[TrialRow]) -> Floats:
        return np.array([self.cube.encode(trial.params) for trial in rows]).reshape(len(rows), self.cube.dims)


def evenly(count: int, most: int) -> list[int]:
    """At most `most` of 0 … count − 1: one from each stretch, at random so that no period in a grid shows."""
    if count <= most:
        return list(range(count))
    edges = np.linspace(0, count, most + 1).astype(int)
    return list(map(int, np.random.default_rng(0).integers(edges[:-1], edges[1:])))


def pareto_front(service: Service, db: Connection, study: StudyRow) -> list[int]:
    """The numbers of the feasible trials that no other beats in every objective, best first in the first."""
    spec, found = service.cache.load(db, study).spec, samples.contenders(db, study)
    losses = np.array(
        [scoring.losses(spec, scoring.measures(spec, value, metrics)) for _, value, metrics in found]
    )
    return [
        found[index][0] for index in sorted(np.flatnonzero(pareto_mask(losses)), key=lambda i: losses[i, 0])
    ]


def improvements(db: Connection, study: StudyRow) -> list[TrialRow]:
    numbers = samples.improvements(db, study)
    return trials.numbered(
        db, study, sorted({numbers[i] for i in evenly(len(numbers), 300)} | set(numbers[-1:]))
    )


def take(service: Service, db: Connection, study: StudyRow) -> Sample:
    info, size = views.study_info(service, db, study), study.next_number
    spread, best = set(evenly(size, SPREAD)), trials.best(db, study, BEST)
    front = pareto_front(service, db, study) if info.objectives else []
    front = [front[index] for index in evenly(len(front), SPREAD)]
    records = improvements(db, study)
    numbers = spread | {trial.number for trial in best + records} | set(range(max(size - LATEST, 0), size))
    rows = [row for row in trials.numbered(db, study, sorted(numbers)) if row.state != "void"]

    reported = [row for row in rows if row.last_step is not None and row.kind in ("search", "imported")]
    leading = [row for row in best if row.last_step is not None][:5]
    shown = {
        row.number: row for row in leading + [reported[index] for index in evenly(len(reported), CURVES)]
    }
    curves = {
        number: [
            report
            for report in attempts.reports_of(db, study, number, number)
            if report.attempt == row.attempt
        ]
        for number, row in shown.items()
    }
    return Sample(info, size, rows, spread, records, trials.numbered(db, study, front), curves)
