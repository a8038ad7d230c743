"""A study, as a Python program sees it. Nothing is cached: each attribute asks the server."""

import os
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dialin import limits
from dialin.errors import Forbidden, InvalidRequest, StudyFailed
from dialin.processes import cores
from dialin.running import loop
from dialin.running.objective import Objective
from dialin.running.progress import progress_bar
from dialin.running.runners import Runner, runners_for
from dialin.tabular import FIRST, flat
from dialin.transport import Body
from dialin.trial import Trial
from dialin.uploads import as_file
from dialin.wire.base import Params, Schema, check_name, parse
from dialin.wire.insight import Figure, FigureKind, Insight
from dialin.wire.service import Predictions, Rows
from dialin.wire.study import Confirm, Confirmation, StudyChange, StudyInfo
from dialin.wire.task import Reading
from dialin.wire.trial import Kind, NewTrial, NewTrials, Retry, TrialDetail, TrialInfo, TrialPage, TrialState
from dialin.wording import results

if TYPE_CHECKING:
    from dialin.client import Client

TASK_OBJECTIVE = "dialin_workers.task:evaluate"
ADDED_TRIALS, ADDED_VALUES = 500, 50_000  # in one request, which keeps its body under the limit
FilePath = str | os.PathLike[str]


class Study:
    def __init__(self, client: "Client", name: str) -> None:
        self.client = client
        self.name = name
        self._path = f"/v1/studies/{name}"
        self._last_run: tuple[Objective | str, dict[str, Any]] | None = None

    def __repr__(self) -> str:
        return f"<Study {self.name}>"

    def _repr_html_(self) -> str:
        rows = (
            f"<tr><th>{escape(label)}</th><td>{escape(text)}</td></tr>" for label, text in results(self.info)
        )
        return f"<table>{''.join(rows)}</table>"

    def _call(
        self, method: str, path: str, answer: type[Schema], body: Body = None, **options: Any
    ) -> Schema:
        return self.client.transport.call(method, self._path + path, answer, body, **options)

    # Results

    @property
    def info(self) -> StudyInfo:
        """The study's spec, state, counts and, for a task, its test score."""
        return self._call("GET", "", StudyInfo)

    @property
    def best(self) -> TrialInfo:
        """The best complete trial that meets the constraints. Raises `NotFound` while there is none."""
        return self._call("GET", "/best", TrialInfo)

    @property
    def pareto(self) -> list[TrialInfo]:
        """The feasible trials that no other beats in every objective."""
        return self._call("GET", "/pareto", TrialPage).trials

    def insight(self) -> Insight:
        """Advice in plain sentences, and the importance of each parameter."""
        return self._call("GET", "/insight", Insight)

    def plot(self, kind: FigureKind = "history") -> Any:
        """One of the dashboard's figures, as a Plotly figure."""
        import plotly.graph_objects

        figure = self._call("GET", f"/figures/{check_name(kind, 'figure')}", Figure)
        return plotly.graph_objects.Figure(figure.plot).update_layout(
            title=figure.title, margin_t=60, template="none"
        )

    def report(self, to: FilePath | None = None) -> Path:
        """Save the study's page as one HTML file that opens offline."""
        return self.client.transport.download("GET", f"{self._path}/report", Path(to or f"{self.name}.html"))

    def trials(self, state: TrialState | None = None) -> list[TrialInfo]:
        found: list[TrialInfo] = []
        query: dict[str, Any] = {"limit": limits.TRIALS_PER_CALL, "state": state, "after": -1}
        while query["after"] is not None:
            page = self._call("GET", "/trials", TrialPage, query=query)
            found += page.trials
            query["after"] = page.next
        return found

    def trial(self, number: int) -> TrialDetail:
        """One trial with its attempts, reports, output and files."""
        return self._call("GET", f"/trials/{int(number)}", TrialDetail)

    def to_pandas(self) -> Any:
        """The trials as a DataFrame. Parameters' columns begin with `params_`, and metrics' with `metrics_`."""
        import pandas

        rows = list(map(flat, self.trials()))
        return pandas.DataFrame(rows, columns=None if rows else FIRST)

    def export(self, to: FilePath, format: str | None = None) -> Path:
        """Save the whole study as `json`, or its trials as `csv`. Without `format`, the file's name decides."""
        query = {"format": format or ("csv" if Path(to).suffix.lower() == ".csv" else "json")}
        return self.client.transport.download("GET", f"{self._path}/export", Path(to), query=query)

    def download(self, number: int, name: str, to: FilePath | None = None) -> Path:
        """Save a file that trial `number` attached."""
        path = f"{self._path}/trials/{int(number)}/files/{check_name(name, 'file')}"
        return self.client.transport.download("GET", path, Path(to or name))

    def save_model(self, to: FilePath | None = None) -> Path:
        """Save a task's trained model, for `dialin predict`."""
        return self.client.transport.download("GET", f"{self._path}/model", Path(to or f"{self.name}.dialin"))

    def predict(self, data: Any, **reading: Any) -> dict[str, list[Any]]:
        """Predict with a task's model for a list of rows as dicts, a DataFrame or a file.

        The answer has `prediction` and, for classification, a column of probabilities for each class.
        """
        if isinstance(data, list):
            found = self._call("POST", "/predict", Predictions, parse(Rows, {"rows": data}))
        else:
            query, accept = parse(Reading, reading).model_dump(), {"Accept": "application/json"}
            with as_file(data) as file:
                found = self._call("POST", "/predict", Predictions, file, query=query, headers=accept)
        return {"prediction": found.predictions, **found.probabilities}

    # Running trials

    def ask(self) -> Trial | None:
        """The next trial, or None when the study is done. Waits while others hold the last ones."""
        return loop.Feed(self.client.holder, self.name).take(refuse_deadlock=True)

    def optimize(
        self,
        objective: Objective,
        workers: int | None = None,
        *,
        executor: Any = None,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        progress: bool | None = None,
    ) -> None:
        """Call `objective(trial)` until the study is done, and tell what it returns.

        An exception fails its trial, and the search goes on. `workers` child processes run trials side by
        side, or `executor`, a Dask client, spreads them over a cluster. A trial that passes `time_limit`
        seconds or `memory_limit` MB is ended, and fails. Raises `StudyFailed` if every trial failed.
        """
        if not callable(objective):
            raise InvalidRequest(f"The objective must be a function of a trial, got {objective!r:.80}.")
        options = {
            "workers": workers,
            "executor": executor,
            "time_limit": time_limit,
            "memory_limit": memory_limit,
        }
        self._last_run = objective, options
        with runners_for(objective, **options) as runners:
            self.run_on(runners, progress)

    def work(self, workers: int | None = None, *, progress: bool | None = None, **options: Any) -> None:
        """Run a task's trials here until its model is delivered: one worker a core unless `workers` says."""
        if self.info.task is None:
            raise InvalidRequest(
                f"The study {self.name!r} has no task. Run your own function with optimize()."
            )
        options["workers"] = cores() if workers is None and "executor" not in options else workers
        self._last_run = TASK_OBJECTIVE, options
        with runners_for(TASK_OBJECTIVE, **options) as runners:
            self.run_on(runners, progress)

    def run_on(
        self, runners: Sequence[Runner], progress: bool | None = None, kind: Kind | None = None
    ) -> None:
        """What `optimize` and `work` do, on runners that are already started. With none, it waits for others."""
        if kind is None and (info := self.info).message:  # what went wrong has probably been mended since
            hopeless = info.reason == "failing"
            with suppress(Forbidden):  # a worker's token cannot
                self.retry(t.number for t in self.trials("failed") if hopeless or t.kind == "final")
        with progress_bar(lambda: self._call("GET", "", StudyInfo, seconds=0), progress):
            if runners:
                loop.run(loop.Feed(self.client.holder, self.name, kind), runners)
            while not runners and self.info.state in ("running", "paused"):
                time.sleep(0.5)
        info = self.info
        if info.reason == "failing":
            raise StudyFailed(f"All {info.counts.failed} trials of {self.name!r} failed. {info.message}")

    def confirm(
        self, objective: Objective | None = None, workers: int | None = None, **plan: int
    ) -> Confirmation:
        """Rerun the leading configurations with fresh seeds, pick one, and estimate its value without bias.

        The runs use `objective`, or else what was last run here. With neither, this waits for other workers.
        `plan` may set `leaders`, `repeats` and `runs`.
        """
        info = self._call("POST", "/confirm", StudyInfo, parse(Confirm, plan))
        last, options = self._last_run or (TASK_OBJECTIVE if info.task else None, {})
        if (function := objective or last) is not None:
            options = {**options, "workers": workers or options.get("workers")}
            with runners_for(function, **options) as runners:
                self.run_on(runners, progress=False, kind=None if info.task else "confirm")
        while (info := self.info).confirming:
            time.sleep(0.5)
        if info.confirmation is None:
            raise StudyFailed(
                "The winner could not be confirmed: its runs failed, or new results came meanwhile."
            )
        return info.confirmation

    # Repairs

    def update(self, **fields: Any) -> StudyInfo:
        """Change `max_trials`, `max_seconds`, `target_value`, `patience`, or parameters of the `space`."""
        return self._call("PATCH", "", StudyInfo, parse(StudyChange, fields))

    def pause(self) -> None:
        """Start no trials, and send the running ones back to the queue."""
        self.update(state="paused")

    def resume(self) -> None:
        self.update(state="running")

    def stop(self) -> None:
        """End the search now. A task still delivers its best model so far."""
        self.update(state="stopped")

    def enqueue(self, params: Params) -> TrialInfo:
        """Run this configuration next, unless it has a trial already."""
        return self.add_trials([{"params": params}])[0]

    def add(self, params: Params, value: float, metrics: Mapping[str, float] | None = None) -> TrialInfo:
        """Record a result from elsewhere. The search learns from it, and it spends no budget."""
        return self.add_trials([{"params": params, "value": float(value), "metrics": metrics or {}}])[0]

    def add_trials(
        self, trials: Iterable[Mapping[str, Any] | NewTrial], key: str | None = None
    ) -> list[TrialInfo]:
        """Many of `enqueue` and `add`, as in `POST …/trials`. Adding again under the same `key` adds nothing."""
        key, given = key or uuid.uuid4().hex, [parse(NewTrial, trial) for trial in trials]
        largest = max(
            (len(trial.params) + len(trial.metrics) + len(trial.reports) for trial in given), default=0
        )
        size = min(ADDED_TRIALS, 1 + ADDED_VALUES // (1 + largest))
        batches = [
            parse(NewTrials, {"trials": given[start : start + size], "request_id": f"{key}/{start}"})
            for start in range(0, len(given), size)
        ]
        return [
            trial for batch in batches for trial in self._call("POST", "/trials", TrialPage, batch).trials
        ]

    def void(self, number: int) -> TrialInfo:
        """Withdraw a wrong result. The record stays, and its place in the budget is free again."""
        return self._call("POST", f"/trials/{int(number)}/void", TrialInfo)

    def retry(self, numbers: Iterable[int] | None = None) -> list[TrialInfo]:
        """Queue failed trials again: these, or all of them."""
        request = parse(Retry, {"numbers": None if numbers is None else list(numbers)})
        return self._call("POST", "/retry", TrialPage, request).trials

    def delete(self) -> None:
        """Delete the study with its trials and files. This cannot be undone."""
        self.client.transport.fetch("DELETE", self._path)
