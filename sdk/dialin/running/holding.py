"""The trials that a client holds: taking them, keeping their leases alive, and handing them in or back."""

import math
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from dialin.errors import DialinError, InvalidRequest, NotFound, Superseded, TooLarge, TrialStopped
from dialin.transport import Transport
from dialin.trial import Fields, Trial
from dialin.wire.base import check_name, parse
from dialin.wire.trial import (
    Ask,
    Assignment,
    Assignments,
    FileInfo,
    Kind,
    Lease,
    Report,
    Reports,
    Stop,
    Tell,
    Told,
    Verdict,
)

LEASE_SECONDS = 30.0
RENEW_SECONDS = 4.0  # also how soon a pause or a stop reaches a trial
PARTING_SECONDS = 3.0  # how long a process that is ending tries to reach the server
MOST_BUFFERED = 1000

Answer = TypeVar("Answer", Assignments, Told)


class HeldTrial(Trial):
    """A trial whose lease this process holds."""

    def __init__(self, holder: "Holder", assignment: Assignment) -> None:
        super().__init__(assignment)
        self.stop: Stop | None = None
        self.told = False
        self.taken_by = threading.get_ident()
        self.renewed_at = time.monotonic()
        self._holder = holder
        self._transport = holder.transport
        self._path = f"/v1/studies/{assignment.study}/trials/{assignment.number}"
        self._sending = threading.Lock()
        self._buffer: list[Report] = []
        self._position: tuple[int, int] | None = None  # (fold, step) of the latest report
        self._next_step: float = 0

    def _report(self, step: int, value: float, metrics: dict[str, float], fold: int | None) -> None:
        report = parse(Report, {"step": step, "value": value} | ({"metrics": metrics} if metrics else {}))
        last_fold, last_step = self._position or (0, -1)
        report.fold = last_fold + (report.step <= last_step) if fold is None else fold
        self._position = (report.fold, report.step)
        self._buffer.append(report)
        due = report.step >= self._next_step or report.fold != last_fold or not math.isfinite(value)
        if due or len(self._buffer) >= MOST_BUFFERED:
            with self._sending:
                verdict = self._send_reports(outlast_full_disk=True)
            self._next_step = math.inf if verdict.next_step is None else verdict.next_step
        if self.stop:
            raise TrialStopped(self.stop)

    def _send_reports(self, **options: Any) -> Verdict:
        """Send what is buffered, or else a heartbeat. Both renew the lease."""
        reports, lease = self._buffer[:], self.assignment.lease
        path, body = (
            ("report", Reports(lease=lease, reports=reports))
            if reports
            else ("heartbeat", Lease(lease=lease))
        )
        try:
            verdict = self._transport.call("POST", f"{self._path}/{path}", Verdict, body, **options)
        except NotFound:  # the study was deleted
            verdict = Verdict(stop="stopped")
        except InvalidRequest:  # they would be refused again with the tell
            del self._buffer[: len(reports)]
            raise
        del self._buffer[: len(reports)]
        self.renewed_at, self.stop = time.monotonic(), verdict.stop
        if self.stop:
            self._holder.forget(self)
        return verdict if reports else verdict.model_copy(update={"next_step": 0})

    def renew(self) -> None:
        if self._sending.acquire(blocking=False):  # if not, a report is on its way, which renews it too
            try:
                self._send_reports(seconds=0, timeout=10)
            finally:
                self._sending.release()

    def _attach(self, name: str, content: Path | bytes) -> None:
        path, lease = (
            f"{self._path}/files/{check_name(name, 'file')}",
            {"Dialin-Lease": self.assignment.lease},
        )
        self._transport.call("PUT", path, FileInfo, content, headers=lease, outlast_full_disk=True)

    def fetch_dataset(self, dataset_id: str, target: Path | None) -> bytes | None:
        path = f"/v1/datasets/{dataset_id}/file"
        if target is None:
            return self._transport.fetch("GET", path)
        self._transport.download("GET", path, target)
        return None

    def keep_output(self, text: str) -> None:
        self.extras["output"] = text

    def _tell(self, fields: Fields) -> None:
        self.hand_in(fields)

    def hand_in(self, fields: Fields, ask: Ask | None = None) -> Assignments | None:
        """Tell, and with `ask` take the next trial in the same request."""
        more = {"reports": self._buffer[:]} if self._buffer else {}
        body = parse(Tell, {"lease": self.assignment.lease, **fields, **more} | ({"ask": ask} if ask else {}))
        try:
            told = self._holder.exchange(f"{self._path}/tell", body, Told, lambda told: told.next)
        except Superseded:
            self._let_go()
            raise
        except TooLarge:
            self._buffer.clear()
            raise
        self._let_go()
        return told.next

    def release(self) -> None:
        """Put the trial back in the queue, for whoever asks next."""
        if self._holder.forget(self):
            self._holder.release(self.assignment)

    def _let_go(self) -> None:
        self.told = True
        self._buffer.clear()
        self._holder.forget(self)


class Holder:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self._trials: set[HeldTrial] = set()
        self._closing = threading.Event()
        self._pid: int | None = None  # of the process whose thread renews

    def new_ask(self, wait_seconds: float = 0, kind: Kind | None = None, count: int = 1) -> Ask:
        worker = f"{socket.gethostname()}:{os.getpid()}"
        request_id = (
            f"{time.time_ns():x}-{secrets.token_hex(8)}"  # rising ids keep the server's index compact
        )
        return Ask(
            count=count,
            lease_seconds=LEASE_SECONDS,
            request_id=request_id,
            wait_seconds=wait_seconds,
            worker=worker,
            kind=kind,
        )

    def ask(self, path: str, ask: Ask) -> Assignments:
        return self.exchange(path, ask, Assignments, lambda answer: answer)

    def exchange(
        self, path: str, body: Ask | Tell, answer: type[Answer], taken: Callable[[Answer], Assignments | None]
    ) -> Answer:
        """An ask or a tell. If an interrupt cuts it short, the result still arrives and no trial stays taken."""
        try:
            return self.transport.call("POST", path, answer, body, outlast_full_disk=True, timeout=120)
        except (KeyboardInterrupt, SystemExit):
            if isinstance(body, Ask):
                body.wait_seconds = 0
            with suppress(DialinError):
                again = self.transport.call("POST", path, answer, body, seconds=PARTING_SECONDS, timeout=10)
                for assignment in (taken(again) or Assignments(trials=[], done=True)).trials:
                    self.release(assignment)
            raise

    def hold(self, assignment: Assignment) -> HeldTrial:
        if self._pid != os.getpid():
            self._pid, self._trials = os.getpid(), set()
            threading.Thread(target=self._renew_until_closed, name="dialin leases", daemon=True).start()
        trial = HeldTrial(self, assignment)
        self._trials.add(trial)
        return trial

    def untold(self, study: str) -> int:
        """How many of a study's trials the calling thread holds."""
        me = threading.get_ident()
        return sum(trial.taken_by == me and trial.assignment.study == study for trial in self._trials.copy())

    def forget(self, trial: HeldTrial) -> bool:
        held = trial in self._trials
        self._trials.discard(trial)
        return held

    def release(self, assignment: Assignment) -> bool:
        """Whether the server heard. If it did not, the lease runs out and the trial is queued all the same."""
        path = f"/v1/studies/{assignment.study}/trials/{assignment.number}/release"
        try:
            self.transport.fetch(
                "POST", path, Lease(lease=assignment.lease), seconds=PARTING_SECONDS, timeout=10
            )
        except DialinError as error:
            return error.status < 500
        return True

    def close(self) -> None:
        self._closing.set()
        if self._pid == os.getpid():
            for trial in self._trials.copy():
                if self.forget(trial) and not self.release(trial.assignment):
                    break

    def _renew_until_closed(self) -> None:
        while not self._closing.wait(0.5):
            for trial in self._trials.copy():
                if time.monotonic() - trial.renewed_at >= RENEW_SECONDS:
                    with suppress(DialinError, RuntimeError):  # an outage, or the client has just closed
                        trial.renew()
