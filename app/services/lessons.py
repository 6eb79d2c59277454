"""What teachers teach: examples, critiques and verdicts, and taking them back."""

import time
from enum import StrEnum

from sqlalchemy import Connection, RowMapping, delete, insert, select, update

from app.db.tables import dialogues, lessons, policies, turns
from app.services.records import Record
from app.services.refusals import Conflict, Invalid, NotFound
from app.services.transcripts import get_dialogue, queue_for_learning
from policy_core.teaching.advice import Advice

LONGEST_THOUGHT = 120.0  # Seconds. A teacher who took longer was doing something else.


class Source(StrEnum):
    LIVE = "live"
    REVIEW = "review"
    WATCH = "watch"
    TAKEOVER = "takeover"


# The budget limits what the student asks for. A teacher's own initiative is free.
ON_REQUEST = (Source.LIVE, Source.REVIEW)


def add_lesson(
    connection: Connection,
    decided: Record,
    staff_id: int,
    source: Source,
    advice: Advice,
    seconds: float | None,
) -> int:
    """Teach the turn that a row of `turns` or `requests` holds. Returns the lesson's id."""
    if advice.example is not None and advice.example >= len(decided["mask"]):
        raise Invalid("no_such_action", f"Actions run from 0 to {len(decided['mask']) - 1}.")
    where = {"dialogue_id": decided["dialogue_id"], "turn": decided["turn"]}
    dialogue = get_dialogue(connection, decided["dialogue_id"], lock=True)
    if connection.scalar(select(lessons.c.id).filter_by(**where)):
        raise Conflict("already_taught", "A teacher has already taught this turn.")
    if source in ON_REQUEST and not _spend(connection, decided["policy_id"], 1):
        raise Conflict("budget_spent", "The teaching budget is spent. An admin can add to it.")
    queue_for_learning(connection, dialogue)
    added = insert(lessons).values(
        **where,
        policy_id=decided["policy_id"],
        staff_id=staff_id,
        source=source.value,
        example=advice.example,
        critique=advice.critique,
        seconds=None if seconds is None else min(seconds, LONGEST_THOUGHT),
        created_at=time.time(),
    )
    lesson_id: int = connection.execute(added.returning(lessons.c.id)).scalar_one()
    return lesson_id


def teach_past_turn(
    connection: Connection,
    dialogue_id: str,
    number: int,
    staff_id: int,
    source: Source,
    advice: Advice,
    seconds: float | None,
) -> int:
    turn = get_turn(connection, dialogue_id, number)
    if turn["action"] is None:
        raise Conflict("not_an_action", "A person wrote that reply, so it teaches nothing.")
    return add_lesson(connection, turn, staff_id, source, advice, seconds)


def get_turn(connection: Connection, dialogue_id: str, number: int) -> RowMapping:
    get_dialogue(connection, dialogue_id)
    query = select(turns).filter_by(dialogue_id=dialogue_id, turn=number)
    turn = connection.execute(query).mappings().first()
    if turn is None:
        raise NotFound("no_such_turn", f"That dialogue has no turn {number}.")
    return turn


def undo_lesson(connection: Connection, lesson_id: int, staff_id: int | None) -> None:
    """It stops counting in training, and its budget comes back. With no `staff_id`, anyone's."""
    which = [lessons.c.id == lesson_id]
    if staff_id is not None:
        which.append(lessons.c.staff_id == staff_id)
    lesson = connection.execute(delete(lessons).where(*which).returning(lessons)).first()
    if lesson is None:
        raise NotFound("no_such_lesson", "That answer is not yours, or is already undone.")
    queue_for_learning(connection, get_dialogue(connection, lesson.dialogue_id, lock=True))
    if lesson.source in ON_REQUEST:
        _spend(connection, lesson.policy_id, -1)


def give_verdict(
    connection: Connection, dialogue_id: str, staff_id: int, success: bool | None
) -> None:
    dialogue = get_dialogue(connection, dialogue_id, lock=True)
    if dialogue["ended_at"] is None:
        raise Conflict("still_open", "That dialogue is still going on.")
    connection.execute(
        update(dialogues)
        .where(dialogues.c.id == dialogue_id)
        .values(verdict=success, verdict_by=None if success is None else staff_id)
    )
    queue_for_learning(connection, dialogue)


def _spend(connection: Connection, line_id: int, amount: int) -> bool:
    """One statement checks and spends, so that no race can overspend."""
    used = policies.c.budget_used + amount
    spent = update(policies).where(policies.c.id == line_id, used <= policies.c.budget)
    return connection.execute(spent.values(budget_used=used)).rowcount == 1
