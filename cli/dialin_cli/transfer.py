"""`dialin export` and `dialin import`."""

import gc
import hashlib
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from dialin.errors import InvalidData, InvalidRequest, NotFound
from dialin_cli import options as shared
from dialin_cli.options import given
from dialin_cli.output import print_table

if TYPE_CHECKING:
    from dialin.client import Client
    from dialin.wire.space import Parameter
    from dialin_cli.importers.history import History

app = Typer()
OPTUNA_FILES = (".db", ".sqlite", ".sqlite3", ".log", ".journal")


@app.command()
def export(
    study: shared.StudyName,
    out: Annotated[Path | None, Option(metavar="FILE", help="[default: standard output]")] = None,
    format: Annotated[
        str | None, Option(metavar="json|csv", help="[default: by the file's name, or json]")
    ] = None,
    url: shared.Url = None,
    token: shared.Token = None,
) -> None:
    """Write a study as JSON, which imports again whole, or its trials as CSV."""
    import shutil
    import tempfile

    with shared.connect(url, token) as client, tempfile.TemporaryDirectory() as folder:
        file = client.get_study(study).export(out or Path(folder, "export"), format)
        if out is None:
            with file.open("rb") as content:
                shutil.copyfileobj(content, sys.stdout.buffer)


@app.command("import")
def import_(
    source: Annotated[
        str, Argument(help="Dialin's JSON export, a table of past runs, or an Optuna URL or file.")
    ],
    name: Annotated[str | None, Option(help="The study to make or, for a table, to add to.")] = None,
    study: Annotated[str | None, Option(help="Which of Optuna's studies. [default: all]")] = None,
    value: Annotated[str | None, Option(metavar="COLUMN", help="A table's column of results.")] = None,
    direction: Annotated[str | None, Option(metavar="minimize|maximize", help="For a table.")] = None,
    space: Annotated[Path | None, Option(help="YAML or JSON. [default: the ranges that were seen]")] = None,
    trials: Annotated[int | None, Option(help="How many more trials the search may run.")] = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    url: shared.Url = None,
    token: shared.Token = None,
) -> None:
    """Bring in past runs. The search goes on from their history."""
    from dialin.wire.base import parse
    from dialin.wire.study import StudySpec
    from dialin.wire.task import Reading

    gc.disable()  # the runs are millions of objects, and none is garbage until the command ends
    file = Path(source)
    spec = given(direction=direction, max_trials=trials, space=space and shared.read_yaml(space, "--space"))
    with shared.connect(url, token) as client:
        if file.suffix.lower() == ".json":
            print(f"Imported {client.import_study(file, name).name}.")
        elif "://" in source or file.suffix.lower() in OPTUNA_FILES:
            from dialin_cli.importers import optuna_storage

            histories = optuna_storage.read(source, study)
            if name and len(histories) > 1:
                raise InvalidRequest("The storage has several studies. With --name, pick one with --study.")
            for history in histories:
                _add(client, name or history.name, history, spec)
        else:
            from dialin_cli.importers import table

            if not file.is_file():
                raise InvalidData(f"There is no file {file}.")
            name = name or study or re.sub(r"[^A-Za-z0-9._-]+", "-", file.stem).strip("._-")
            known = parse(StudySpec, {"name": name, **spec}).space if space else _space_of(client, name)
            _add(
                client,
                name,
                table.read(file, value, known, parse(Reading, given(separator=separator, decimal=decimal))),
                spec,
            )


def _space_of(client: "Client", name: str) -> "dict[str, Parameter] | None":
    with suppress(NotFound):
        return client.get_study(name).info.space
    return None


def _add(client: "Client", name: str, history: "History", spec: dict[str, Any]) -> None:
    from pydantic_core import to_json

    from dialin.wire.base import parse
    from dialin.wire.trial import NewTrial

    trials = [parse(NewTrial, trial) for trial in history.trials]  # before anything is stored
    study = client.create_study(
        name, **{"space": _space_of(client, name) or history.space, **history.spec, **spec}
    )
    # The same runs again add nothing, so an import that was cut short can be repeated.
    added = study.add_trials(trials, key=hashlib.sha256(to_json(history.trials)).hexdigest())
    info = study.info
    print(f"Imported {len(added):,} trials into {name}, which is to {info.direction} over:")
    print_table([(name, repr(parameter)) for name, parameter in (info.space or {}).items()], indent="  ")
