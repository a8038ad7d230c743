"""The target: which problem it poses, its labels, and the metric that scores it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.errors import InvalidData, InvalidRequest
from dialin.wire.task import Problem, Task
from dialin_models import registry
from dialin_models.reading.matching import as_role
from dialin_models.scoring.metrics import DEFAULT_METRIC, METRICS, Metric
from dialin_models.table import Column, spell_number

MOST_CLASSES = 1000
_AFFIRMATIVE = {"1", "true", "t", "yes", "y", "positive", "pos"}

Label = str | int | float | bool


@dataclass(frozen=True)
class Target:
    name: str
    problem: Problem
    metric: Metric
    y: NDArray[Any]
    """float64, or positions in `labels`."""
    labels: list[Label]
    """In the user's own types. Empty for regression."""
    positive: int | None
    """Of two classes, the one that F1 is about."""
    notes: list[str]

    @property
    def classes(self) -> int:
        return len(self.labels)


def spell_label(label: Label) -> str:
    return spell_number(label) if isinstance(label, float) else str(label)


def _asked_problem(task: Task) -> Problem | None:
    """What the flags say, directly or through a metric or models that suit one problem only."""
    if task.metric is not None and task.metric not in METRICS:
        raise InvalidRequest(
            f"--metric: there is no metric {task.metric!r}. Use one of {', '.join(METRICS)}."
        )
    if task.problem or task.metric:
        return task.problem or METRICS[str(task.metric)].problem
    implied = {registry.ONLY_FOR[model] for model in task.models or () if model in registry.ONLY_FOR}
    return implied.pop() if len(implied) == 1 else None


def _looks_like_classes(values: NDArray[np.float64]) -> bool:
    """A few whole numbers are classes. So are some more, if about equally common, as codes are."""
    if len(np.unique(values[:2000])) > 100:
        return False
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 2:
        return True
    if (distinct % 1).any() or len(values) < 5 * len(distinct):
        return False
    consecutive = distinct[0] in (0, 1) and np.ptp(distinct) + 1 == len(distinct)
    return len(distinct) <= 10 or bool(consecutive and counts.min() >= max(10, 0.7 * counts.max()))


def labelled(column: Column, task: Task) -> Column:
    """The target's column, in which a gap now means that the row has no target."""
    name, asked = column.name, _asked_problem(task)
    if column.kind in ("image", "time"):
        raise InvalidData(
            f"--target: {name} holds {'images' if column.kind == 'image' else 'dates'}. Pick another column."
        )
    if column.doubt:
        raise InvalidData(f"{name}: {column.doubt}")
    if column.unread:
        if asked == "classification" and column.written:
            return column.written.named(name)
        raise InvalidData(
            f"The target {name} is a number in most rows, but not {column.unread}. Correct or empty that cell, "
            "or pass --problem classification if it is a class."
        )
    if column.kind == "string" and asked == "regression":
        try:
            return as_role(column, name, "number", task.reading)
        except InvalidData as error:
            raise InvalidData(
                f"Regression needs a target of numbers. {error} Or pass --problem classification."
            ) from None
    return column


def understand(column: Column, task: Task) -> Target:
    """`column` has no gaps."""
    problem, notes = _asked_problem(task), []
    if column.values.min() == column.values.max():
        raise InvalidData(f"The target {column.name} is {_first(column)} in every row: nothing to learn.")
    if problem is None:
        problem = (
            "classification"
            if column.kind == "string" or _looks_like_classes(column.values)
            else "regression"
        )
        if (
            column.kind == "number"
            and problem == "classification"
            and (count := len(np.unique(column.values))) > 2
        ):
            notes.append(
                f"The target's {count} values are taken as classes. For amounts, pass --problem regression."
            )
    metric = METRICS[task.metric or DEFAULT_METRIC[problem]]
    if metric.problem != problem:
        suited = ", ".join(name for name, other in METRICS.items() if other.problem == problem)
        raise InvalidRequest(f"--metric {metric.name} does not score {problem}. Use one of {suited}.")
    if problem == "regression":
        if np.abs(column.values).max() > 1e100:
            raise InvalidData(
                f"The target {column.name} has values past 1e100. Scale it down, or take its logarithm."
            )
        return Target(column.name, problem, metric, column.values, [], None, notes)

    labels, y = _classes(column)
    counts, positive = np.bincount(y), None
    if len(labels) == 2:
        affirmative = [spell_label(label).lower() in _AFFIRMATIVE for label in labels]
        is_numbered_from_one = labels == [1, 2]
        positive = (
            affirmative.index(True)
            if any(affirmative) and not is_numbered_from_one
            else int(counts[1] <= counts[0])
        )
        if metric.name == "f1":
            notes.append(f"F1 takes {spell_label(labels[positive])!r} as the positive class.")
    if rare := [repr(spell_label(label)) for label, count in zip(labels, counts, strict=True) if count < 5]:
        notes.append(
            f"{len(rare)} class(es) have fewer than 5 rows, too few to learn or score well: {', '.join(rare[:5])}."
        )
    return Target(column.name, problem, metric, y, labels, positive, notes)


def _first(column: Column) -> str:
    return repr(column.take(slice(1)).strings()[0][:40])


def _classes(column: Column) -> tuple[list[Label], NDArray[np.intp]]:
    distinct, y = np.unique(column.values, return_inverse=True)
    if len(distinct) > min(MOST_CLASSES, max(2, len(y) / 2)):
        advice = "Pass --problem regression" + " if they are numbers, or pick another --target" * (
            column.kind != "number"
        )
        raise InvalidData(
            f"The target {column.name} has {len(distinct):,} different values in {len(y):,} rows, such as "
            f"{_first(column)}: too many to be classes. {advice}."
        )
    if column.kind == "number":
        whole = not (distinct % 1).any() and np.abs(distinct).max() < 2**53
        return (distinct.astype(np.int64) if whole else distinct).tolist(), y
    words = [column.levels[code] for code in distinct]
    order = np.argsort(words)
    labels: list[Label] = [words[at] for at in order]
    return ([False, True] if labels == ["False", "True"] else labels), np.argsort(order)[y]
