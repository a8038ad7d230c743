"""Tasks on small made-up tables, run without a server."""

import csv
import hashlib
from dataclasses import dataclass

import numpy as np

from dialin.wire.base import parse
from dialin.wire.study import StudySpec
from dialin_models import evaluation
from dialin_models.modelfile import load_model
from dialin_models.planning import Planned, plan_task
from dialin_models.protocols import Training
from dialin_models.task.job import load_job


def write(path, columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [list(columns), *zip(*(np.asarray(c).tolist() for c in columns.values()), strict=True)]
        )
    return path


def shop(rows=150, seed=0):
    """Columns of each kind. `spend` is linear in them with noise of 1, and `tier` cuts it in three."""
    rng = np.random.default_rng(seed)
    age, visits, city = rng.uniform(18, 80, rows).round(1), rng.poisson(5, rows), rng.integers(4, size=rows)
    spend = (0.1 * age + 0.5 * visits + 2 * city + rng.normal(size=rows)).round(3)
    return {
        "age": age,
        "visits": visits,
        "city": np.array(["Oslo", "Zürich", "Lyon", "New York"])[city],
        "joined": (np.datetime64("2023-01-01") + rng.integers(700, size=rows)).astype(str),
        "spend": spend,
        "tier": np.array(["low", "mid", "high"])[np.digitize(spend, [9, 12])],
    }


def training(x, y, classes=0):
    return Training(x, y, classes, np.empty(0, np.intp))


@dataclass
class Run:
    planned: Planned
    files: dict
    seed: int

    @property
    def plan(self):
        return self.planned.plan

    @property
    def roles(self):
        return {column.name: column.role for column in self.plan.columns}

    @property
    def notes(self):
        return " ".join(self.plan.notes)

    @property
    def job(self):
        return load_job(self.planned.task, self.files, self.seed)

    def start(self, model=None):
        return next(start for start in self.planned.starts if model in (None, start["model"]))

    def evaluate(self, params=None, report=lambda *_: None):
        return evaluation.evaluate(
            self.planned.task, self.files, self.seed, params or self.start(), report, 0
        )

    def finish(self, params=None):
        outcome, self.saved = evaluation.finish(
            self.planned.task, self.files, self.seed, params or self.start()
        )
        return outcome, load_model(self.saved)


def plan(path, target, space=None, test=None, seed=0, **task):
    files = {hashlib.sha256(file.read_bytes()).hexdigest(): file for file in (path, test) if file}
    if test:
        task["split"] = task.get("split", {}) | {"test_dataset": list(files)[-1]}
    fields = {"dataset": next(iter(files)), "target": target, **task}
    spec = parse(StudySpec, {"name": "test", "space": space, "task": fields})
    return Run(plan_task(spec.task, files, spec.space, seed), files, seed)
