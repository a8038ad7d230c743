"""Commands for whoever runs the service: tokens, backup and restore."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from dialin_cli import options as shared
from dialin_cli.output import print_table

app = Typer()
tokens = Typer(help="Create, list and revoke tokens.", no_args_is_help=True)
app.add_typer(tokens, name="token")


@app.command()
def backup(
    file: Path,
    database: Annotated[str | None, Option(help="Back up this database, with no server running.")] = None,
    files: shared.Files = None,
    url: shared.Url = None,
    token: shared.Token = None,
) -> None:
    """Save the whole service to one file, while it runs."""
    from dialin.uploads import check_output

    check_output(file, database and database.removeprefix("sqlite:///"))
    if database:
        os.environ.pop("DIALIN_URL", None)
        os.environ.update(shared.given(DIALIN_DATABASE=database, DIALIN_FILES=files))
    with shared.connect(None if database else url, token) as client:
        print(f"Saved {client.backup(file)}.")


@app.command()
def restore(file: Path, database: shared.Database = None, files: shared.Files = None) -> None:
    """Fill an empty database from a backup. This also moves data between SQLite and PostgreSQL."""
    from dialin_server.serving import locations
    from dialin_server.store import backup
    from dialin_server.store.blobs import Blobs
    from dialin_server.store.database import Database

    database, files = locations(database, files)
    target = Database(database)
    print(f"Restored {backup.restore(file, target, Blobs(files))} studies into {target}.")


@tokens.command()
def create(
    name: str,
    role: Annotated[str, Option(metavar="read|worker|write|admin")] = "write",
    url: shared.Url = None,
    token: shared.Token = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    with shared.connect(url, token) as client:
        print(client.create_token(name, role))  # type: ignore[arg-type]


@tokens.command("list")
def list_tokens(url: shared.Url = None, token: shared.Token = None) -> None:
    """List the tokens' names and roles."""
    with shared.connect(url, token) as client:
        rows = [(found.name, found.role, f"{found.created_at:%Y-%m-%d}") for found in client.tokens()]
    print_table([("NAME", "ROLE", "CREATED"), *rows])


@tokens.command()
def revoke(name: str, url: shared.Url = None, token: shared.Token = None) -> None:
    """Revoke a token at once."""
    with shared.connect(url, token) as client:
        client.revoke_token(name)
    print(f"Revoked {name}.")
