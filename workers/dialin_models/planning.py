"""Checks a task against its data when a study is created, and says what will be searched."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dialin.errors import InvalidRequest, InvalidSpace
from dialin.wire.base import Direction, Params
from dialin.wire.space import Listed, Parameter
from dialin.wire.task import Plan, Task
from dialin_models.spaces.allowed import check_parameter
from dialin_models.spaces.building import SearchSpace
from dialin_models.spaces.defaults import checked_models
from dialin_models.spaces.starts import starts
from dialin_models.table import Table
from dialin_models.task.holdout import holdout
from dialin_models.task.job import Job, load_job
from dialin_models.task.leaks import leaking_columns


@dataclass(frozen=True)
class Planned:
    task: Task
    """With the target's name, the models, the problem, the metric and the folds filled in."""
    plan: Plan
    space: dict[str, Parameter]
    direction: Direction
    max_steps: int
    starts: list[Params]
    """Configurations to try first, cheap and good ones first."""


def plan_task(
    task: Task,
    files: Mapping[str, Path],
    overrides: Mapping[str, Parameter] | None,
    seed: int,
    table: Table | None = None,
) -> Planned:
    """`files` maps the ids in `task.datasets()` to local files. `overrides` is the user's part of the space.

    `table` is the task's data set, if it has been read already.
    """
    overrides = overrides or {}
    _check_overrides(overrides)
    if isinstance(chosen := overrides.get("model"), Listed):
        task = task.model_copy(update={"models": [str(model) for model in chosen.values]})
    job = load_job(task, files, seed, table)
    if task.vectors is not None:
        _check_vectors(job, files[task.vectors])
    models, target, test = checked_models(job, task.models), job.target, holdout(job)
    space = SearchSpace(job, models, overrides)
    steps, folds = space.steps_per_fold(), len(job.folds)
    plan = Plan(
        rows=len(job.search_rows) + len(test.rows),
        test_rows=len(test.rows),
        target=target.name,
        problem=target.problem,
        metric=target.metric.name,
        models=models,
        columns=job.columns,
        notes=[*job.notes, *test.notes, *_warnings(job)],
        capacity=space.capacity,
    )
    filled = {
        "target": target.name,
        "models": models,
        "problem": target.problem,
        "metric": target.metric.name,
    }
    task = task.model_copy(
        update=filled | {"steps_per_fold": steps, "split": task.split.model_copy(update={"folds": folds})}
    )
    return Planned(
        task,
        plan,
        space.parameters,
        target.metric.direction,
        folds * steps,
        starts(job, models, space.parameters),
    )


def _check_overrides(overrides: Mapping[str, Parameter]) -> None:
    if "model" in overrides and (not isinstance(overrides["model"], Listed) or overrides["model"].when):
        raise InvalidSpace("model must be a choice among model names, with no condition.")
    for name, parameter in overrides.items():
        check_parameter(name, parameter)


def _check_vectors(job: Job, path: Path) -> None:
    from dialin_models.text.vectors import read_vectors

    if "text" not in job.roles.values():
        raise InvalidRequest("--vectors needs a text column, and none was found. Pass --role NAME=text.")
    read_vectors(path)


def _warnings(job: Job) -> list[str]:
    leaks, target = leaking_columns(job), job.target.name
    notes = [
        f"{name} alone nearly gives {target} away. If it is not known at prediction time, pass --drop {name}."
        for name in leaks[:5]
    ]
    return notes + [f"{len(leaks) - 5} more columns give {target} away."] * (len(leaks) > 5)
