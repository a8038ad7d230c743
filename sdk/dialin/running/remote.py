"""A trial that runs in another process. It has no token: all that it does goes through the lease's holder."""

import pkgutil
import sys
from pathlib import Path
from typing import Any, Protocol

from dialin.errors import DialinError, InvalidRequest
from dialin.running.objective import SERVICE_ERRORS, Objective, evaluate
from dialin.trial import Fields, Trial
from dialin.wire.trial import Assignment


class Channel(Protocol):
    """Carries Python objects between a worker and a process that it started. Never API or file content."""

    def send(self, message: Any, /) -> None: ...

    def recv(self) -> Any: ...


class RemoteTrial(Trial):
    def __init__(self, assignment: Assignment, channel: Channel, scratch: Path, *, same_host: bool) -> None:
        super().__init__(assignment)
        self.scratch = scratch
        """A folder that outlasts the trial, and is removed with the worker."""
        self._channel = channel
        self._same_host = same_host

    def run(self, objective: Objective) -> None:
        try:
            self._channel.send(("done", evaluate(objective, self)))
        except SERVICE_ERRORS as error:
            self._channel.send(("done", error))

    def fetch_dataset(self, dataset_id: str, target: Path) -> None:
        content = self._call("fetch_dataset", dataset_id, target if self._same_host else None)
        if content is not None:
            target.write_bytes(content)

    def keep_output(self, text: str) -> None:
        """The holder keeps it too, in case this process is killed."""
        self.extras["output"] = text
        self._call("keep_output", text)

    def _report(self, step: int, value: float, metrics: dict[str, float], fold: int | None) -> None:
        self._call("_report", step, value, metrics, fold)

    def _tell(self, fields: Fields) -> None:
        self._call("_tell", fields)

    def _attach(self, name: str, content: Path | bytes) -> None:
        local = isinstance(content, bytes) or self._same_host
        self._call("_attach", name, content if local else Path(content).read_bytes())  # type: ignore[arg-type]

    def _call(self, method: str, *arguments: object) -> Any:
        self._channel.send((method, arguments))
        answer = self._channel.recv()
        if isinstance(answer, DialinError):
            raise answer
        return answer


def answer_call(trial: Trial, channel: Channel) -> Fields | None:
    """The holder's side: do what the remote trial asks, or return what it came to."""
    method, arguments = channel.recv()
    if method == "done":
        if isinstance(arguments, DialinError):
            raise arguments
        return dict(arguments)
    try:
        channel.send(getattr(trial, method)(*arguments))
    except DialinError as error:
        channel.send(error)
    return None


def resolve(objective: Objective | str) -> Objective:
    """The function that `package.module:function` names."""
    if not isinstance(objective, str):
        return objective
    try:
        found: Objective = pkgutil.resolve_name(objective)
    except Exception as error:
        where = f"(looked in {sys.path[0] or '.'} and the installed packages)"
        raise InvalidRequest(f"Cannot load {objective} {where}: {type(error).__name__}: {error}") from None
    if not callable(found):
        raise InvalidRequest(f"{objective} is not a function. Name one as package.module:function.")
    return found
