"""What the commands print. Users' text is shown as text: it cannot steer the terminal."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from dialin.study import Study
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


def print_study(study: "Study", out: TextIO | None = None, more: Sequence[tuple[str, object]] = ()) -> None:
    """The answer, and the advice on it."""
    from dialin.wording import results

    info = study.info
    print_table([*results(info), *more], out)
    for advice in study.insight().advice:
        print("\n" + textwrap.fill(plain(advice.text), 100), file=out)
    if info.message:
        print(f"\n{plain(info.message, lines=True)}", file=out)
