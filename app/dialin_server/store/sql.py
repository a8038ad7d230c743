"""Helpers that let one statement serve SQLite and PostgreSQL."""

from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from typing import Any

from sqlalchemy import Column, Connection, Double, Insert, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement


class Now(FunctionElement[float]):
    """The database's clock, in seconds since 1970."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


def columns_of(table: Table, row: type) -> list[Column[Any]]:
    """The columns of `table` in the order of the dataclass `row`, so that `row(*result)` works."""
    return [table.c[field.name] for field in fields(row) if field.name in table.c]


def values_of(row: object, columns: Iterable[Column[Any]]) -> dict[str, Any]:
    return {column.name: getattr(row, column.name) for column in columns}


def upsert(db: Connection, table: Table, rows: list[dict[str, Any]], *replace: str) -> None:
    """Insert `rows`. Where the key exists, only the columns in `replace` change."""
    db.execute(_upsert(db.dialect.name, table, replace), rows)


@cache
def _upsert(dialect: str, table: Table, replace: tuple[str, ...]) -> Insert:
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    if not replace:
        return insert.on_conflict_do_nothing()
    changes = {name: insert.excluded[name] for name in replace}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
