"""Numbers and states in words, the same in a terminal, a notebook and a page."""

import math
from collections.abc import Mapping, Sequence

from dialin.tabular import spelled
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


def time_left(info: StudyInfo) -> str:
    """At the pace so far. Empty if there is no telling."""
    if info.state != "running" or not info.progress or not (info.counts.running or info.max_seconds):
        return ""
    return duration(info.seconds * (1 - info.progress) / info.progress)


def gist(error: str) -> str:
    """The line of an error that says most: a traceback's last, and any other's first."""
    lines = error.strip().splitlines() or [""]
    return lines[-1 if lines[0].startswith("Traceback") else 0]


def counted(info: StudyInfo) -> str:
    parts = [f"{count:,} {state}" for state, count in info.counts if count]
    budget = f" of {info.max_trials:,}" if info.max_trials else ""
    return f"{info.counts.finished:,}{budget}" + (f" ({', '.join(parts)})" if parts else "")


def listed(names: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else "".join(names)


def brief(value: object) -> str:
    """A parameter's value, short enough to read. JSON has every digit."""
    return number(value) if isinstance(value, float) else spelled(value)


def settings(params: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={brief(value)}" for name, value in params.items())


def results(info: StudyInfo) -> list[tuple[str, str]]:
    """The study's answer, as labelled lines."""
    metric = info.plan.metric if info.plan else next(iter(info.objectives or ["value"]))
    rows = [("study", f"{info.name}: {standing(info)}"), ("trials", counted(info))]
    if best := info.best:
        rows.append(("best", f"trial {best.number}: {settings(best.params)}"))
        if info.plan and "train" in best.metrics:
            rows.append((f"training {metric}", number(round(best.metrics["train"], 12))))
        rows.append((f"validation {metric}" if info.plan else metric, number(best.value)))
    if confirmed := info.confirmation:
        rows.append(
            ("confirmed", f"trial {confirmed.number}: {interval(confirmed)} over {confirmed.runs} fresh runs")
        )
    if test := info.test:
        rows.append((f"test {metric}", interval(test)))
        rows.append(("trivial predictor", f"{number(test.baseline)} on the same test rows"))
        others = [f"{name} {number(score, 3)}" for name, score in test.scores.items() if name != metric]
        rows += [("other test scores", ", ".join(others))] if others else []
    return rows
