"""`dialin study …`: steer and repair a live study."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer
from typer import confirm as ask_user

from dialin_cli import options as shared
from dialin_cli.options import StudyName, Token, Url, given, read_yaml
from dialin_cli.output import print_table

if TYPE_CHECKING:
    from dialin.study import Study

app = Typer(
    help="Steer and repair a study: pause, extend, edit its space, queue, void, retry.", no_args_is_help=True
)
Params = Annotated[str, Argument(help="YAML or JSON, such as '{lr: 1e-3, optimizer: adam}'.")]


@contextmanager
def _opened(name: str, url: str | None, token: str | None) -> Iterator["Study"]:
    with shared.connect(url, token) as client:
        yield client.get_study(name)


def _update(study: "Study", **fields: object) -> None:
    from dialin.wording import results

    print_table(results(study.update(**fields)))


@app.command("pause", help="Start no trials, and send the running ones back to the queue.")
@app.command("resume", help="Go on after a pause or a stop.")
@app.command("stop", help="End the search. A task still delivers its best model so far.")
def steer(context: Context, study: StudyName, url: Url = None, token: Token = None) -> None:
    state = {"pause": "paused", "resume": "running", "stop": "stopped"}[context.info_name or ""]
    with _opened(study, url, token) as found:
        _update(found, state=state)


@app.command("set")
def change(
    study: StudyName,
    trials: Annotated[int | None, Option(help="The new max_trials.")] = None,
    time: Annotated[float | None, Option(metavar="SECONDS", help="The new max_seconds.")] = None,
    space: Annotated[
        str | None,
        Option(help="Parameters to add or replace, such as '{units: {type: int, low: 8, high: 64}}'."),
    ] = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Raise the budget, or edit the space. The history is kept."""
    fields = given(max_trials=trials, max_seconds=time, space=space and read_yaml(space, "--space"))
    with _opened(study, url, token) as found:
        _update(found, **fields)


@app.command()
def queue(study: StudyName, params: Params, url: Url = None, token: Token = None) -> None:
    """Run a configuration next."""
    with _opened(study, url, token) as found:
        trial = found.enqueue(read_yaml(params, "PARAMS"))
    print(f"Trial {trial.number} is {trial.state}.")


@app.command()
def add(
    study: StudyName, params: Params, value: Annotated[float, Option()], url: Url = None, token: Token = None
) -> None:
    """Record a result from elsewhere."""
    with _opened(study, url, token) as found:
        print(f"Added as trial {found.add(read_yaml(params, 'PARAMS'), value).number}.")


@app.command()
def void(study: StudyName, numbers: list[int], url: Url = None, token: Token = None) -> None:
    """Withdraw wrong results. Their records stay."""
    with _opened(study, url, token) as found:
        for number in numbers:
            print(f"Trial {found.void(number).number} is void.")


@app.command()
def retry(
    study: StudyName,
    numbers: Annotated[list[int] | None, Argument()] = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Queue failed trials again: these, or all of them."""
    with _opened(study, url, token) as found:
        print(f"Queued again: {len(found.retry(numbers or None))} trial(s).")


@app.command()
def download(
    study: StudyName,
    trial: Annotated[int | None, Argument(help="With FILE, a file that this trial attached.")] = None,
    file: Annotated[str, Argument()] = "model",
    out: Path | None = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Save a task's model, or a trial's file."""
    with _opened(study, url, token) as found:
        print(f"Saved {found.save_model(out) if trial is None else found.download(trial, file, out)}.")


@app.command()
def delete(
    study: StudyName,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """Delete a study with its trials and files, for good."""
    with _opened(study, url, token) as found:
        if yes or ask_user(f"Delete {study} with its {found.info.counts.finished} trials?", abort=True):
            found.delete()
    print(f"Deleted {study}.")
