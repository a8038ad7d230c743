"""Trials on a Dask cluster. This process keeps the leases and the token; the cluster needs no route to the server."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dialin.errors import InvalidRequest, TrialStopped
from dialin.running.holding import HeldTrial
from dialin.running.objective import Objective
from dialin.running.remote import RemoteTrial, answer_call, resolve
from dialin.running.runners import Runner
from dialin.trial import Fields
from dialin.wire.trial import Assignment

try:
    import cloudpickle
    import distributed
except ImportError:
    raise InvalidRequest("Running on a cluster needs Dask: install Dialin with its `dask` extra.") from None

MOST_RESTARTS = 3


class QueueChannel:
    """Two of the scheduler's queues. Dask's queues carry bytes, so messages are pickled as its tasks are."""

    def __init__(self, client: Any, inbox: str, outbox: str) -> None:
        self._inbox = distributed.Queue(inbox, client=client)
        self._outbox = distributed.Queue(outbox, client=client)
        self._waiting: list[Any] = []

    def send(self, message: Any, /) -> None:
        self._outbox.put(cloudpickle.dumps(message))

    def peek(self, seconds: float) -> Any:
        """The next message without taking it, or None."""
        if not self._waiting:
            with suppress(TimeoutError):
                self._waiting.append(cloudpickle.loads(self._inbox.get(timeout=seconds)))
        return self._waiting[0] if self._waiting else None

    def recv(self) -> Any:
        return self._waiting.pop() if self._waiting else cloudpickle.loads(self._inbox.get(timeout=86_400))

    def close(self) -> None:
        self._inbox.close()
        self._outbox.close()


def _on_dask_worker(objective: Objective | str, assignment: Assignment, key: str) -> None:
    worker = distributed.get_worker()
    channel = QueueChannel(distributed.get_client(), f"{key}-down", f"{key}-up")
    channel.send(("started", ()))
    scratch = Path(worker.local_directory, f"dialin-{threading.get_ident()}")
    scratch.mkdir(exist_ok=True)
    RemoteTrial(assignment, channel, scratch, same_host=False).run(resolve(objective))
    channel.close()


class OnCluster:
    def __init__(self, client: Any, objective: Objective | str, restarts: dict[tuple[str, int], int]) -> None:
        self._client = client
        self._objective = objective
        self._restarts = restarts

    def prepare(self) -> None:
        """Dask queues the trial until it has a worker."""

    def run(self, trial: HeldTrial, halt: threading.Event) -> Fields | None:
        key = f"dialin-{uuid.uuid4().hex}"
        channel = QueueChannel(self._client, f"{key}-up", f"{key}-down")
        future = self._client.submit(_on_dask_worker, self._objective, trial.assignment, key, key=key)
        started = False
        try:
            while not halt.is_set():
                over = future.done()
                message = channel.peek(0.5)
                if message is None:
                    if over:
                        return self._ended_early(trial, future)
                    if trial.stop:
                        return None
                elif message[0] == "started":
                    if started:  # Dask lost a worker and began again. A new attempt keeps the reports apart.
                        return self._lost(trial)
                    started = bool(channel.recv())
                elif (fields := answer_call(trial, channel)) is not None:
                    return fields
            return None
        finally:
            channel.send(
                TrialStopped("stopped")
            )  # a thread cannot be killed, but it stops at its next report
            future.cancel()
            channel.close()

    def _ended_early(self, trial: HeldTrial, future: Any) -> Fields | None:
        error = None if future.cancelled() else future.exception()
        if error is None or isinstance(error, distributed.KilledWorker):
            return self._lost(trial)
        raise InvalidRequest(f"The objective did not run on the cluster: {error}")

    def _lost(self, trial: HeldTrial) -> Fields | None:
        key = trial.assignment.study, trial.number
        self._restarts[key] = self._restarts.get(key, 0) + 1
        if self._restarts[key] < MOST_RESTARTS:
            return None
        return {"error": f"{MOST_RESTARTS} Dask workers died while they ran this trial."}


@contextmanager
def on_cluster(objective: Objective | str, cluster: Any, workers: int | None) -> Iterator[list[Runner]]:
    """Runners on a `distributed.Client`, or at a scheduler's address: one for each thread unless `workers` says."""
    try:
        client = distributed.Client(cluster, set_as_default=False) if isinstance(cluster, str) else cluster
    except (OSError, ValueError) as error:
        raise InvalidRequest(f"Cannot reach the Dask scheduler: {error}") from None
    try:
        if workers is None:
            client.wait_for_workers(1)
        restarts: dict[tuple[str, int], int] = {}
        yield [
            OnCluster(client, objective, restarts) for _ in range(workers or sum(client.nthreads().values()))
        ]
    finally:
        if client is not cluster:
            client.close()
