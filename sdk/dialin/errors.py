"""Every error that Dialin raises. Each carries the code and HTTP status under which it travels."""

from typing import ClassVar


class DialinError(Exception):
    """The base of all Dialin errors. The message says what was wrong and what to do."""

    code: ClassVar[str] = "internal"
    status: ClassVar[int] = 500


class InvalidRequest(DialinError, ValueError):
    code, status = "invalid", 422


class InvalidSpace(InvalidRequest):
    code = "invalid_space"


class InvalidData(InvalidRequest):
    """A data or model file cannot be read, or does not suit the task."""

    code = "invalid_data"


class TooLarge(InvalidRequest):
    code, status = "too_large", 413


class Unauthorized(DialinError):
    code, status = "unauthorized", 401


class Forbidden(DialinError):
    code, status = "forbidden", 403


class NotFound(DialinError, LookupError):
    code, status = "not_found", 404


class Conflict(DialinError):
    code, status = "conflict", 409


class Superseded(Conflict):
    """The trial already has another result, or a newer attempt holds it. Carry on with the next trial."""

    code = "superseded"


class Unavailable(DialinError):
    """The server or its database cannot be reached at the moment."""

    code, status = "unavailable", 503


class StorageFull(DialinError):
    code, status = "storage_full", 507


class StudyFailed(DialinError):
    """Every trial of the study failed. The message holds the last failure."""

    code = "study_failed"


class TrialFailed(DialinError):
    """Raised in an objective to fail its trial with this message and no traceback."""

    code = "trial_failed"


class TrialStopped(DialinError):
    """Raised by `trial.report` when the trial must end: `pruned`, `superseded` or `stopped`."""

    code = "trial_stopped"

    def __init__(self, reason: str = "pruned") -> None:
        super().__init__(reason)
        self.reason = reason


def from_code(code: str, message: str) -> DialinError:
    """The error that a server's answer stands for."""
    kinds: list[type[DialinError]] = [DialinError]
    for kind in kinds:
        if kind.code == code:
            return kind(message)
        kinds.extend(kind.__subclasses__())
    return DialinError(message)
