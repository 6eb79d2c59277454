"""The schema, the same on SQLite and PostgreSQL. Times are seconds since the Unix epoch."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ColumnElement,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)

# SQLite numbers rows only for a key of exactly this type, which there has 64 bits anyway.
RowId = BigInteger().with_variant(Integer, "sqlite")
Json = JSON(none_as_null=True)


def required(name: str, *kind: Any, **options: Any) -> Column[Any]:
    return Column(name, *kind, nullable=False, **options)


def flag(name: str) -> Column[Any]:
    return required(name, Boolean, server_default=false())


def partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


def of_dialogue() -> Column[Any]:
    return required("dialogue_id", Text, ForeignKey("dialogues.id", ondelete="CASCADE"))


def of_policy() -> Column[Any]:
    return required("policy_id", Integer, ForeignKey("policies.id"))


def lesson_of(decided: Table) -> ColumnElement[bool]:
    """Joins a row of `turns` or `requests` to the lesson given on it."""
    return (lessons.c.dialogue_id == decided.c.dialogue_id) & (lessons.c.turn == decided.c.turn)


def decision_columns() -> list[Column[Any]]:
    """A turn up to the student's decision. Turns and requests both hold one."""
    return [
        of_dialogue(),
        required("turn", Integer),
        of_policy(),
        Column("text", Text),  # Null where the client sent acts.
        Column("transcripts", Json),  # A recogniser's n-best list.
        required("heard", Json),
        required("belief", Json),
        required("features", LargeBinary),
        required("mask", LargeBinary),
        required("proposed", Integer),
        required("proposer", Text),
        Column("q_turn", LargeBinary),
        Column("q_success", LargeBinary),
        required("forecast", Double),
        Column("reasons", Text),  # Why the student wanted a teacher, if it did.
        required("created_at", Double),
    ]


# A copy of each domain folder served, so that any process can work from the store alone.
domains = Table(
    "domains",
    metadata,
    Column("id", Integer, primary_key=True),
    required("digest", Text, unique=True),
    required("title", Text),
    flag("bundled"),
    Column("notes", Json),  # The importer's guesses, for a table that an admin uploaded.
    required("created_at", Double),
    # The parser as refitted on teachers' corrections, and which corrections those were.
    Column("parser", LargeBinary),
    required("parser_stamp", Text, server_default=""),
    sqlite_autoincrement=True,
)

domain_files = Table(
    "domain_files",
    metadata,
    Column("domain_id", Integer, ForeignKey("domains.id"), primary_key=True),
    Column("name", Text, primary_key=True),
    required("content", LargeBinary),
)

# One row: what holds for the whole store.
site = Table(
    "site",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    required("epoch", Text),  # New after a restore, so that processes drop what they remember.
    Column("retention_days", Integer),
    Column("address", Text),  # Where it was last served, for commands that print links.
    Column("served_with", Json),  # The options that `serve` was last given.
)

# A line of policy versions, with its own learner and teaching budget. In service, it is an arm.
policies = Table(
    "policies",
    metadata,
    Column("id", Integer, primary_key=True),
    required("name", Text),
    required("signature", Text),
    required("start", Text),
    required("learner", Text),
    required("tracker", Text),
    required("domain_id", Integer, ForeignKey("domains.id")),
    flag("main"),  # One line for each signature.
    flag("retired"),
    required("active", Boolean),  # Not retired, and made for the domain in service.
    required("weight", Integer),
    required("frozen", Boolean),
    required("scheme", Text),
    required("thresholds", Json),  # Only those that differ from the scheme's own.
    required("budget", Integer),
    required("budget_used", Integer, server_default="0"),
    required("teacher_deadline", Double),
    required("safety_threshold", Double),
    required("guarded", Boolean),  # It rolls back by itself.
    Column("withdrawn", Json),  # The [first, last] version numbers of recent rollbacks.
    Column("rollback_reason", Text),  # Until an admin resumes learning.
    Column("retrain_asked_at", Double),
    required("erasures", Integer, server_default="0"),  # Tells the worker to reload its replay.
    required("serving_version", Integer, server_default="0"),
    required("latest_version", Integer, server_default="0"),
    required("trained_dialogues", Integer, server_default="0"),
    Column("test_fit", Json),  # The paper's a, b and c, fitted by the worker.
    Column("worker_id", Text),  # The one that learns for it, for as long as it keeps being seen.
    Column("worker_seen_at", Double),
    required("created_at", Double),
    CheckConstraint("budget_used <= budget", name="within_budget"),
)

policy_versions = Table(
    "policy_versions",
    metadata,
    Column("policy_id", Integer, ForeignKey("policies.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    required("served", Boolean),  # It passed the gate.
    flag("withdrawn"),
    required("origin", Text, server_default="start"),
    required("trained_dialogues", Integer),
    required("left_out", Integer, server_default="0"),  # Of those, by the last retraining.
    required("lessons", Integer, server_default="0"),
    Column("simulated_success", Double),
    Column("simulated_reward", Double),
    required("created_at", Double),
    required("weights", LargeBinary),
)

# The test curve, which outlives the versions that it was measured on.
test_points = Table(
    "test_points",
    metadata,
    Column("policy_id", Integer, ForeignKey("policies.id"), primary_key=True),
    Column("dialogues", Integer, primary_key=True),
    required("success", Double),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("policy_id", Integer, ForeignKey("policies.id"), primary_key=True),
    required("state", LargeBinary),
)

# One person, as far as we can tell. The id is a hash of a token that only they hold.
participants = Table(
    "participants",
    metadata,
    Column("id", Text, primary_key=True),
    Column("policy_id", Integer, ForeignKey("policies.id")),
    flag("excluded"),
    required("created_at", Double),
)

dialogues = Table(
    "dialogues",
    metadata,
    Column("id", Text, primary_key=True),
    required("token_hash", Text),
    of_policy(),
    required("policy_version", Integer),
    required("domain_id", Integer, ForeignKey("domains.id")),
    Column("participant_id", Text, ForeignKey("participants.id")),
    flag("simulated"),
    required("welcome", Text),
    required("turns", Integer, server_default="0"),
    required("asked_at_turn", Integer, server_default="0"),  # The last one put to a teacher.
    required("started_at", Double),
    required("active_at", Double),
    Column("ended_at", Double),
    Column("ending", Text),
    Column("rating", Boolean),
    Column("verdict", Boolean),
    Column("verdict_by", Integer, ForeignKey("staff.id")),
    Column("task_check", Boolean),  # Success against the user's task card, if they had one.
    Column("excluded", Text),  # What an admin set aside: this "dialogue", or its "participant".
    Column("discounted", Text),  # Why the learner doesn't believe the rating, if it doesn't.
    flag("trained"),
    partial_index("ix_dialogues_open", "policy_id", "policy_version", where="ended_at IS NULL"),
    partial_index(
        "ix_dialogues_participant", "participant_id", "id", where="participant_id IS NOT NULL"
    ),
    partial_index("ix_dialogues_discounted", "policy_id", "id", where="discounted IS NOT NULL"),
    # Reports read these two and never the table. An open dialogue's turns don't touch them.
    partial_index(
        "ix_dialogues_ended",
        *("policy_id", "ended_at", "id", "simulated", "excluded"),
        *("verdict", "rating", "ending", "turns"),
        where="ended_at IS NOT NULL",
    ),
    partial_index(
        "ix_dialogues_version",
        *("policy_id", "simulated", "policy_version", "excluded", "verdict", "rating", "ended_at"),
        where="ended_at IS NOT NULL",
    ),
)

turns = Table(
    "turns",
    metadata,
    Column("id", RowId, primary_key=True),
    *decision_columns(),
    Column("action", Integer),  # Null where a person wrote the reply.
    required("chooser", Text),
    required("reply", Text),
    required("reply_acts", Json),
    Column("reply_row", Integer),
    required("ended", Boolean),
    Column("unclear", Text),  # The words, folded, while they wait in the teachers' inbox.
    UniqueConstraint("dialogue_id", "turn"),
    partial_index("ix_turns_asked", "policy_id", "id", where="reasons IS NOT NULL"),
    partial_index("ix_turns_unclear", "unclear", where="unclear IS NOT NULL"),
    partial_index(
        "ix_turns_inbox", "id", "policy_id", "unclear", "created_at", where="unclear IS NOT NULL"
    ),
)

# Finished or taught dialogues that the learner has yet to see as they now stand. The worker deletes
# exactly the rows that it read, as it publishes: following `id > last` would skip late commits.
learning_queue = Table(
    "learning_queue",
    metadata,
    Column("id", RowId, primary_key=True),
    of_dialogue(),
    of_policy(),
    Index(None, "dialogue_id"),
    Index(None, "policy_id", "id"),
    sqlite_autoincrement=True,
)

staff = Table(
    "staff",
    metadata,
    Column("id", Integer, primary_key=True),
    required("name", Text),
    required("folded_name", Text, unique=True),
    required("role", Text),
    required("password_hash", Text),
    required("created_at", Double),
    Column("revoked_at", Double),
)

# Browser sessions, which expire, and API tokens, which have a label.
logins = Table(
    "logins",
    metadata,
    Column("id", Integer, primary_key=True),
    required("token_hash", Text, unique=True),
    required("staff_id", Integer, ForeignKey("staff.id")),
    Column("label", Text),
    required("created_at", Double),
    Column("expires_at", Double),
    sqlite_autoincrement=True,
)

# One-time links: to join in a role, or for one member to choose a new password.
invitations = Table(
    "invitations",
    metadata,
    Column("id", Integer, primary_key=True),
    required("token_hash", Text, unique=True),
    required("role", Text),
    Column("staff_id", Integer, ForeignKey("staff.id")),
    Column("invited_by", Integer, ForeignKey("staff.id")),
    flag("first_admin"),
    required("expires_at", Double),
    sqlite_autoincrement=True,
)

# One open console. What a seat has claimed or taken over is its own only while its lease runs.
seats = Table(
    "seats",
    metadata,
    Column("id", Text, primary_key=True),
    required("staff_id", Integer, ForeignKey("staff.id")),
    flag("on_duty"),
    required("lease_until", Double),
    Column("holding", Text, ForeignKey("dialogues.id", ondelete="SET NULL"), unique=True),
    flag("holding_once"),
)

requests = Table(
    "requests",
    metadata,
    Column("id", RowId, primary_key=True),
    *decision_columns(),
    required("kind", Text),
    required("deadline", Double),
    Column("seat_id", Text),
    Column("claimed_at", Double),
    Column("outcome", Text),
    Column("closed_at", Double),
    Column("written_reply", Text),
    UniqueConstraint("dialogue_id", "turn"),
    partial_index("ix_requests_open", "deadline", where="outcome IS NULL"),
    sqlite_autoincrement=True,
)

# A teacher's example or critique for one turn.
lessons = Table(
    "lessons",
    metadata,
    Column("id", RowId, primary_key=True),
    of_dialogue(),
    required("turn", Integer),
    of_policy(),
    required("staff_id", Integer, ForeignKey("staff.id")),
    required("source", Text),
    Column("example", Integer),
    Column("critique", Boolean),
    Column("seconds", Double),
    required("created_at", Double),
    UniqueConstraint("dialogue_id", "turn"),
    Index(None, "staff_id", "id"),
    Index(None, "policy_id", "id"),
    sqlite_autoincrement=True,
)

# What some words mean: a whole utterance in its context, or a synonym for one value.
corrections = Table(
    "corrections",
    metadata,
    Column("id", Integer, primary_key=True),
    required("signature", Text),
    required("staff_id", Integer, ForeignKey("staff.id")),
    required("text", Text),
    Column("system_acts", Json),  # Null for a synonym.
    required("acts", Json),
    # Whose words these were, so that they go when that participant is deleted.
    Column("dialogue_id", Text, ForeignKey("dialogues.id", ondelete="SET NULL"), index=True),
    required("created_at", Double),
    sqlite_autoincrement=True,
)

# Who changed what. With no member, it was a command or the service itself.
changes = Table(
    "changes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("staff_id", Integer, ForeignKey("staff.id")),
    required("actor", Text),
    Column("policy_id", Integer, ForeignKey("policies.id")),
    required("summary", Text),
    required("created_at", Double),
)

# Rate limits, counted for all processes. A row lasts one window, and its key is a hash.
rate_counts = Table(
    "rate_counts",
    metadata,
    Column("key", Text, primary_key=True),
    required("hits", Integer),
    required("expires_at", Double),
)
