"""Alembic migrations of the Dialin database."""
