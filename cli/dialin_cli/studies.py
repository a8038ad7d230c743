"""Commands that look at studies."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from dialin_cli import options as shared
from dialin_cli.output import plain, print_plan, print_study, print_table

app = Typer()


@app.command()
def studies(as_json: shared.AsJson = False, url: shared.Url = None, token: shared.Token = None) -> None:
    """List the studies."""
    from dialin.wording import counted, number

    with shared.connect(url, token) as client:
        found = client.studies()
    if as_json:
        print(json.dumps({"studies": [info.model_dump(mode="json") for info in found]}))
    elif found:
        rows = [
            (info.name, info.state, number(info.best.value if info.best else None), counted(info))
            for info in found
        ]
        print_table([("STUDY", "STATE", "BEST", "TRIALS"), *rows])
    else:
        print("There are no studies yet. Start one with `dialin tune FILE --target COLUMN`.")


@app.command()
def show(
    study: shared.StudyName,
    trial: Annotated[int | None, Option(metavar="NUMBER", help="Show this trial instead.")] = None,
    as_json: shared.AsJson = False,
    url: shared.Url = None,
    token: shared.Token = None,
) -> None:
    """Show a study's result, and advice on what to do next."""
    from dialin.wording import settings

    with shared.connect(url, token) as client:
        found = client.get_study(study)
        if as_json:
            print((found.info if trial is None else found.trial(trial)).model_dump_json())
        elif trial is not None:
            detail = found.trial(trial)
            rows = [("state", detail.state), ("params", settings(detail.params)), ("value", detail.value)]
            rows += [
                ("metrics", settings(dict(detail.metrics))),
                ("attempts", detail.attempts),
                ("worker", detail.worker),
            ]
            rows += [("files", ", ".join(file.name for file in detail.files))]
            print_table(row for row in rows if row[1] not in (None, ""))
            for text in filter(None, (detail.error, detail.output)):
                print(f"\n{plain(text, lines=True)}")
        else:
            if plan := found.info.plan:
                print_plan(plan)
                print()
            print_study(found)


@app.command()
def report(
    study: shared.StudyName,
    out: Annotated[Path | None, Option(metavar="FILE.html", help="[default: STUDY.html]")] = None,
    url: shared.Url = None,
    token: shared.Token = None,
) -> None:
    """Write a study's page as one HTML file that opens offline."""
    with shared.connect(url, token) as client:
        print(f"Saved {client.get_study(study).report(out)}.")


@app.command()
def dashboard(url: shared.Url = None, token: shared.Token = None) -> None:
    """Print a link that signs you in to the dashboard. Without a URL, serve it until Ctrl-C."""
    import signal

    with shared.connect(url, token) as client:
        print(client.sign_in_link(), flush=True)
        if not url:
            signal.pause()
