"""hyperopt's own `fmin`, with each trial passing through a Dialin study.

hyperopt keeps its loop, so that every argument and return value means what it means there. Dialin comes in
through two of its hooks: the algorithm, which asks, and the early-stop function, after which we tell.
"""

import inspect
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

import hyperopt

from dialin.client import Client, shared_client
from dialin.errors import Conflict, InvalidRequest, Superseded
from dialin.hyperopt import auto
from dialin.hyperopt.space import Translation, translate
from dialin.running.holding import HeldTrial
from dialin.running.loop import Feed
from dialin.study import Study
from dialin.wire.base import Params

Document = dict[str, Any]
STRATEGIES = {
    auto.suggest: "auto",
    hyperopt.tpe.suggest: "tpe",
    hyperopt.rand.suggest: "random",
    hyperopt.anneal.suggest: "anneal",
}
_bridges: WeakKeyDictionary[Any, "Bridge"] = (
    WeakKeyDictionary()
)  # the same Trials goes on with the same study


def fmin(*arguments: Any, study: str | None = None, client: Client | None = None, **options: Any) -> Any:
    """`hyperopt.fmin`. With `study`, processes that give the same name share one search and one budget."""
    call = inspect.signature(hyperopt.fmin).bind(*arguments, **options).arguments
    run = Run(client or shared_client(), study, call)
    try:
        return hyperopt.fmin(**call | {"algo": run.suggest, "early_stop_fn": run.after_trial})
    finally:
        run.finish()


class Bridge:
    """Keeps a study and a Trials object in step."""

    def __init__(self, study: Study, translation: Translation) -> None:
        self.study = study
        self.translation = translation
        self.held: dict[int, HeldTrial] = {}  # by hyperopt's tid
        self.stored: set[int] = set()  # tids whose results the study has
        self.known: set[int] = set()  # numbers of the study's trials that the Trials object has

    def store_results(self, trials: Any) -> None:
        """Tell our trials. Other results, such as those of points_to_evaluate, are added."""
        others = []
        for document in trials._dynamic_trials:
            if document["tid"] in self.stored or (fields := _result(document)) is None:
                continue
            self.stored.add(document["tid"])
            if trial := self.held.pop(document["tid"], None):
                with suppress(Superseded):
                    trial.hand_in(fields)
            else:
                vals = {k: v for k, v in document["misc"]["vals"].items() if k in self.translation.space}
                others.append({"params": self.translation.params(vals), **fields})
        self.known.update(trial.number for trial in self.study.add_trials(others))

    def fetch_results(self, domain: Any, trials: Any) -> None:
        """Put what other workers have found into the Trials object."""
        for trial in self.study.trials("complete"):
            if trial.number not in self.known:
                (tid,) = trials.new_trial_ids(1)
                document = self.document(tid, trial.params, domain, trials)
                result = {**trial.metrics, "status": hyperopt.STATUS_OK, "loss": trial.value}
                trials.insert_trial_doc(document | {"state": hyperopt.JOB_STATE_DONE, "result": result})
                self.stored.add(tid)
                self.known.add(trial.number)
        trials.refresh()

    def take(self, tid: int) -> Params | None:
        trial = Feed(self.study.client.holder, self.study.name).take(refuse_deadlock=True)
        if trial is None:
            return None
        self.held[tid] = trial
        self.known.add(trial.number)
        return trial.params

    def document(self, tid: int, params: Params, domain: Any, trials: Any) -> Document:
        vals = self.translation.vals(params)
        idxs = {label: [tid] * len(values) for label, values in vals.items()}
        misc = {"tid": tid, "cmd": domain.cmd, "workdir": domain.workdir, "idxs": idxs, "vals": vals}
        document: Document = trials.new_trial_docs([tid], [None], [domain.new_result()], [misc])[0]
        return document


class Run:
    """One call of `fmin`."""

    def __init__(self, client: Client, name: str | None, call: dict[str, Any]) -> None:
        self._client = client
        self._name = name
        self._algo: Callable[..., list[Document]] = call.get("algo") or hyperopt.tpe.suggest
        self._early_stop = call.get("early_stop_fn")
        self._max_evals = call.get("max_evals") or sys.maxsize
        self._bridge: Bridge | None = None
        self._trials: Any = None
        self._domain: Any = None

    def suggest(self, new_ids: list[int], domain: Any, trials: Any, seed: int) -> list[Document]:
        bridge = self._bridge or self._open(domain, trials, seed)
        tid = new_ids[0]
        # A shared study's algorithm runs on the server, which sees every worker's results. Otherwise
        # hyperopt's own runs here, and gives exactly what it would give without Dialin.
        if self._algo is auto.suggest or (self._name and self._algo in STRATEGIES):
            with suppress(Conflict):  # only our own untold trials are left
                if (params := bridge.take(tid)) is not None:
                    return [bridge.document(tid, params, domain, trials)]
            bridge.fetch_results(domain, trials)
            return []
        return [self._register(bridge, document) for document in self._algo(new_ids, domain, trials, seed)]

    def _register(self, bridge: Bridge, document: Document) -> Document:
        """Make a trial of hyperopt's suggestion. If it repeats one, its result is added afterwards instead."""
        params = bridge.translation.params(document["misc"]["vals"])
        with suppress(Conflict, InvalidRequest):
            if bridge.study.enqueue(params).state == "queued":
                taken = bridge.take(document["tid"])
                if taken is not None and taken != params:  # another worker was quicker
                    return bridge.document(document["tid"], taken, self._domain, self._trials)
        return document

    def after_trial(self, trials: Any, *state: Any) -> tuple[bool, Any]:
        if self._bridge:
            self._bridge.store_results(trials)
            if self._name and len(trials) >= self._max_evals:
                self._bridge.fetch_results(self._domain, trials)
        return self._early_stop(trials, *state) if self._early_stop else (False, state)

    def finish(self) -> None:
        bridge = self._bridge
        if bridge is None:
            return
        bridge.store_results(self._trials)
        while bridge.held:
            bridge.held.popitem()[1].release()
        if not self._name and bridge.study.info.state == "running":
            bridge.study.stop()  # nobody is going to spend the rest of its budget

    def _open(self, domain: Any, trials: Any, seed: int) -> Bridge:
        translation, bridge = translate(domain.expr), _bridges.get(trials)
        if (
            bridge is None
            or bridge.translation.space != translation.space
            or self._name not in (None, bridge.study.name)
        ):
            bridge = _bridges[trials] = Bridge(self._create(translation, int(seed)), translation)
        self._bridge, self._domain, self._trials = bridge, domain, trials
        bridge.store_results(trials)
        info = bridge.study.info
        budget = None
        if self._max_evals < 2**31:
            spent = sum(count for state, count in info.counts if state != "void")
            budget = self._max_evals if self._name else spent + self._max_evals - len(trials)
        if not self._name or (budget or 0) > (info.max_trials or 0):
            bridge.study.update(max_trials=budget, state="running")
        return bridge

    def _create(self, translation: Translation, seed: int) -> Study:
        name = self._name or f"hyperopt-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        spec = {"space": translation.space, "strategy": STRATEGIES.get(self._algo, "tpe"), "pruner": "none"}
        with suppress(Conflict):
            return self._client.create_study(name, seed=seed, **spec)
        return self._client.create_study(name, **spec)  # it exists, with the first worker's seed


def _result(document: Document) -> dict[str, Any] | None:
    """What to tell of one of hyperopt's trials, or None if it has not ended."""
    result = document["result"]
    if document["state"] == hyperopt.JOB_STATE_ERROR:
        return {"error": ": ".join(document["misc"].get("error", ["The objective raised an error."]))}
    if document["state"] != hyperopt.JOB_STATE_DONE:
        return None
    if result.get("status") != hyperopt.STATUS_OK:
        return {"error": f"The objective returned the status {result.get('status')!r}."}
    metrics = {
        name: float(value) for name, value in result.items() if isinstance(value, Real) and name != "loss"
    }
    return {"value": float(result["loss"]), "metrics": metrics}
