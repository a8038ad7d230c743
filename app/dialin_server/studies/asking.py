"""Hands out trials.

A suggestion is computed outside any transaction, so that a slow one blocks nobody. It is stored only if no
trial was added meanwhile; otherwise another replica won the race, and the ask starts over.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from dialin.errors import NotFound
from dialin.wire.base import Params
from dialin.wire.study import StudySpec
from dialin.wire.trial import Ask, Assignment, Assignments, Kind
from dialin_server.search.engine import Search
from dialin_server.search.records import Memo, Record
from dialin_server.store import attempts, studies, trials
from dialin_server.store.database import Connection
from dialin_server.store.rows import AttemptRow, StudyRow, TrialRow
from dialin_server.studies import leases, lifecycle
from dialin_server.studies.change import Change
from dialin_server.studies.service import Service

Held = list[tuple[TrialRow, AttemptRow]]


@dataclass
class Suggestions:
    memo: Memo
    configurations: list[Params] = field(default_factory=list)
    exhausted: bool = False


def ask(service: Service, name: str, request: Ask) -> Assignments:
    """An answer with trials always follows a synced write."""
    ((_, answer),) = ask_together(service, name, [request])
    return answer


def ask_together(service: Service, name: str, requests: Sequence[Ask]) -> Iterator[tuple[int, Assignments]]:
    """Answers asks for one kind of trial in one transaction. Yields each ask's place and answer, once stored."""
    waiting, caught_up = dict(enumerate(requests)), False
    while waiting:
        asks = _distinct(waiting)
        together = Ask.model_construct(kind=requests[0].kind, count=sum(ask.count for ask in asks.values()))
        with service.reading(name) as (db, seen):
            loaded = service.cache.load(db, seen)
            late = leases.overdue(seen) and not caught_up
            wanted = 0 if late else _new_trials_wanted(seen, together)
            idle = not (late or wanted or lifecycle.waiting(seen, _kinds(seen, together)))
            if idle and not _repeats(db, seen, asks):
                yield from ((place, _answer(loaded.spec, seen, [], ask)) for place, ask in waiting.items())
                return
            suggestions = Suggestions(seen.memo)
            if wanted:
                with loaded.lock:
                    suggestions = _suggest(loaded.search(db, seen), seen, wanted)
        with service.changing(name) as change:
            if late:
                leases.catch_up(change)
            served = {} if late else _hand_out(change, asks, together, seen, suggestions)
        caught_up = caught_up or late
        for place, held in served.items():
            yield place, _answer(change.spec, change.study, held, waiting.pop(place))


def tasks_in_turn(service: Service, request: Ask) -> list[str]:
    """The studies with a task that have work, fairest first: fewest running, then longest unserved."""
    with service.database.read() as db:
        served = attempts.task_of_request(db, request.request_id) if request.request_id else None
        if served:
            return [served]
        found = [study for study in studies.open_tasks(db) if _has_work(study, request)]
    return [study.name for study in sorted(found, key=lambda s: (s.count("running"), s.served_at))]


def ask_if_present(service: Service, name: str, request: Ask) -> list[Assignment]:
    try:
        return ask(service, name, request).trials
    except NotFound:
        return []


def _has_work(study: StudyRow, request: Ask) -> bool:
    return bool(_new_trials_wanted(study, request) or lifecycle.waiting(study, _kinds(study, request)))


def _kinds(study: StudyRow, request: Ask) -> list[Kind]:
    return [kind for kind in lifecycle.open_kinds(study) if request.kind in (None, kind)]


def _new_trials_wanted(study: StudyRow, request: Ask) -> int:
    kinds = _kinds(study, request)
    if "search" not in kinds:
        return 0
    return int(max(0, min(request.count - lifecycle.waiting(study, kinds), lifecycle.room(study))))


def _suggest(search: Search, study: StudyRow, count: int) -> Suggestions:
    found = Suggestions(study.memo)
    noted: list[Record] = []
    try:
        for number in range(study.next_number, study.next_number + count):
            if found.configurations:
                noted.append(Record(number - 1, found.configurations[-1], "pending"))
                search.record(noted[-1])
            proposal = search.propose(number, found.memo)
            if proposal is None:
                found.exhausted = True
                break
            found.configurations.append(proposal.params)
            found.memo = proposal.memo
    finally:
        # Nothing is stored yet. The search hears of these trials from the database, if they get there.
        for record in noted:
            search.record(Record(record.number, record.params, "void"))
    return found


def _distinct(asks: Mapping[int, Ask]) -> dict[int, Ask]:
    """A retry can arrive while its first try still waits. It is then served as a repeat, in the next round."""
    firsts: dict[str | int, int] = {}
    return {
        place: ask
        for place, ask in asks.items()
        if firsts.setdefault(ask.request_id or place, place) == place
    }


def _repeats(db: Connection, study: StudyRow, asks: Mapping[int, Ask]) -> dict[int, Held]:
    """What was given before to those of the asks that come again."""
    found = attempts.from_requests(db, study, [ask.request_id for ask in asks.values() if ask.request_id])
    given = {
        place: [pair for pair in found if pair[1].request_id == ask.request_id] for place, ask in asks.items()
    }
    return {place: held for place, held in given.items() if held}


def _hand_out(
    change: Change, asks: Mapping[int, Ask], together: Ask, seen: StudyRow, suggestions: Suggestions
) -> dict[int, Held]:
    """Lease queued trials, then new ones. An ask that gets none should look again."""
    db, study = change.db, change.study
    if repeats := _repeats(db, study, asks):
        for pair in chain.from_iterable(repeats.values()):
            leases.renew(change, *pair)
        change.touch()
        return repeats
    if study.reason is None and lifecycle.out_of_time(study):
        change.touch()
        return {}
    if _basis(study) != _basis(seen):
        return {}

    kinds = _kinds(study, together)
    queued = trials.queued(db, study, kinds, together.count) if lifecycle.waiting(study, kinds) else []
    fresh = [change.draft("search", params) for params in suggestions.configurations]
    free, served = iter(queued + fresh), dict[int, Held]()
    for place, ask in asks.items():
        if taken := list(islice(free, ask.count)):
            served[place] = [(trial, leases.grant(change, trial, ask)) for trial in taken]
    for trial in queued:
        change.save(trial)
    change.insert(*fresh)
    if served:
        attempts.add(db, *(attempt for held in served.values() for _, attempt in held))
        study.memo, study.served_at = suggestions.memo, change.now
        if study.started_at is None:
            study.started_at = change.now
            study.deadline = change.spec.max_seconds and change.now + change.spec.max_seconds
    if suggestions.exhausted:
        study.exhausted = True
        change.touch()
    return served


def _basis(study: StudyRow) -> tuple[object, ...]:
    """What must not have changed between computing suggestions and storing them."""
    counts = study.count("queued"), study.count("void")
    return study.id, study.version, study.next_number, study.state, study.reason, counts


def _answer(spec: StudySpec, study: StudyRow, held: Held, request: Ask) -> Assignments:
    running = study.count("running", request.kind) if request.kind else study.count("running")
    over = study.state in ("done", "stopped")
    if request.kind and study.state == "running" and not running:
        over = not _has_work(study, request)
    found = [
        Assignment(
            study=study.name,
            number=trial.number,
            params=trial.params,
            lease=attempt.lease,
            kind=trial.kind,
            attempt=attempt.attempt,
            seed=trial_seed(spec.seed, trial.number),
            objectives=list(spec.objectives) if spec.objectives else None,
            task=spec.task,
            study_seed=spec.seed if spec.task else None,
        )
        for trial, attempt in held
    ]
    return Assignments(trials=found, done=over and not held, running=running)


def trial_seed(study_seed: int | None, number: int) -> int:
    """31 bits, which every library's seed accepts."""
    return int.from_bytes(hashlib.blake2b(f"{study_seed}/{number}".encode(), digest_size=4).digest()) >> 1
