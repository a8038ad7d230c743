"""Random sequences of asks, reports, tells, expiries and restarts, against a model of the rules."""

import math
from contextlib import suppress
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    invariant,
    multiple,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import text

from dialin import Superseded
from dialin.wire.study import StudyChange, StudySpec
from dialin.wire.trial import Ask, Reports, Tell
from dialin_server.store import trials
from dialin_server.studies import asking, creating, repairs, reporting, telling, upkeep, views
from dialin_server.studies.cache import Cache

BUDGET = 5
NAMES = (f"machine-{index}" for index in count())


class Machine(RuleBasedStateMachine):
    leases = Bundle("leases")

    def __init__(self, service):
        super().__init__()
        self.service, self.name = service, next(NAMES)
        self.values, self.answers, self.params, self.voided = {}, {}, {}, set()
        space = {"x": {"type": "int", "low": 0, "high": 6}}
        creating.create(
            service,
            StudySpec(
                name=self.name, space=space, strategy="random", pruner="median", max_trials=BUDGET, seed=0
            ),
        )

    def trial(self, lease):
        return views.trial(self.service, self.name, lease.number)

    @rule(target=leases, request=st.integers(0, 12), size=st.integers(1, 2))
    def ask(self, request, size):
        found = asking.ask(
            self.service, self.name, Ask(count=size, request_id=f"{self.name}/{request}")
        ).trials
        assert found == (self.answers.get(request) or found)
        self.answers[request] = found
        for lease in found:
            assert self.params.setdefault(lease.number, lease.params) == lease.params
        return multiple(*found)

    @rule(lease=leases, value=st.sampled_from([0.25, 0.5, 1.0]))
    def tell(self, lease, value):
        before = self.trial(lease)
        try:
            told = telling.tell(self.service, self.name, lease.number, Tell(lease=lease.lease, value=value))
        except Superseded:
            assert (
                before.state in ("complete", "void")
                or before.failure == "diverged"
                or before.history[lease.attempt - 1].ending in ("failed", "diverged")
            )
        else:
            assert told.value == self.values.setdefault(lease.number, value) == value

    @rule(
        lease=leases,
        how=st.sampled_from(["error", "release", "heartbeat", 0.5, math.nan]),
        step=st.integers(1, 3),
    )
    def act(self, lease, how, step):
        before, call = self.trial(lease), (self.service, self.name, lease.number)
        if how == "error":
            with suppress(Superseded):
                telling.tell(*call, Tell(lease=lease.lease, error="boom"))
        elif isinstance(how, str):
            getattr(reporting, how)(*call, lease.lease)
        elif (
            reporting.report(*call, Reports(lease=lease.lease, reports=[{"step": step, "value": how}]))
            is None
        ):
            reporting.judge(*call, lease.lease)
        if before.attempts > lease.attempt:
            assert self.trial(lease).state == before.state

    @rule()
    def expire(self):
        with self.service.database.write() as db:
            db.execute(text("UPDATE trials SET lease_expires_at = 1 WHERE state = 'running'"))
            db.execute(text("UPDATE pulse SET resumed_at = -1e9, beat_at = 1e12"))
        upkeep.one_round(self.service)
        assert views.study(self.service, self.name).counts.running == 0

    @rule()
    def restart(self):
        self.service.cache = Cache()

    @rule(state=st.sampled_from(["paused", "running", "running", "stopped"]))
    def steer(self, state):
        with self.service.changing(self.name) as change:
            repairs.amend(change, StudyChange(state=state))

    @rule(lease=leases, void=st.booleans())
    def repair(self, lease, void):
        with self.service.changing(self.name) as change:
            if void:
                repairs.void(change, trials.get(change.db, change.study, lease.number))
                self.voided.add(lease.number)
            else:
                repairs.retry(change, [lease.number])

    @invariant()
    def the_rules_hold(self):
        study = views.study(self.service, self.name)
        stored = views.trial_page(self.service, self.name, -1, 1000, None).trials
        live = [trial for trial in stored if trial.state != "void"]
        assert len({trial.params["x"] for trial in live}) == len(live) <= BUDGET
        assert all(count == sum(trial.state == state for trial in stored) for state, count in study.counts)
        kept = {number: value for number, value in self.values.items() if number not in self.voided}
        assert {trial.number: trial.value for trial in live if trial.state == "complete"} == kept
        assert (study.best and study.best.value) == min(kept.values(), default=None)
        if study.state in ("running", "done"):
            assert (study.state == "done") == (study.counts.finished == BUDGET)

    def teardown(self):
        creating.delete(self.service, self.name)


def test_the_rules_hold_after_any_sequence_of_calls(database_url, tmp_path):
    with upkeep.open_service(database_url, str(tmp_path / "files")) as service:
        options = settings(
            max_examples=30, stateful_step_count=40, deadline=None, derandomize=True, database=None
        )
        run_state_machine_as_test(lambda: Machine(service), settings=options)
