"""The schema. Constraints hold the invariants, so that a race ends in a refusal and never in bad data.

Times are seconds since 1970 on the database's clock.
"""

from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)

REVISION = "0001"  # the migration that leads to these tables


class Json(TypeDecorator[Any]):
    """JSON as plain text. PostgreSQL's jsonb would reorder keys, turn 1e3 into 1000 and refuse NaN."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else to_json(value, ensure_ascii=True).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else from_json(value)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _key(name: str, kind: Any = Integer) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _partial(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


def _belongs_to(table: str, *columns: str) -> ForeignKeyConstraint:
    return ForeignKeyConstraint(columns, [f"{table}.{column}" for column in columns], ondelete="CASCADE")


metadata = MetaData()

studies = Table(
    "studies",
    metadata,
    _key("id", BigInteger),  # random, so that a name used again is never mistaken for its predecessor
    _required("name", Text),
    _required("spec", Json),
    _required("original", Json),
    Column("plan", Json),
    _required("earlier", Json),
    _required("version", Integer),
    _required("has_task", Boolean),
    _required("created_at", Double),
    _required("state", Text),
    Column("reason", Text),
    Column("message", Text),
    _required("revision", BigInteger),
    _required("next_number", Integer),
    Column("max_trials", Integer),
    _required("spent", Integer),
    _required("exhausted", Boolean),
    _required("counts", Json),
    _required("memo", Json),
    Column("confirming", Json),
    Column("refit", Json),
    Column("started_at", Double),
    Column("deadline", Double),
    Column("ended_at", Double),
    _required("served_at", Double),
    UniqueConstraint("name", name="one_study_per_name"),
    CheckConstraint("spent <= max_trials", name="within_budget"),
    CheckConstraint("state IN ('running', 'paused', 'stopped', 'done')", name="known_study_state"),
    Index("studies_by_state", "state"),
)

trials = Table(
    "trials",
    metadata,
    Column("study_id", BigInteger, ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True),
    _key("number"),
    _required("kind", Text),
    _required("params", Json),
    Column("parent", Integer),
    Column("request_id", Text),
    Column("fingerprint", Text),
    _required("state", Text),
    _required("revision", BigInteger),
    Column("value", Double),
    Column("loss", Double),
    _required("metrics", Json),
    _required("feasible", Boolean),
    Column("failure", Text),
    Column("error", Text),
    Column("output", Text),
    Column("outcome", Json),
    Column("last_step", BigInteger),
    Column("last_value", Double),
    _required("attempts", Integer),
    _required("attempt", Integer),
    _required("times_lost", Integer),
    Column("worker", Text),
    Column("lease_expires_at", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
    UniqueConstraint("fingerprint", "study_id", name="one_trial_per_configuration"),
    CheckConstraint(
        "(kind = 'search' AND state <> 'void') = (fingerprint IS NOT NULL)", name="search_has_fingerprint"
    ),
    CheckConstraint("(state = 'running') = (lease_expires_at IS NOT NULL)", name="lease_while_running"),
    CheckConstraint("state <> 'complete' OR value IS NOT NULL", name="complete_has_value"),
    CheckConstraint("state = 'complete' OR loss IS NULL", name="only_complete_competes"),
    CheckConstraint("kind IN ('search', 'imported', 'confirm', 'final')", name="known_kind"),
    CheckConstraint(
        "state IN ('queued', 'running', 'complete', 'pruned', 'failed', 'void')", name="known_trial_state"
    ),
    # Only the primary key serves a bare `study_id = …`. Without fresh statistics PostgreSQL takes any index
    # that does, and then reads the whole study to find one trial. So this one has a condition that always holds.
    _partial("trials_by_revision", "study_id", "revision", where="revision > 0"),
    _partial("trials_by_loss", "study_id", "loss", "number", where="loss IS NOT NULL"),
    _partial("trials_by_expiry", "study_id", "lease_expires_at", where="lease_expires_at IS NOT NULL"),
    _partial("trials_queued", "study_id", "number", where="state = 'queued'"),
    _partial("trials_by_request", "study_id", "request_id", where="request_id IS NOT NULL"),
)

attempts = Table(
    "attempts",
    metadata,
    _key("study_id", BigInteger),
    _key("number"),
    _key("attempt"),
    _required("lease", Text),
    _required("lease_seconds", Double),
    Column("request_id", Text),
    Column("worker", Text),
    _required("started_at", Double),
    Column("ended_at", Double),
    Column("ending", Text),
    _required("reported", Integer),
    _required("fold", Integer),
    Column("step", BigInteger),
    Column("next_step", BigInteger),
    _belongs_to("trials", "study_id", "number"),
    _partial("attempts_by_request", "request_id", where="request_id IS NOT NULL"),
)

reports = Table(
    "reports",
    metadata,
    _key("study_id", BigInteger),
    _key("number"),
    _key("attempt"),
    _key("fold"),
    _key("step", BigInteger),
    Column("value", Double),  # null is NaN, which SQLite cannot store
    Column("metrics", Json),
    _belongs_to("attempts", "study_id", "number", "attempt"),
)

files = Table(
    "files",
    metadata,
    _key("study_id", BigInteger),
    _key("number"),
    _key("attempt"),
    _key("name", Text),
    _required("digest", Text),
    _required("size", BigInteger),
    _belongs_to("attempts", "study_id", "number", "attempt"),
)

datasets = Table(
    "datasets",
    metadata,
    _key("id", Text),
    _required("rows", BigInteger),
    _required("columns", Json),
    _required("awaited", Boolean),  # uploaded, and no study has been made from it since
)

dataset_uses = Table(
    "dataset_uses",
    metadata,
    Column("dataset_id", Text, ForeignKey("datasets.id"), primary_key=True),
    Column("study_id", BigInteger, ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True),
)

# Tokens, and the sign-in codes and browser sessions that stand for one.
credentials = Table(
    "credentials",
    metadata,
    _key("digest", Text),
    _required("kind", Text),
    Column("name", Text),
    _required("role", Text),
    Column("issuer", Text),  # the digest of the token behind a code or a session
    _required("created_at", Double),
    Column("expires_at", Double),
    UniqueConstraint("name", name="one_token_per_name"),
)

workers = Table("workers", metadata, _key("name", Text), _required("seen_at", Double))

# One row: when a server last reached the database, and when the last outage ended.
pulse = Table("pulse", metadata, _key("id"), _required("beat_at", Double), _required("resumed_at", Double))
