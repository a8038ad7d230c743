"""Numbers and states in words, the same in a terminal, a notebook and a page."""

import math

from dialin.wire.study import Confirmation, StudyInfo
from dialin.wire.task import Outcome

ENDINGS = {
    "budget": "its trials are used",
    "time": "its time is up",
    "exhausted": "every configuration has been tried",
    "target": "it reached its target",
    "patience": "it stopped improving",
    "failing": "every trial failed",
}


def number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"


def rounded(estimate: Outcome | Confirmation) -> tuple[str, str, str]:
    """The value and its bounds, with no more digits than the interval's width can bear."""
    values = estimate.value, estimate.low, estimate.high
    margin = max(
        min(estimate.high - estimate.value, estimate.value - estimate.low),
        (estimate.high - estimate.low) / 10,
    )
    if 1e-7 < margin < 1e12:
        places = 1 - math.floor(math.log10(margin))
        value, low, high = (f"{round(x, places):,.{max(places, 0)}f}" for x in values)
    else:
        value, low, high = map(number, values)
    return value, low, high


def interval(estimate: Outcome | Confirmation) -> str:
    return "{} (95% interval {} to {})".format(*rounded(estimate))


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"


def standing(info: StudyInfo) -> str:
    if info.state == "done":
        return f"done after {duration(info.seconds)}, as {ENDINGS[info.reason or 'budget']}"
    return info.state


def counted(info: StudyInfo) -> str:
    parts = [f"{count:,} {state}" for state, count in info.counts if count]
    budget = f" of {info.max_trials:,}" if info.max_trials else ""
    return f"{info.counts.finished:,}{budget}" + (f" ({', '.join(parts)})" if parts else "")
