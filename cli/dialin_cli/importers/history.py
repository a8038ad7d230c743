"""Past runs, whatever they came from, and the space that they imply."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from dialin.wire.base import Params, canonical

# Positive values were most likely drawn on a log scale if they span this factor, and a tenth of them lie below
# the largest by the second. Many uniform draws span any factor, but have that tenth below a factor of 10.
LOG_SPAN, LOG_TENTH = 100, 30


@dataclass
class History:
    name: str
    trials: list[dict[str, Any]]  # as in `POST …/trials`
    space: dict[str, dict[str, Any]]
    spec: dict[str, Any] = field(default_factory=dict)  # further fields of the study


def observed_parameter(values: list[Any]) -> dict[str, Any]:
    """The range that was seen, or the choices."""
    types = set(map(type, values))
    if not types <= {int, float}:
        return {"type": "choice", "values": list({canonical(value): value for value in values}.values())}
    low, high = min(values), max(values)
    kind = "int" if types == {int} else "float"
    log = 0 < LOG_SPAN * low <= high and LOG_TENTH * sorted(values)[len(values) // 10] <= high
    return {"type": kind, "low": low, "high": high, "log": log}


def with_conditions(space: dict[str, dict[str, Any]], runs: list[Params]) -> dict[str, dict[str, Any]]:
    """Give `when` to each parameter that was present exactly when another had certain values."""
    present = {name: sum(name in run for run in runs) for name in space}
    for name, parameter in space.items():
        parents = [p for p in space if space[p]["type"] != "float" and present[p] > present[name]]
        for parent in sorted(parents, key=lambda p: space[p]["type"] != "choice"):
            if values := _deciding_values(name, parent, runs):
                parameter["when"] = {parent: values}
                break
    return space


def _deciding_values(name: str, parent: str, runs: list[Params]) -> list[Any]:
    seen: dict[str, set[bool]] = defaultdict(set)
    for run in runs:
        if parent in run:
            seen[canonical(run[parent])].add(name in run)
        elif name in run:
            return []
    # With about as many values as runs, any parent would seem to decide.
    if any(len(outcomes) > 1 for outcomes in seen.values()) or len(seen) > max(len(runs) / 2, 2):
        return []
    return list({canonical(run[parent]): run[parent] for run in runs if name in run}.values())
