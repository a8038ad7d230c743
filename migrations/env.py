"""Runs the migrations on the connection, and inside the transaction, that the server hands over."""

from alembic import context

context.configure(**context.config.attributes, render_as_batch=True)
context.run_migrations()
