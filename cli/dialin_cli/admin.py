"""Commands for whoever runs the service: tokens, backup and restore."""

from typing import Annotated

from typer import Option, Typer

from dialin_cli import options as shared
from dialin_cli.output import print_table

app = Typer()
tokens = Typer(help="Create, list and revoke tokens.", no_args_is_help=True)
app.add_typer(tokens, name="token")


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
