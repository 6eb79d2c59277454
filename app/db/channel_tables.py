"""Tables for speech and for front ends that hold no dialogue token."""

from sqlalchemy import Column, Double, ForeignKey, Index, Integer, PrimaryKeyConstraint, Table, Text

from app.db.tables import metadata, of_dialogue, required

# The dialogue that a phone call, or a connector's sender, is holding. The id is a hash of theirs.
channel_sessions = Table(
    "channel_sessions",
    metadata,
    Column("id", Text, primary_key=True),
    of_dialogue(),
    Index(None, "dialogue_id"),
)

# What connectors present to the REST channel.
channel_keys = Table(
    "channel_keys",
    metadata,
    Column("id", Integer, primary_key=True),
    required("token_hash", Text, unique=True),
    required("label", Text),
    required("created_at", Double),
    sqlite_autoincrement=True,
)

# What a teacher says was really said on a spoken turn, and how far the recogniser was from it.
checked_transcripts = Table(
    "checked_transcripts",
    metadata,
    of_dialogue(),
    required("turn", Integer),
    required("staff_id", Integer, ForeignKey("staff.id")),
    required("said", Text),
    required("words", Integer),
    required("errors", Integer),
    PrimaryKeyConstraint("dialogue_id", "turn"),
)
