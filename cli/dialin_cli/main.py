"""The `dialin` command. Commands import what they need when they run, so that `--help` is instant."""

import sys

import typer

from dialin.errors import DialinError, InvalidRequest
from dialin.processes import quiet_interrupts
from dialin_cli import admin, data, repairs, running, studies, transfer
from dialin_cli.output import plain

app = typer.Typer(
    help="Dialin tunes hyperparameters: of a model on your data, or of your own code.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (data, running, studies, transfer, admin):
    app.add_typer(module.app)
app.add_typer(repairs.app, name="study")


def main() -> None:
    try:
        with quiet_interrupts():
            app(prog_name="dialin")
    except DialinError as error:
        print(f"Error: {plain(error, lines=True)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidRequest) else 1)
