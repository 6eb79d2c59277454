"""Alembic's entry point. The caller lends it a connection that is already in a transaction."""

from alembic import context

from app.db import channel_tables, study_tables  # noqa: F401
from app.db.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
)
context.run_migrations()
