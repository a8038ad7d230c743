"""The loop: take a trial, evaluate it, hand in the result, until there are none left."""

import logging
import queue
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from dialin.errors import Conflict, InvalidRequest, NotFound, Superseded
from dialin.processes import quiet_interrupts
from dialin.running.holding import HeldTrial, Holder
from dialin.running.runners import Runner
from dialin.trial import Fields
from dialin.wire.trial import Ask, Assignment, Kind, storable
from dialin.wording import gist

log = logging.getLogger("dialin")

WAIT_SECONDS = 20.0


@dataclass(frozen=True)
class Feed:
    """Where trials come from: one study or, with None, every study that has a task."""

    holder: Holder
    study: str | None
    kind: Kind | None = None

    def take(self, *, refuse_deadlock: bool = False) -> HeldTrial | None:
        """The next trial, however long that takes, or None when the study is done."""
        return next(iter(self.take_up_to(1, refuse_deadlock=refuse_deadlock)), None)

    def take_up_to(self, count: int, *, refuse_deadlock: bool = False) -> list[HeldTrial]:
        path = f"/v1/studies/{self.study}/ask" if self.study else "/v1/tasks/ask"
        while True:
            mine = self.holder.untold(self.study) if refuse_deadlock and self.study else 0
            # A caller that holds trials waits in short spells, since the others may finish before it does.
            answer = self.holder.ask(
                path, self.holder.new_ask(0.2 if mine else WAIT_SECONDS, self.kind, count)
            )
            if answer.trials or answer.done:
                return list(map(self.holder.hold, answer.trials))
            if 0 < answer.running <= mine:
                raise Conflict(
                    f"The study has no more trials to give until you tell the {mine} that you hold. "
                    "Call tell() or fail() on them first."
                )

    def next_ask(self) -> Ask | None:
        return self.holder.new_ask(kind=self.kind) if self.study else None


def run(feed: Feed, runners: Sequence[Runner]) -> None:
    """Run trials until the feed is done. After an interrupt or an error, the trials are back in the queue."""
    with quiet_interrupts():
        for runner in runners:
            runner.prepare()
        if len(runners) == 1:
            _run_in_turn(feed, runners[0])
        else:
            _run_side_by_side(feed, runners)


def _run_in_turn(feed: Feed, runner: Runner) -> None:
    never, trial = threading.Event(), None
    while trial := trial or feed.take(refuse_deadlock=True):
        trial = _work(feed, trial, runner, never, feed.next_ask())


def _run_side_by_side(feed: Feed, runners: Sequence[Runner]) -> None:
    """One thread asks, since only the main one hears Ctrl-C. Each runner's thread waits on its trial."""
    halt = threading.Event()
    idle: queue.SimpleQueue[Runner | BaseException] = queue.SimpleQueue()
    for runner in runners:
        idle.put(runner)

    def work(trial: HeldTrial, runner: Runner) -> None:
        try:
            _work(feed, trial, runner, halt, None)
            idle.put(runner)
        except BaseException as error:
            idle.put(error)

    with ThreadPoolExecutor(len(runners), thread_name_prefix="dialin runner") as pool:
        try:
            while True:
                free = idle.get()
                if isinstance(free, BaseException):
                    raise free
                trial = feed.take()
                if trial is None:
                    return
                pool.submit(work, trial, free)
        finally:
            halt.set()


def _work(
    feed: Feed, trial: HeldTrial, runner: Runner, halt: threading.Event, ask: Ask | None
) -> HeldTrial | None:
    """See one trial through. With `ask`, return the next if the server has one ready."""
    try:
        fields = runner.run(trial, halt)
        if fields is None or trial.told or (trial.stop and fields.keys() == {"pruned"}):
            return None
        with suppress(Superseded, NotFound):
            try:
                answer = _hand_in(trial, trial.extras | fields, ask)
            except InvalidRequest as error:  # such as a missing metric
                answer = _hand_in(trial, trial.extras | {"error": str(error)}, ask)
            return next(map(feed.holder.hold, answer), None)
        return None
    finally:
        trial.release()


def _hand_in(trial: HeldTrial, fields: Fields, ask: Ask | None) -> list[Assignment]:
    if "error" in fields and not trial.stop:
        log.warning("Trial %d failed: %s", trial.number, gist(storable(fields["error"])))
    answer = trial.hand_in(fields, ask)
    return answer.trials if answer else []
