"""Migrations, and the invariants that the database itself holds."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import CheckConstraint, inspect, text

import dialin
from dialin import Conflict, DialinError
from dialin.wire.study import StudySpec
from dialin.wire.trial import Ask, Tell
from dialin_server.store import schema
from dialin_server.store.database import Database
from dialin_server.store.tables import metadata
from dialin_server.studies import asking, creating, telling
from dialin_server.studies.upkeep import open_service
from tests.support.processes import wait_until

STATISTICS = """
SELECT sum(n_tup_ins), sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables
WHERE relname IN ('trials', 'attempts', 'reports')
"""


def test_the_migrations_build_exactly_the_declared_tables(database_url):
    database = Database(database_url)
    schema.prepare(database)
    with database.read() as db:
        context = MigrationContext.configure(db, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        for table in metadata.tables.values():  # Alembic does not compare these
            declared = {c.name for c in table.constraints if isinstance(c, CheckConstraint)}
            assert {check["name"] for check in inspect(db).get_check_constraints(table.name)} == declared


def test_a_database_from_a_newer_release_is_refused(database_url):
    database = Database(database_url)
    schema.prepare(database)
    with database.write() as db:
        db.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(DialinError, match="newer release"):
        schema.prepare(database)


def test_the_database_refuses_what_would_break_a_rule(database_url, tmp_path):
    with open_service(database_url, str(tmp_path / "files")) as service:
        creating.create(
            service, StudySpec(name="s", space={"x": {"type": "int", "low": 0, "high": 9}}, max_trials=2)
        )
        asking.ask(service, "s", Ask(count=2))
        for statement in (
            "UPDATE studies SET spent = 3",
            "UPDATE trials SET fingerprint = 'same'",
            "UPDATE trials SET lease_expires_at = NULL",
            "UPDATE trials SET loss = 1",
        ):
            with pytest.raises(Conflict), service.database.write() as db:
                db.execute(text("UPDATE studies SET message = 'must be rolled back'"))
                db.execute(text(statement))
        with service.database.read() as db:
            assert db.scalar(text("SELECT message FROM studies")) is None


def test_postgresql_reads_few_rows_for_each_trial_even_without_statistics(postgres, tmp_path):
    with open_service(postgres.new_database(), str(tmp_path / "files")) as service:
        creating.create(service, StudySpec(name="s", space={"x": dialin.Float(0, 1)}, strategy="random"))
        for index in range(300):
            (trial,) = asking.ask(service, "s", Ask(request_id=str(index))).trials
            reports = [{"step": 1, "value": 1}]
            telling.tell(service, "s", trial.number, Tell(lease=trial.lease, value=1, reports=reports))
    database = service.database  # its connections have closed, which publishes their statistics

    def rows_read():
        with database.read() as db:
            added, read = db.execute(text(STATISTICS)).one()
        return added >= 900 and read

    assert wait_until(rows_read) < 300 * 30  # reading the whole study each time would take 300 * 150
