"""Calling an objective, wherever it runs, and reading what came of it."""

import traceback
from collections.abc import Callable
from typing import Any

from dialin.errors import Forbidden, InvalidRequest, TrialFailed, TrialStopped, Unauthorized, Unavailable
from dialin.trial import Fields, Trial

Objective = Callable[[Any], Any]
SERVICE_ERRORS = (Unavailable, Unauthorized, Forbidden)  # no fault of the configuration


def evaluate(objective: Objective, trial: Trial) -> Fields:
    """What to tell of one call of `objective`."""
    fields: Fields
    try:
        fields = _read(trial, objective(trial))
    except TrialStopped:
        fields = {"pruned": True}
    except TrialFailed as error:
        fields = {"error": str(error)}
    except SERVICE_ERRORS:
        raise
    except Exception as error:
        inner = error.__traceback__ and error.__traceback__.tb_next  # without this function's own frame
        fields = {"error": "".join(traceback.format_exception(type(error), error, inner)).rstrip()}
    return fields | trial.extras


def _read(trial: Trial, result: Any) -> Fields:
    if result is None:
        raise TrialFailed("The objective returned None. Return the trial's value.")
    try:
        return trial.result_fields(result)
    except InvalidRequest as error:
        raise TrialFailed(str(error)) from None
