"""Past runs from a table: one row for each run, one column for its value, and the others for parameters.

Where some columns begin with `params_`, as in Dialin's and Optuna's own CSV, only those are parameters.
"""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from dialin.errors import InvalidData
from dialin.tabular import from_text, spelled
from dialin.wire.space import Listed, Parameter
from dialin.wire.task import Reading
from dialin_cli.importers.history import History, observed_parameter, with_conditions
from dialin_models.reading import read_table
from dialin_models.table import Column, Table

VALUE_NAMES = ("value", "loss", "score", "objective")
BOOKKEEPING = ("", "number", "trial", "id", "run", "state", "kind")


def read(file: Path, value: str | None, known: Mapping[str, Parameter] | None, reading: Reading) -> History:
    """With a `known` space, its parameters are read and other columns become metrics if they are numbers."""
    table = read_table(file, reading)
    value = value or next((name for name in table.names if name.lower() in VALUE_NAMES), None)
    if value not in table.names:
        raise InvalidData(f"Name the column of results with --value. The file has {', '.join(table.names)}.")
    results = table.columns[value]
    if results.kind != "number":
        raise InvalidData(f"The column {value!r} does not hold numbers. {results.doubt}".strip())
    columns = _parameter_columns(table, value, known)
    cells = {name: _cells(table.columns[column], (known or {}).get(name)) for name, column in columns.items()}
    spare = [
        c for c in table.columns.values() if c.kind == "number" and c.name not in (value, *columns.values())
    ]
    metrics = {c.name.removeprefix("metrics_"): c.values for c in spare if c.name.lower() not in BOOKKEEPING}
    states = [state.lower() for state in table.columns["state"].strings()] if "state" in table.names else None
    kinds = table.columns["kind"].strings() if "kind" in table.names else None

    trials: list[dict[str, Any]] = []
    for row, result in enumerate(results.values.tolist()):
        state = states[row] if states else "complete"
        if state in ("queued", "waiting", "running", "void") or (
            kinds is not None and kinds[row] in ("final", "confirm")
        ):
            continue
        trial: dict[str, Any] = {
            "params": {name: found[row] for name, found in cells.items() if row in found}
        }
        trial["metrics"] = {name: float(v[row]) for name, v in metrics.items() if not math.isnan(v[row])}
        failed = {"error": "It has no result in the imported file."}
        trials.append(
            trial
            | ({"pruned": True} if state == "pruned" else failed if math.isnan(result) else {"value": result})
        )
    space = {name: observed_parameter(list(found.values())) for name, found in cells.items() if found}
    return History(file.stem, trials, with_conditions(space, [trial["params"] for trial in trials]))


def _parameter_columns(table: Table, value: str, known: Mapping[str, Parameter] | None) -> dict[str, str]:
    """Each parameter's column."""
    found = {name.removeprefix("params_"): name for name in table.names if name.startswith("params_")}
    found = found or {name: name for name in table.names if name != value and name.lower() not in BOOKKEEPING}
    found = {name: column for name, column in found.items() if known is None or name in known}
    if missing := [
        name for name, parameter in (known or {}).items() if name not in found and not parameter.when
    ]:
        raise InvalidData(f"The file has no column for the parameter {missing[0]!r}.")
    if not found:
        raise InvalidData("The file has no column of parameters.")
    return found


def _cells(column: Column, parameter: Parameter | None) -> dict[int, Any]:
    """The values by row, without the gaps."""
    if column.doubt:
        raise InvalidData(f"The column {column.name!r} is ambiguous: {column.doubt}")
    listed = parameter.values if isinstance(parameter, Listed) else []
    by_text = {str(value): value for value in listed} | {spelled(value): value for value in listed}
    if column.kind == "number" and not column.unread:
        numbers = {row: number for row, number in enumerate(column.values.tolist()) if not math.isnan(number)}
        whole = all(number.is_integer() for number in numbers.values())
        numbers = {row: int(number) for row, number in numbers.items()} if whole else numbers
        return {row: by_text.get(str(x), x) for row, x in numbers.items()} if listed else numbers
    texts = {row: from_text(text) for row, text in enumerate(column.as_strings().strings()) if text}
    values = {text: by_text[text] if text in by_text else _value(text) for text in set(texts.values())}
    return {row: values[text] for row, text in texts.items()}


def _value(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(
            {"True": "true", "False": "false", "None": "null"}.get(text, text), parse_constant=str
        )
    return text
