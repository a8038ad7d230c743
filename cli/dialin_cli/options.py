"""Options that several commands share, and reading the files that they name."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from dialin.errors import InvalidRequest

if TYPE_CHECKING:
    from dialin.client import Client

Url = Annotated[
    str | None, Option(envvar="DIALIN_URL", help="The server. Without it, the data in DIALIN_HOME.")
]
Token = Annotated[
    str | None, Option(envvar="DIALIN_TOKEN", help="Prefer the variable: others can see flags.")
]
Database = Annotated[
    str | None,
    Option(
        envvar="DIALIN_DATABASE", help="postgresql://... or sqlite:///... [default: SQLite in DIALIN_HOME]"
    ),
]
Files = Annotated[
    str | None, Option(envvar="DIALIN_FILES", help="A folder or s3:// URL for data sets and models.")
]
StudyName = Annotated[str, Argument(metavar="STUDY")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="End and fail a trial that runs longer.")]
MemoryLimit = Annotated[float | None, Option(metavar="MB", help="End and fail a trial that uses more.")]
Gpus = Annotated[str | None, Option(metavar="0,1", help="Give each worker its own device.")]
SentenceModels = Annotated[
    list[str] | None, Option("--sentence-model", metavar="NAME", help="Allow this pretrained model for text.")
]

Separator = Annotated[str | None, Option(help="The character between columns.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether the first row has the names.")]
Encoding = Annotated[str | None, Option(help="Such as cp1252.")]
DayFirst = Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.")]


def connect(url: str | None, token: str | None) -> "Client":
    from dialin.client import Client

    return Client(url, token, retry_seconds=30)


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def read_yaml(source: Path | str, what: str) -> dict[str, Any]:
    """A mapping from a YAML or JSON file or text, by YAML 1.2's rules: `1e-5` is a number, `no` is a word."""
    import yaml

    class Loader(yaml.SafeLoader):
        yaml_implicit_resolvers = {}  # noqa: RUF012

    for tag, pattern in {
        "null": r"~|null|Null|NULL|",
        "bool": r"true|True|TRUE|false|False|FALSE",
        "int": r"[-+]?(0|[1-9][0-9_]*)",
        "float": r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?",
        "merge": "<<",
    }.items():
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"^({pattern})$"), None)
    try:
        found = yaml.load(source.read_bytes() if isinstance(source, Path) else source, Loader)
    except OSError as error:
        raise InvalidRequest(f"Cannot read {source}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise InvalidRequest(f"{what} is not valid YAML or JSON: {error}") from None
    if not isinstance(found, dict) or not all(isinstance(key, str) for key in found):
        raise InvalidRequest(f"{what} must map names to values.")
    return found
