"""The tables of crowd studies."""

from sqlalchemy import (
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from app.db.tables import Json, flag, metadata, required


def _belongs_to(name: str, parent: str) -> Column[int]:
    return required(name, Integer, ForeignKey(parent, ondelete="CASCADE"))


studies = Table(
    "studies",
    metadata,
    Column("id", Integer, primary_key=True),
    required("key", Text, unique=True),  # The unguessable part of its link.
    required("name", Text, unique=True),
    required("status", Text),
    required("plan", Json),
    required("created_at", Double),
)

study_invitations = Table(
    "study_invitations",
    metadata,
    Column("token_hash", Text, primary_key=True),
    _belongs_to("study_id", "studies.id"),
    required("number", Integer),
    UniqueConstraint("study_id", "number"),
)

# One worker's one submission.
enrolments = Table(
    "enrolments",
    metadata,
    Column("id", Integer, primary_key=True),
    _belongs_to("study_id", "studies.id"),
    required("worker", Text),
    required("submission", Text),  # Empty on a platform that has no such id.
    Column("participant_id", Text, ForeignKey("participants.id", ondelete="CASCADE"), index=True),
    Column("policy_id", Integer, ForeignKey("policies.id")),
    required("arrived_at", Double),
    flag("declined"),
    Column("consented_at", Double),
    Column("place_until", Double),  # Unless they finish, their place then goes back to the quota.
    Column("finished_at", Double),
    Column("answers", Json),
    UniqueConstraint("study_id", "worker", "submission"),
    sqlite_autoincrement=True,
)

# What a browser gets in exchange for a link. It opens the worker's tasks, but no dialogue.
study_passes = Table(
    "study_passes",
    metadata,
    Column("token_hash", Text, primary_key=True),
    _belongs_to("enrolment_id", "enrolments.id"),
    Index(None, "enrolment_id"),
)

tasks = Table(
    "tasks",
    metadata,
    Column("id", Integer, primary_key=True),
    _belongs_to("enrolment_id", "enrolments.id"),
    required("number", Integer),
    required("goal", Json),
    required("card", Json),
    Column("code", Text, unique=True),  # Ties a phone call to this task, while it is open.
    required("created_at", Double),
    # Kept here, so that the work stays payable when old dialogues are deleted.
    Column("done_at", Double),
    Column("seconds", Double),
    flag("lost_to_our_fault"),
    UniqueConstraint("enrolment_id", "number"),
    sqlite_autoincrement=True,
)

# A dialogue held for a task. There are several if the worker broke off, or changed device.
attempts = Table(
    "attempts",
    metadata,
    Column("dialogue_id", Text, ForeignKey("dialogues.id", ondelete="CASCADE"), primary_key=True),
    _belongs_to("task_id", "tasks.id"),
    Column("completion", Text),
    flag("pasted"),
    Index(None, "task_id"),
)
