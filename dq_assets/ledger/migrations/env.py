"""Alembic's entry point. `Database` passes the connection in, inside its own transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="ledger_version")
context.run_migrations()
