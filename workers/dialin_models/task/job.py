"""A task's data, understood and split. The server and every worker arrive at the same job from the same seed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from dialin.errors import InvalidData, InvalidRequest
from dialin.wire.task import ColumnRole, Task
from dialin_models.features import categories
from dialin_models.features.pipeline import Examples
from dialin_models.protocols import Shape, Sources
from dialin_models.reading import read_table
from dialin_models.reading.matching import as_role, find_column
from dialin_models.reading.roles import LEFT_OUT, names_an_entity, role_of
from dialin_models.table import Rows, Table, name_key
from dialin_models.task import splits
from dialin_models.task.splits import Splitter
from dialin_models.task.target import Target, labelled, understand

FEWEST_ROWS = 10


@dataclass(frozen=True)
class Job:
    sources: Sources
    seed: int
    table: Table
    """The labelled rows, each column of the kind that its role needs."""
    target: Target
    columns: list[ColumnRole]
    splitter: Splitter
    search_rows: Rows
    test_rows: Rows
    """Empty if the test rows are given apart: in a second file, or as `own_test`."""
    own_test: Table | None
    group: str | None
    folds: list[tuple[Rows, Rows]]
    notes: list[str]

    @cached_property
    def roles(self) -> dict[str, str]:
        """The feature columns, sorted so that their order in the file changes no result."""
        return _features(self.columns)

    def examples(self, rows: Rows) -> Examples:
        return Examples(self.table, rows, self.target.y[rows], self.target.classes, self.splitter.units[rows])

    @cached_property
    def shape(self) -> Shape:
        rows, target, roles = self.folds[0][0], self.target, list(self.roles.values())
        numbers = roles.count("number")
        features = numbers + 7 * roles.count("date") + 10_000 * roles.count("text")
        image = None
        for name, role in self.roles.items():
            cells = self.table.columns[name].values
            if role == "category":
                features += categories.width(len(np.unique(cells[rows])), len(rows), target.classes, False)
            elif role == "image":
                features += cells[0].size
                image = (cells.shape[1], cells.shape[2], cells.shape[3]) if len(roles) == 1 else None
        scale = 1.0 if target.classes else float(target.y[self.search_rows].std()) or 1.0
        return Shape(len(rows), features, target.classes, "text" in roles, image, numbers, scale)


def _features(columns: list[ColumnRole]) -> dict[str, str]:
    used = [column for column in columns if column.role not in (LEFT_OUT, "target", "group")]
    return {column.name: column.role for column in sorted(used, key=lambda column: name_key(column.name))}


def load_job(task: Task, files: Mapping[str, Path], seed: int, table: Table | None = None) -> Job:
    table = table or read_table(files[task.dataset], task.reading)
    is_name = isinstance(task.target, str) and task.target != "last" and not task.target.isdecimal()
    if is_name and not table.headed and task.reading.header is None and task.target in table.first_row():
        # A header can pass for data, as when the column `spam` holds `ham` and `spam`.
        table = read_table(files[task.dataset], task.reading.model_copy(update={"header": True}))
    return job_from_table(table, Sources(task, files), seed)


def job_from_table(table: Table, sources: Sources, seed: int) -> Job:
    task, notes = sources.task, list(table.notes)
    name, own_test = find_column(table, task.target, "--target"), None
    if table.test_from is not None:
        table, own_test = table.take(slice(table.test_from)), table.take(slice(table.test_from, None))
    table = _with_targets(table, name, task, notes)
    target = understand(table.columns[name], task)
    group = find_column(table, task.split.group, "--group") if task.split.group is not None else None
    time = find_column(table, task.split.time, "--time-column") if task.split.time is not None else None
    if name in (group, time):
        raise InvalidRequest(f"{name} is the target, so it cannot also decide the split.")
    columns = _roles(table, task, name, group)
    roles = _features(columns)
    if not roles:
        reasons = (
            "; ".join(f"{c.name}: {c.note}" for c in columns[:8] if c.role == LEFT_OUT)
            or "there is only the target"
        )
        raise InvalidData(
            f"No column is left to learn from ({reasons}). Pass --role NAME=number to keep one."
        )
    used = {name: as_role(table.columns[name], name, role, table.reading) for name, role in roles.items()}
    splitter = _splitter(table, roles, target, group, time, notes)
    table = replace(table, columns=table.columns | used)

    rows, rng = np.arange(table.rows), np.random.default_rng([seed, 0])
    held = np.zeros(table.rows, bool)
    if own_test is None and task.split.test_dataset is None:
        held = splitter.hold_out(rows, task.split.test_share, rng)
    folds = _folds(splitter, rows[~held], task.split.folds, target, seed)
    return Job(
        sources,
        seed,
        table,
        target,
        columns,
        splitter,
        rows[~held],
        rows[held],
        own_test,
        group,
        folds,
        notes + target.notes,
    )


def _with_targets(table: Table, name: str, task: Task, notes: list[str]) -> Table:
    column = labelled(table.columns[name], task)
    table, gaps = replace(table, columns=table.columns | {name: column}), column.gaps()
    if gaps.any():
        notes.append(
            f"Left out {gaps.sum():,} row(s) that have no {name}, the first in data row {gaps.argmax() + 1}."
        )
        table = table.take(np.flatnonzero(~gaps))
    if table.rows < FEWEST_ROWS:
        raise InvalidData(
            f"Only {table.rows} row(s) have a value for {name}. Tuning needs {FEWEST_ROWS} at least."
        )
    return table


def _roles(table: Table, task: Task, target: str, group: str | None) -> list[ColumnRole]:
    dropped = {find_column(table, name, "--drop") for name in task.drop}
    given = {find_column(table, name, "--role"): role for name, role in task.roles.items()}
    if target in dropped:
        raise InvalidRequest(f"--drop: {target} is the target.")
    columns = []
    for name, column in table.columns.items():
        if name == target:
            found = ColumnRole(name=name, role="target", note=column.note)
        elif name in dropped:
            found = ColumnRole(name=name, role=LEFT_OUT, note="dropped as asked")
        elif name in given:
            found = ColumnRole(name=name, role=given[name], note="as asked")
        elif name == group:
            found = ColumnRole(name=name, role="group", note="keeps rows together; not a feature")
        else:
            found = role_of(column, alone=len(table.columns) - len(dropped) == 2)
        if found.role == "unclear":
            raise InvalidData(f"{name}: {found.note}")
        columns.append(found)
    return columns


def _splitter(
    table: Table,
    roles: Mapping[str, str],
    target: Target,
    group: str | None,
    time: str | None,
    notes: list[str],
) -> Splitter:
    classes = target.y if target.classes else None
    if time is not None:
        if group is not None:
            raise InvalidRequest(
                "Pass --group or --time-column, not both: a group can span the split in time."
            )
        return Splitter(np.arange(table.rows), classes, _times(table, time))

    features, answer = [table.columns[name] for name in roles], table.columns[target.name]
    units = splits.repeats(features)
    if splits.distinct(units) <= table.rows / 10 or splits.repeats_by_chance(features, units):
        units = splits.repeats([*features, answer])
        if splits.repeats_by_chance([*features, answer], units):
            units = np.arange(table.rows)
            notes.append("The data has few distinct rows, so equal rows may fall on both sides of a split.")
    if repeated := int((units != np.arange(table.rows)).sum()):
        notes.append(f"{repeated:,} row(s) repeat an earlier one. Repeats stay on one side of every split.")
    if group is not None:
        column = table.columns[group]
        if column.kind == "image":
            raise InvalidData(f"--group: {group} holds images.")
        groups = np.where(column.gaps(), np.arange(table.rows), splits.first_equal(column.values))
        if (count := len(np.unique(groups))) < 3:
            raise InvalidData(
                f"--group: {group} has {count} value(s); training, validation and test need one each."
            )
        linked = splits.joined(groups, units) if repeated else groups
        units = linked if len(np.unique(linked)) >= max(3, count / 2) else groups
        if units is groups and repeated:
            notes[-1] = (
                f"{repeated:,} row(s) repeat an earlier one, across many groups. The groups decide the split."
            )
    else:
        for name in (name for name, role in roles.items() if role == "category" and names_an_entity(name)):
            notes.append(
                f"Rows share values of {name}. If the model will meet new ones, pass --group {name}."
            )
    return Splitter(units, classes)


def _times(table: Table, name: str) -> np.ndarray:
    column = table.columns[name]
    if column.doubt:
        raise InvalidData(f"--time-column {name}: {column.doubt}")
    if column.kind not in ("number", "time"):
        raise InvalidData(f"--time-column: {name} must hold dates such as 2024-01-31, or numbers.")
    if (gaps := column.gaps()).any():
        raise InvalidData(
            f"--time-column: {name} has no date in {gaps.sum():,} labelled row(s). Fill or remove them."
        )
    if len(np.unique(column.values)) < 3:
        raise InvalidData(
            f"--time-column: {name} has under 3 values; training, validation and test need one each."
        )
    return column.values


def _folds(
    splitter: Splitter, rows: Rows, asked: int | None, target: Target, seed: int
) -> list[tuple[Rows, Rows]]:
    usual = 5 if len(rows) <= 10_000 else 3 if len(rows) <= 30_000 else 1

    def usable(training: Rows, validation: Rows) -> bool:
        return (
            len(training) >= 4
            and len(validation) > 0
            and (not target.classes or np.ptp(target.y[training]) > 0)
        )

    for count in [asked] if asked else range(usual, 0, -1):
        folds = splitter.folds(rows, count, np.random.default_rng([seed, 1])) if len(rows) > 4 else []
        if folds and all(usable(*fold) for fold in folds):
            return folds
    raise InvalidData(
        f"The {len(rows):,} rows outside the test set cannot be split so that each fold has rows to validate on"
        f"{' and two classes to train on' * bool(target.classes)}. Lower --folds or --test-share, or add rows."
    )
