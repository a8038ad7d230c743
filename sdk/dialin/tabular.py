"""Trials as rows of a flat table, and text that stays text in a spreadsheet."""

import json
import re
from typing import Any

from dialin.wire.trial import TrialInfo

FIRST = ("number", "kind", "state", "value")
LAST = ("last_step", "last_value", "error", "worker", "started_at", "finished_at")
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[-+](?![0-9.]*$))")


def flat(trial: TrialInfo) -> dict[str, Any]:
    """Parameters and metrics get the prefixes `params_` and `metrics_`, so that no name can collide."""
    return {
        **{name: getattr(trial, name) for name in FIRST},
        **{f"params_{name}": value for name, value in trial.params.items()},
        **{f"metrics_{name}": value for name, value in trial.metrics.items()},
        **{name: getattr(trial, name) for name in LAST},
    }


def as_text(text: str) -> str:
    """A spreadsheet would run `=1+1`, so such a cell gets the apostrophe that marks text."""
    return "'" + text if _FORMULA.match(text) else text


def from_text(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def spelled(value: Any) -> str:
    """A parameter's value in a cell or on a command line: text as it is, anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value)
