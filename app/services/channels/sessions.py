"""Finding the dialogue of a caller who holds no token of ours, from any web process."""

from sqlalchemy import Connection, RowMapping, delete, insert, select

from app.db.channel_tables import channel_sessions
from app.db.tables import dialogues

RATING_QUESTION = "Did you get what you wanted?"
THANKS = "Thank you. That helps me learn."


def find(connection: Connection, session: str) -> RowMapping | None:
    query = select(dialogues).join(channel_sessions).where(channel_sessions.c.id == session)
    return connection.execute(query).mappings().first()


def attach(connection: Connection, dialogue_id: str, session: str, old: str | None = None) -> None:
    """Raises IntegrityError if the session has meanwhile got a dialogue other than `old`."""
    connection.execute(delete(channel_sessions).filter_by(id=session, dialogue_id=old))
    connection.execute(insert(channel_sessions).values(id=session, dialogue_id=dialogue_id))
