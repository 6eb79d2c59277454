"""Setting dialogues aside, and deleting them: one participant's, or all past the retention period.

Long jobs go a few dialogues at a time, so that chats are stored in between.
"""

import asyncio
import time
from collections.abc import Sequence

from sqlalchemy import (
    ColumnElement,
    Connection,
    RowMapping,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from app.db.database import Database
from app.db.study_tables import enrolments, studies
from app.db.tables import (
    corrections,
    dialogues,
    learning_queue,
    lessons,
    participants,
    policies,
    site,
)
from app.services.changes import THE_SERVICE, Actor, record
from app.services.participants import Excluded
from app.services.refusals import Conflict, NotFound
from app.services.transcripts import SUCCESS, get_dialogue, id_prefix, queue_for_learning

DELETED_AT_ONCE = 40
MARKED_AT_ONCE = 300
HOUR = 3600
LONGEST_RETENTION = 36_500


def exclude_dialogue(
    connection: Connection, dialogue_id: str, excluded: bool, actor: Actor
) -> None:
    dialogue = get_dialogue(connection, dialogue_id, lock=True)
    if excluded == (dialogue["excluded"] is not None):
        return
    person = dialogue["participant_id"]
    if not excluded and person and get_participant(connection, person)["excluded"]:
        raise Conflict("participant_excluded", "Its participant is excluded. Include them first.")
    mark = Excluded.DIALOGUE.value if excluded else None
    connection.execute(update(dialogues).filter_by(id=dialogue_id).values(excluded=mark))
    queue_for_learning(connection, dialogue)
    verb = "Excluded" if excluded else "Included"
    record(connection, actor, f"{verb} dialogue {dialogue_id}.", dialogue["policy_id"])


def get_participant(connection: Connection, participant_id: str, lock: bool = False) -> RowMapping:
    query = select(participants).filter_by(id=participant_id)
    found = None
    if participant_id.isalnum():
        found = connection.execute(query.with_for_update() if lock else query).mappings().first()
    if found is None:
        raise NotFound("no_such_participant", "There is no participant with that id.")
    return found


def describe_participant(connection: Connection, participant_id: str) -> dict[str, object]:
    person = get_participant(connection, participant_id)
    totals = select(
        func.count().label("dialogues"),
        func.count(SUCCESS).label("rated"),
        func.count().filter(SUCCESS).label("succeeded"),
        func.count(dialogues.c.discounted).label("discounted"),
    ).where(dialogues.c.participant_id == participant_id)
    return {**person, **connection.execute(totals).mappings().one()}


async def exclude_participant(
    database: Database, participant_id: str, excluded: bool, actor: Actor
) -> None:
    """Their dialogues so far, and those to come."""

    def mark_them(connection: Connection) -> None:
        get_participant(connection, participant_id, lock=True)
        connection.execute(
            update(participants).filter_by(id=participant_id).values(excluded=excluded)
        )
        verb = "Excluded" if excluded else "Included"
        record(connection, actor, f"{verb} participant {participant_id}.")

    await database.write(mark_them)
    await database.write_in_stretches(_mark_some, participant_id, excluded)
    await database.write(_reload_learners)


def _mark_some(connection: Connection, participant_id: str, excluded: bool) -> int:
    mark = Excluded.PARTICIPANT.value
    old, new = (None, mark) if excluded else (mark, None)
    theirs = select(dialogues.c.id).filter_by(participant_id=participant_id, excluded=old)
    ids = connection.scalars(theirs.limit(MARKED_AT_ONCE)).all()
    connection.execute(update(dialogues).where(dialogues.c.id.in_(ids)).values(excluded=new))
    if not excluded:
        unlearned = select(*dialogues.c["id", "policy_id"]).where(
            dialogues.c.id.in_(ids), dialogues.c.ended_at.is_not(None), ~dialogues.c.trained
        )
        connection.execute(
            insert(learning_queue).from_select(["dialogue_id", "policy_id"], unlearned)
        )
    return len(ids)


async def delete_participant(database: Database, participant_id: str, actor: Actor) -> int:
    """Delete all that they said, and retrain each arm that learned from it. Returns how many."""
    await database.read(get_participant, participant_id)
    count = await database.write_in_stretches(_delete_some_of, participant_id)

    def finish(connection: Connection) -> None:
        get_participant(connection, participant_id, lock=True)
        while _delete_some_of(connection, participant_id):
            pass  # They may have begun another meanwhile.
        connection.execute(delete(participants).filter_by(id=participant_id))
        record(connection, actor, f"Deleted participant {participant_id}: {count:,} dialogues.")

    await database.write(finish)
    await asyncio.to_thread(database.store.scrub)
    return count


def _delete_some_of(connection: Connection, participant_id: str) -> int:
    return _erase(connection, dialogues.c.participant_id == participant_id)


async def delete_dialogue(database: Database, dialogue_id: str, actor: Actor) -> None:
    """For someone who has no participant id."""

    def erase(connection: Connection) -> None:
        line_id = get_dialogue(connection, dialogue_id)["policy_id"]
        _erase(connection, dialogues.c.id == dialogue_id)
        record(connection, actor, f"Deleted dialogue {dialogue_id}.", line_id)

    await database.write(erase)
    await asyncio.to_thread(database.store.scrub)


def _erase(connection: Connection, which: ColumnElement[bool]) -> int:
    ids = _some(connection, which)
    connection.execute(delete(corrections).where(corrections.c.dialogue_id.in_(ids)))
    taught = connection.scalars(
        select(lessons.c.policy_id).where(lessons.c.dialogue_id.in_(ids))
    ).all()
    gone = delete(dialogues).where(dialogues.c.id.in_(ids))
    rows = connection.execute(gone.returning(*dialogues.c["policy_id", "trained"])).all()
    # The worker may hold one that it has not yet published anything from.
    _reload_learners(connection, [row.policy_id for row in rows])
    learned = policies.c.id.in_({*taught, *(row.policy_id for row in rows if row.trained)})
    connection.execute(update(policies).where(learned).values(retrain_asked_at=time.time()))
    return len(ids)


def retention_days(connection: Connection) -> int | None:
    days: int | None = connection.scalar(select(site.c.retention_days))
    return days


def set_retention(connection: Connection, days: int | None, actor: Actor) -> None:
    if (before := retention_days(connection)) != days:
        connection.execute(update(site).values(retention_days=days))
        old, new = (f"{period} days" if period else "unlimited" for period in (before, days))
        record(connection, actor, f"Changed the retention period from {old} to {new}.")


async def apply_retention(database: Database) -> None:
    if await database.read(retention_days) is None:
        return
    if count := await database.write_in_stretches(_delete_expired_dialogues):
        await database.write(_reload_learners)
        await database.write_in_stretches(_delete_expired_participants)
        await database.write(record, THE_SERVICE, f"Deleted {count:,} expired dialogues.")
        await asyncio.to_thread(database.store.scrub)


def _cutoff(connection: Connection) -> float:
    """On the hour, so that the worker reloads its replay once an hour and not all day."""
    days = retention_days(connection)
    return 0.0 if days is None else max(0.0, (time.time() // HOUR - 24 * days) * HOUR)


def _delete_expired_dialogues(connection: Connection) -> int:
    cutoff = _cutoff(connection)
    ids = _some(connection, (dialogues.c.id < id_prefix(cutoff)) & (dialogues.c.active_at < cutoff))
    return connection.execute(delete(dialogues).where(dialogues.c.id.in_(ids))).rowcount


def _delete_expired_participants(connection: Connection) -> int:
    """Those with nothing left, unless they are excluded or may still have to be paid."""
    in_a_study = (
        select(enrolments.c.id)
        .join(studies)
        .where(enrolments.c.participant_id == participants.c.id, studies.c.status != "closed")
    )
    idle = select(participants.c.id).where(
        participants.c.created_at < _cutoff(connection),
        ~participants.c.excluded,
        ~exists().where(dialogues.c.participant_id == participants.c.id),
        ~in_a_study.exists(),
    )
    ids = connection.scalars(idle.limit(MARKED_AT_ONCE)).all()
    return connection.execute(delete(participants).where(participants.c.id.in_(ids))).rowcount


def _some(connection: Connection, which: ColumnElement[bool]) -> Sequence[str]:
    return connection.scalars(select(dialogues.c.id).where(which).limit(DELETED_AT_ONCE)).all()


def _reload_learners(connection: Connection, line_ids: Sequence[int] | None = None) -> None:
    lines = update(policies).values(erasures=policies.c.erasures + 1)
    connection.execute(lines if line_ids is None else lines.where(policies.c.id.in_(line_ids)))
