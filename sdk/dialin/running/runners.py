"""Where a trial is evaluated: in this process, or in a child process that is watched and reused."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from typing import Any, Protocol

from dialin.errors import InvalidRequest
from dialin.processes import cores, family_bytes, fate, kill_family, trial_environment
from dialin.running.holding import HeldTrial
from dialin.running.objective import Objective, evaluate
from dialin.running.remote import answer_call
from dialin.trial import Fields

POLL_SECONDS = 0.1
STOP_SECONDS = 3.0  # a trial that was told to stop has this long to clean up


class Runner(Protocol):
    def prepare(self) -> None:
        """Wait until a trial can start."""

    def run(self, trial: HeldTrial, halt: threading.Event) -> Fields | None:
        """What to tell, or None to give the trial back."""


@dataclass(frozen=True)
class Limits:
    seconds: float | None = None
    megabytes: float | None = None

    def __post_init__(self) -> None:
        if any(limit is not None and not limit > 0 for limit in (self.seconds, self.megabytes)):
            raise InvalidRequest("A trial's time or memory limit must be above 0.")


class Inline:
    def __init__(self, objective: Objective) -> None:
        self._objective = objective

    def prepare(self) -> None:
        """This process is ready."""

    def run(self, trial: HeldTrial, halt: threading.Event) -> Fields | None:
        return evaluate(self._objective, trial)


class Child:
    """A crash, a hang or a leak in a trial costs this child, which is replaced, and never the worker."""

    def __init__(self, pickled: bytes, limits: Limits, environment: Mapping[str, str]) -> None:
        self._pickled = pickled
        self._limits = limits
        self._environment = environment
        self._scratch = tempfile.TemporaryDirectory(prefix="dialin-", ignore_cleanup_errors=True)
        self._start()

    def _start(self) -> None:
        self._channel, theirs = Pipe()
        with theirs:
            arguments = [str(theirs.fileno()), str(os.getpid()), self._scratch.name]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "dialin.running", *arguments],
                stdin=subprocess.DEVNULL,
                env=self._environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._channel.send((sys.path, sys.argv, self._pickled))
        self._ready = False

    def prepare(self) -> None:
        if self._ready and self._process.poll() is not None:
            self._kill()
            self._start()
        if not self._ready:
            try:
                error = self._channel.recv()
            except (EOFError, ConnectionError):
                error = InvalidRequest(f"A worker process {self._fate()} while it loaded the objective.")
            self._ready = True
            if error:
                raise error

    def run(self, trial: HeldTrial, halt: threading.Event) -> Fields | None:
        self.prepare()
        try:
            return self._watch(trial, halt)
        except (EOFError, ConnectionError):
            fate = self._fate()
            self._kill()
            # A scheduler that pre-empts a job signals all of its processes. That is not the trial's fault.
            signalled = -self._process.returncode in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
            return None if halt.wait(2 if signalled else 0) else {"error": f"The trial's process {fate}."}
        except BaseException:
            self._kill()
            raise

    def _watch(self, trial: HeldTrial, halt: threading.Event) -> Fields | None:
        self._channel.send(trial.assignment)
        started = checked = time.monotonic()
        stopped_at = None
        while True:
            if self._channel.poll(POLL_SECONDS):
                calling = time.monotonic()
                if (fields := answer_call(trial, self._channel)) is not None:
                    return fields
                started += time.monotonic() - calling  # waiting for the server is not the trial's time
            elif self._process.poll() is not None:
                raise EOFError
            now = time.monotonic()
            if now - checked < POLL_SECONDS:
                continue
            checked = now
            stopped_at = stopped_at or (now if trial.stop else None)
            reason = self._over_limit(now - started)
            if reason or halt.is_set() or (stopped_at and now - stopped_at > STOP_SECONDS):
                self._kill()
                return {"error": reason} if reason else None

    def _over_limit(self, seconds: float) -> str | None:
        limits = self._limits
        if limits.seconds is not None and seconds > limits.seconds:
            return f"The trial ran past its time limit of {limits.seconds:g} s, and was ended."
        if limits.megabytes is not None and family_bytes(self._process.pid) > limits.megabytes * 1e6:
            return f"The trial used more than its memory limit of {limits.megabytes:g} MB, and was ended."
        return None

    def _fate(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            return fate(self._process.wait(timeout=2))
        return "closed its connection"

    def _kill(self) -> None:
        if not self._channel.closed:
            kill_family(self._process.pid)
            self._process.wait()
            self._channel.close()

    def close(self) -> None:
        self._kill()
        self._scratch.cleanup()


def runners_for(
    objective: Objective | str,
    workers: int | None = None,
    *,
    executor: Any = None,
    time_limit: float | None = None,
    memory_limit: float | None = None,
    threads: int | None = None,
    gpus: Sequence[str] = (),
    isolated: bool = False,
) -> AbstractContextManager[Sequence[Runner]]:
    """A function runs in this process, unless it needs more workers, a limit, a device or a cluster."""
    limits = Limits(time_limit, memory_limit)
    if workers is not None and workers < 1:
        raise InvalidRequest(f"workers must be at least 1, got {workers}.")
    if executor is not None:
        from dialin.running.cluster import on_cluster

        if limits != Limits() or gpus:
            raise InvalidRequest(
                "Limits and GPUs are for local workers. On a cluster, Dask's settings apply."
            )
        return on_cluster(objective, executor, workers)
    workers = workers or len(gpus) or 1
    if callable(objective) and workers == 1 and limits == Limits() and not gpus and not isolated:
        return nullcontext([Inline(objective)])
    environment = trial_environment(threads or max(1, cores() // workers))
    devices = [{"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)].strip()} if gpus else {} for i in range(workers)]
    return _children(objective, limits, [environment | device for device in devices])


@contextmanager
def _children(
    objective: Objective | str, limits: Limits, environments: list[dict[str, str]]
) -> Iterator[list[Runner]]:
    """One child for each environment. They start loading at once."""
    import cloudpickle

    try:
        pickled = cloudpickle.dumps(objective)
    except Exception as error:
        raise InvalidRequest(f"The objective cannot be sent to a worker process: {error}.") from None
    with ExitStack() as stack:
        yield [
            stack.enter_context(closing(Child(pickled, limits, environment))) for environment in environments
        ]
