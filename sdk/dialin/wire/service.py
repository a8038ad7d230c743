"""What concerns the service as a whole: tokens, workers and predictions."""

from datetime import datetime
from typing import Any, Literal

from dialin.wire.base import Answer, Name, Request

Role = Literal["read", "worker", "write", "admin"]
"""Each role may do all that those before it may."""


class NewToken(Request):
    name: Name
    role: Role = "write"


class TokenInfo(Answer):
    name: str
    role: Role
    created_at: datetime


class IssuedToken(TokenInfo):
    token: str
    """Shown this once. The server keeps only its hash."""


class TokenList(Answer):
    tokens: list[TokenInfo]


class SignIn(Answer):
    code: str
    """Open `/login?code=CODE` within ten minutes. It works once."""


class HeldTrial(Answer):
    study: str
    number: int
    seconds: float


class WorkerInfo(Answer):
    name: str
    trials: list[HeldTrial]
    """Empty while it waits for work."""


class WorkerList(Answer):
    workers: list[WorkerInfo]


class Rows(Request):
    rows: list[dict[str, Any]]
    """Each row maps column names to values."""


class Predictions(Answer):
    predictions: list[Any]
    probabilities: dict[str, list[float]]
    """For classification: one list for each class."""


class ErrorDetail(Answer):
    code: str
    message: str


class ErrorAnswer(Answer):
    error: ErrorDetail
