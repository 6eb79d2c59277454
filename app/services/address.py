"""Where the service is, for commands that print links to it."""

from sqlalchemy import Connection, select, update

from app.db.tables import site
from app.settings import Settings


def remember_address(connection: Connection, settings: Settings) -> None:
    connection.execute(update(site).values(address=settings.address))


def served_address(connection: Connection, settings: Settings) -> str:
    """What the settings say or, if they say nothing, where the store was last served."""
    if settings.model_fields_set & {"public_url", "host", "port"}:
        return settings.address
    return connection.scalar(select(site.c.address)) or settings.address
