"""The test rows: set aside from the task's file, or given apart from it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.errors import InvalidData
from dialin_models.reading import read_table
from dialin_models.reading.matching import Labels, conform
from dialin_models.table import Column, Rows, Table
from dialin_models.task import splits
from dialin_models.task.job import Job
from dialin_models.task.target import spell_label


@dataclass(frozen=True)
class Holdout:
    table: Table
    rows: Rows
    y: NDArray[Any]
    clusters: Rows
    new_classes: list[str]
    """Classes that only the test rows have. They are numbered after the model's own."""
    notes: list[str]


def holdout(job: Job) -> Holdout:
    rows = job.test_rows
    test = (
        Holdout(job.table, rows, job.target.y[rows], job.splitter.clusters(rows), [], [])
        if len(rows)
        else _given(job)
    )
    if job.target.classes and test.y.min() == test.y.max():
        test.notes.append("All test rows have the same class, so the test score says little.")
    if (count := int(test.clusters.max()) + 1) < min(5, len(test.rows)):
        test.notes.append(
            f"The test rows come from {count} group(s) or time(s), too few for a reliable interval."
        )
    return test if count > 1 else replace(test, clusters=np.arange(len(test.rows)))


def _given(job: Job) -> Holdout:
    task = job.sources.task
    try:
        table = job.own_test
        if task.split.test_dataset is not None:
            table = read_table(
                job.sources.files[task.split.test_dataset], task.reading.model_copy(update={"sheet": None})
            )
        assert table is not None
        return _apart(job, table)
    except InvalidData as error:
        raise InvalidData(f"In the test rows: {error}") from None


def _apart(job: Job, table: Table) -> Holdout:
    target, notes = (
        job.target,
        [f"In the test file: {note}" for note in table.notes if table is not job.own_test],
    )
    roles = job.roles | {target.name: "category" if target.classes else "number"}
    if job.group in table.columns:
        roles.setdefault(str(job.group), "category")
    table = conform(table, roles, job.table.names, target.name, job.table.reading)
    answers = table.columns[target.name]
    rows = np.flatnonzero(~answers.gaps())
    if len(rows) < 2:
        raise InvalidData(f"{len(rows)} row(s) have a value for {target.name}, so they cannot score a model.")
    if len(rows) < table.rows:
        notes.append(f"Left out {table.rows - len(rows):,} test row(s) that have no {target.name}.")
    y, new = answers.values[rows], list[str]()
    if target.classes:
        y, new = _class_numbers(answers.take(rows), [spell_label(label) for label in target.labels])
        if (y >= target.classes).mean() > 0.5:
            raise InvalidData(
                f"most values of {target.name}, such as {new[0][:40]!r}, never occur in training."
            )
        if new:
            notes.append(
                f"{len(new)} class(es) occur only in the test rows and count as errors, such as {new[0][:40]!r}."
            )

    hashes = splits.record_hashes([_comparable(table.columns[name]) for name in job.roles], rows)
    known = splits.record_hashes([_comparable(job.table.columns[name]) for name in job.roles])
    few_distinct = len(np.unique(known)) <= len(known) / 2
    if not few_distinct and (shared := int(np.isin(hashes, known).sum())):
        notes.append(
            f"{shared:,} test row(s) also occur in the training rows, which flatters the test score."
        )
    keys = np.arange(len(rows)) if few_distinct else hashes
    if job.group in table.columns:
        keys = table.columns[str(job.group)].values[rows]
    return Holdout(table, rows, y, np.unique(splits.first_equal(keys), return_inverse=True)[1], new, notes)


def _comparable(column: Column) -> Column:
    """Strings by their content, since two files number them differently."""
    if column.kind != "string":
        return column
    hashes = np.array([hash(level) % 2**53 for level in (*column.levels, "")], np.float64)
    return Column(column.name, "number", hashes[column.values])


def _class_numbers(answers: Column, classes: list[str]) -> tuple[NDArray[np.intp], list[str]]:
    labels, new = Labels(classes), list[str]()
    numbers = np.zeros(len(answers.levels), np.intp)
    for code in np.unique(answers.values):
        numbers[code] = labels.find(answers.levels[code])
        if numbers[code] < 0:
            numbers[code] = len(classes) + len(new)
            new.append(answers.levels[code])
    return numbers[answers.values], new
