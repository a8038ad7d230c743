"""Runs a search the way the server does."""

import json
import math

from dialin.wire.base import parse
from dialin.wire.study import StudySpec
from dialin_server.search.engine import Search
from dialin_server.search.records import Record

STRATEGIES = ["auto", "gp", "tpe", "anneal", "random", "grid"]


def unit(**options):
    return {"type": "float", "low": 0.0, "high": 1.0} | options


def whole(low, high, **options):
    return {"type": "int", "low": low, "high": high} | options


def choice(*values, **options):
    return {"type": "choice", "values": list(values)} | options


class Run:
    def __init__(self, space, strategy="auto", seed=0, earlier=(), **fields):
        self.spec = parse(
            StudySpec, {"name": "s", "space": space, "strategy": strategy, "seed": seed} | fields
        )
        self.search = Search(self.spec, earlier)
        self.records, self.memo = {}, {}

    def put(self, record):
        self.records[record.number] = record
        self.search.record(record)

    def ask(self):
        number = max(self.records, default=-1) + 1
        proposal = self.search.propose(number, self.memo)
        if proposal is None:
            return None
        self.memo = json.loads(json.dumps(proposal.memo, allow_nan=False))
        self.put(Record(number, proposal.params, "pending"))
        return self.records[number]

    def tell(self, trial, loss, **fields):
        losses = loss if isinstance(loss, tuple) else (loss,)
        if math.isfinite(losses[0]):
            self.put(Record(trial.number, trial.params, "complete", losses, **fields))
        else:
            self.put(Record(trial.number, trial.params, "failed"))

    def optimize(self, objective, trials):
        """The configurations tried, in order. NaN fails a trial."""
        tried = []
        while len(tried) < trials and (trial := self.ask()):
            self.tell(trial, objective(trial.params))
            tried.append(trial.params)
        return tried

    @property
    def best(self):
        return min(record.losses[0] for record in self.records.values() if record.status == "complete")
