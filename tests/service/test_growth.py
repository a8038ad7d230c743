"""What a call costs must not depend on the study's size. SQLite counts its own steps, so no clock is needed."""

import pytest
from sqlalchemy import event

import dialin
from dialin.wire.study import StudySpec
from dialin.wire.trial import Ask, NewTrials, Reports, Tell
from dialin_server.store import studies, trials
from dialin_server.studies import asking, creating, repairs, reporting, telling, views
from dialin_server.studies.upkeep import one_round, open_service


def add(service, request_id, *new):
    with service.changing("s") as change:
        repairs.add_trials(change, NewTrials(trials=new, request_id=request_id))


def run_a_trial(service, key):
    (trial,) = asking.ask(service, "s", Ask(request_id=key)).trials
    reporting.heartbeat(service, "s", trial.number, trial.lease)
    reporting.report(
        service, "s", trial.number, Reports(lease=trial.lease, reports=[{"step": 1, "value": 1}])
    )
    reporting.judge(service, "s", trial.number, trial.lease)
    telling.tell(service, "s", trial.number, Tell(lease=trial.lease, value=-float(trial.number)))


def void_the_latest(service, _):
    with service.changing("s") as change:
        repairs.void(change, trials.get(change.db, change.study, change.study.next_number - 1))


def list_open_tasks(service, _):
    with service.database.read() as db:
        studies.open_tasks(db)


CALLS = {
    "a trial": run_a_trial,
    "add": lambda service, key: add(service, key, {"params": {"x": 0.5}, "value": 1.0}),
    "enqueue": lambda service, key: add(service, key, {"params": {"x": 1 / len(key)}}),
    "void": void_the_latest,
    "study": lambda service, _: views.study(service, "s"),
    "best": lambda service, _: views.best(service, "s"),
    "page": lambda service, _: views.trial_page(service, "s", 10, 20, None),
    "one trial": lambda service, _: views.trial(service, "s", 5),
    "workers": lambda service, _: views.workers(service),
    "open tasks": list_open_tasks,
    "upkeep": lambda service, _: one_round(service),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_call_reads_no_more_of_a_large_study_than_of_a_small_one(tmp_path, call):
    steps = []
    with open_service(str(tmp_path / "dialin.db"), str(tmp_path / "files")) as service:

        @event.listens_for(service.database.engine, "checkout")
        def count_steps(connection, *_):
            connection.set_progress_handler(lambda: steps.append(1), 10)

        def cost(key, more):
            add(service, f"fill {key}", *[{"params": {"x": 0.5}, "value": 1.0}] * more)
            run_a_trial(service, f"catch up {key}")
            steps.clear()
            CALLS[call](service, key)
            return len(steps)

        creating.create(service, StudySpec(name="s", space={"x": dialin.Float(0, 1)}, strategy="random"))
        small, large = cost("few", 50), cost("many", 1000)
    assert large < small + 100  # reading each trial once would add 300 or more
