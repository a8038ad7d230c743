"""Calls that are served in one transaction get what they would have got one by one."""

from functools import partial

import pytest

import dialin
from dialin.errors import Conflict, Unavailable
from dialin.wire.study import StudySpec
from dialin.wire.trial import Ask, Tell
from dialin_server.api.batches import Batch
from dialin_server.studies import asking, creating, telling, views
from dialin_server.studies.upkeep import open_service


@pytest.fixture
def service(database_url, tmp_path):
    with open_service(database_url, str(tmp_path / "files")) as opened:
        for name in ("together", "alone"):
            creating.create(
                opened, StudySpec(name=name, space={"x": dialin.Float(0, 1)}, max_trials=6, seed=1)
            )
        yield opened


def served(work, calls):
    batch = Batch()
    futures = list(map(batch.add, calls))
    batch.serve(work)
    return futures


def test_asks_get_the_same_trials_as_in_turn_with_retries_and_a_budget_that_runs_out(service):
    earlier = Ask(request_id="earlier")
    asks = [Ask(count=2, request_id="a"), earlier, Ask(), Ask(count=2, request_id="a"), Ask(count=5), Ask()]
    for name in ("together", "alone"):
        asking.ask(service, name, earlier)
    together = [
        future.result(0) for future in served(partial(asking.ask_together, service, "together"), asks)
    ]
    alone = [asking.ask(service, "alone", ask) for ask in asks]
    found = [[(trial.number, trial.params) for trial in answer.trials] for answer in together]
    assert found == [[(trial.number, trial.params) for trial in answer.trials] for answer in alone]
    assert list(map(len, found)) == [2, 1, 1, 2, 2, 0]
    assert together[0].trials == together[3].trials


def test_a_refused_tell_does_not_fail_those_beside_it(service):
    first, second, third = asking.ask(service, "together", Ask(count=3)).trials
    tells = [
        (trial.number, Tell(lease=trial.lease, value=trial.number + 0.5)) for trial in (first, first, third)
    ]
    tells.insert(1, (second.number, Tell(lease="wrong", value=9.0)))
    futures = served(partial(telling.tell_together, service, "together"), tells)
    assert isinstance(futures.pop(1).exception(0), Conflict)
    assert [future.result(0).value for future in futures] == [0.5, 0.5, 2.5]
    assert [trial.value for trial in views.trial_page(service, "together", -1, 9, None).trials] == [
        0.5,
        None,
        2.5,
    ]


def test_an_outage_is_waited_for_once_and_keeps_the_answers_already_stored():
    tries = []

    def work(calls):
        tries.append(calls)
        yield 0, "stored"
        raise Unavailable("The database is away.")

    first, *others = served(work, "abc")
    assert first.result(0) == "stored"
    assert all(isinstance(future.exception(0), Unavailable) for future in others)
    assert len(tries) == 1
