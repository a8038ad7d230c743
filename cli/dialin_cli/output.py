"""What the commands print. Users' text is shown as text: it cannot steer the terminal."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from dialin.wire.study import StudyInfo
    from dialin.wire.task import Plan

MOST_NAMES = 12


def plain(value: object, *, lines: bool = False) -> str:
    control = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]" if lines else r"[\x00-\x1f\x7f-\x9f]"
    return re.sub(control, lambda match: ascii(match[0])[1:-1], str(value))


def print_table(rows: Iterable[Sequence[object]], out: TextIO | None = None, indent: str = "") -> None:
    cells = [[plain("" if cell is None else cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(indent + "  ".join(map(str.ljust, row, widths)).rstrip(), file=out)


def settings(params: dict[str, object]) -> str:
    """Short enough to read. `--json` has every digit."""
    shown = {
        n: f"{v:.4g}" if isinstance(v, float) else v if isinstance(v, str) else json.dumps(v)
        for n, v in params.items()
    }
    return ", ".join(f"{name}={value}" for name, value in shown.items())


def print_plan(plan: "Plan", out: TextIO | None = None) -> None:
    """What was understood of the data."""
    print(
        f"{plan.rows:,} rows, {plan.test_rows:,} of them set aside for the test. "
        f"{plan.problem.capitalize()} of {plain(plan.target)}, scored by {plan.metric}.",
        file=out,
    )
    groups: dict[tuple[str, str], list[str]] = {}
    for column in plan.columns:
        if column.role != "target":
            groups.setdefault((column.role, column.note), []).append(column.name)
    rows = [
        (role, _some(names) + (f" ({note})" if note else ""))
        for (role, note), names in sorted(groups.items())
    ]
    print_table([*rows, ("models", ", ".join(plan.models))], out, "  ")
    for note in plan.notes:
        print(f"Note: {plain(note)}", file=out)


def _some(names: list[str]) -> str:
    more = len(names) - MOST_NAMES
    return ", ".join(names[:MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def results(info: "StudyInfo") -> list[tuple[str, str]]:
    """The study's answer, as labelled lines."""
    from dialin.wording import counted, interval, number, standing

    metric = info.plan.metric if info.plan else "value"
    rows = [("study", f"{info.name}: {standing(info)}"), ("trials", counted(info))]
    if best := info.best:
        rows.append(("best", f"trial {best.number}: {settings(best.params)}"))
        if info.plan and "train" in best.metrics:
            rows.append((f"training {metric}", number(best.metrics["train"])))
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
