"""`dialin.tune`: a file or a DataFrame in, a tuned model out."""

import hashlib
import itertools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from dialin.client import Client, shared_client
from dialin.errors import Conflict, InvalidRequest, StudyFailed
from dialin.processes import cores, quiet_interrupts
from dialin.running.runners import runners_for
from dialin.study import TASK_OBJECTIVE, FilePath, Study
from dialin.uploads import check_output
from dialin.wire.base import parse
from dialin.wire.study import StudySpec


def tune(
    data: Any,
    target: str | int,
    *,
    models: str | Sequence[str] | None = None,
    problem: str | None = None,
    metric: str | None = None,
    trials: int | None = None,
    time: float | None = None,
    workers: int | None = None,
    out: FilePath | None = None,
    drop: Sequence[str] = (),
    roles: Mapping[str, str] | None = None,
    vectors: FilePath | None = None,
    group: str | None = None,
    time_column: str | None = None,
    test: Any = None,
    test_share: float | None = None,
    folds: int | None = None,
    reading: dict[str, Any] | None = None,
    name: str | None = None,
    client: Client | None = None,
    progress: bool | None = None,
    on_start: Callable[[Study], None] | None = None,
    **spec: Any,
) -> Study:
    """Search for the best model of `target`, refit it, and score it on rows that the search never saw.

    Returns the study: `study.info.test` is the score, `study.predict(rows)` uses the model, and
    `study.save_model(path)` or `out` saves it. `spec` takes further fields of a study, such as `seed`,
    `strategy` or `space`. The same call again resumes the study, and a larger budget extends it.
    """
    check_output(out, data, test, vectors)
    client, reading = client or shared_client(), reading or {}
    models = spec.pop("model", models)
    if workers == 0 and client.transport.is_private:
        raise InvalidRequest("With no workers here, the trials are left to a server's workers: give its URL.")
    # The workers load their libraries while the server starts and reads the data.
    starting = nullcontext(()) if workers == 0 else runners_for(TASK_OBJECTIVE, workers or cores())
    with quiet_interrupts(), starting as runners:
        split = {"group": group, "time": time_column, "test_share": test_share, "folds": folds}
        split["test_dataset"] = None if test is None else client.upload(test, **reading).id
        task = {
            "dataset": client.upload(data, **reading).id,
            "target": target,
            "models": [model.strip() for model in models.split(",")] if isinstance(models, str) else models,
            "problem": problem,
            "metric": metric,
            "split": _given(split),
            "drop": [drop] if isinstance(drop, str) else list(drop),
            "roles": roles,
            "vectors": None if vectors is None else client.upload(vectors).id,
            "reading": reading,
        }
        spec = _given(spec | {"task": _given(task)})
        budget = {"max_trials": trials, "max_seconds": time}
        study = (
            client.create_study(name, **budget | spec) if name else _open_study(client, data, spec, budget)
        )
        if on_start:
            on_start(study)
        study.run_on(runners, progress)
    info = study.info
    if info.test is None:
        raise StudyFailed(
            f"The study {study.name!r} has no model. {info.message or 'No trial was complete.'}"
        )
    if out is not None:
        study.save_model(out)
    return study


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _open_study(client: Client, data: Any, spec: dict[str, Any], budget: dict[str, Any]) -> Study:
    """The name comes from all but the budget's size, so that the same call finds the same study."""
    stem = Path(data).stem if isinstance(data, str | os.PathLike) else ""
    stem = re.sub(r"[^A-Za-z0-9]+", "-", stem).strip("-")[:60] or "data"
    identity = parse(StudySpec, {"name": "x", **spec}).model_dump_json() + str(sorted(_given(budget)))
    base = f"{stem}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    for index in itertools.count(1):
        with suppress(Conflict):  # it has had a larger budget than this
            study = client.create_study(base if index == 1 else f"{base}-{index}", **budget | spec)
            info = study.info
            if info.state == "running" or info.test or info.message:
                return study
    raise AssertionError
