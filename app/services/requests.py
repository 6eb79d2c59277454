"""The student's side of a request: put it to a teacher, and wait no longer than the deadline."""

import time
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    RowMapping,
    bindparam,
    exists,
    func,
    insert,
    select,
    update,
)

from app.db.database import Database
from app.db.signals import notify
from app.db.tables import dialogues, lesson_of, lessons, policies, requests, seats
from app.services.board import Board
from policy_core.teaching.advice import Advice
from policy_core.teaching.schemes import Strategy, scheme_named

TAKEOVER_SECONDS = 120.0
WAITING_PER_TEACHER = 2  # One on the screen and one next. Any more would only time out.
RECONNECT_SECONDS = 3.0
LOOK_SECONDS = 0.25
ANY_SEAT = "seats"


class Kind(StrEnum):
    EXAMPLE = "example"
    CRITIQUE = "critique"  # The user already has the student's reply.
    TAKEOVER = "takeover"


class Outcome(StrEnum):
    ANSWERED = "answered"
    PASSED = "passed"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"


class Answer(NamedTuple):
    advice: Advice | None = None
    written_reply: str | None = None
    taken_over: bool = False


def seat_topic(seat_id: str | None) -> str:
    return f"seat:{seat_id}" if seat_id else ANY_SEAT


def request_topic(dialogue_id: str) -> str:
    return f"request:{dialogue_id}"


IS_OPEN = requests.c.outcome.is_(None) & (requests.c.deadline > bindparam("now"))
SEAT_IS_LIVE = seats.c.lease_until > bindparam("now")

_FOR_TURN = select(requests).where(
    requests.c.dialogue_id == bindparam("dialogue"), requests.c.turn == bindparam("turn")
)
_ROOM = (
    select(
        policies.c.scheme,
        policies.c.teacher_deadline,
        (policies.c.budget - policies.c.budget_used).label("budget_left"),
        select(func.count())
        .where(IS_OPEN, requests.c.kind != Kind.TAKEOVER.value)
        .scalar_subquery()
        .label("waiting"),
        select(func.count())
        .where(IS_OPEN, requests.c.kind != Kind.TAKEOVER.value)
        .where(requests.c.policy_id == policies.c.id)
        .scalar_subquery()
        .label("promised"),
    )
    .join_from(dialogues, policies)
    .where(dialogues.c.id == bindparam("dialogue"))
)
_AT_THIS_TURN = (
    select(dialogues.c.asked_at_turn)
    .where(
        dialogues.c.id == bindparam("dialogue"),
        dialogues.c.turns == bindparam("turn") - 1,
        dialogues.c.ended_at.is_(None),
    )
    .with_for_update(key_share=True)
)
_NOTE_ASKED = (
    update(dialogues)
    .where(dialogues.c.id == bindparam("dialogue"))
    .values(asked_at_turn=bindparam("turn"))
)
_SEATS = (
    select(seats, exists().where(IS_OPEN, requests.c.seat_id == seats.c.id).label("busy"))
    .where(SEAT_IS_LIVE)
    .order_by(func.random())
)
_ADD = insert(requests).returning(requests)
_STATE = (
    select(
        *requests.c["kind", "deadline", "outcome", "written_reply"],
        *lessons.c["example", "critique"],
    )
    .outerjoin(
        lessons,
        lesson_of(requests),
    )
    .where(requests.c.id == bindparam("id"))
)


def open_request(
    connection: Connection, decided: dict[str, Any], longest_wait: float | None = None
) -> RowMapping | None:
    """The request for this turn, or None if no teacher could answer one in time.

    One that is already there stands, with the words that it was made for: a teacher may have
    answered it before the process that was waiting died.
    """
    dialogue_id = decided["dialogue_id"]
    this_turn = {"dialogue": dialogue_id, "turn": decided["turn"]}
    asked_at_turn = connection.scalar(_AT_THIS_TURN, this_turn)
    if asked_at_turn is None:
        return None
    if asked_at_turn == decided["turn"]:
        return connection.execute(_FOR_TURN, this_turn).mappings().one()
    now = time.time()
    room = connection.execute(_ROOM, {"now": now, "dialogue": dialogue_id}).one()
    live = connection.execute(_SEATS, {"now": now}).all()
    on_duty = [seat for seat in live if seat.on_duty and seat.holding is None]
    seat_id = next((seat.id for seat in live if seat.holding == dialogue_id), None)
    if seat_id is not None:
        kind, seconds = Kind.TAKEOVER, TAKEOVER_SECONDS
    elif (
        decided["reasons"]
        and room.promised < room.budget_left
        and room.waiting < WAITING_PER_TEACHER * len(on_duty)
    ):
        critic = scheme_named(room.scheme).strategy is Strategy.CA
        kind, seconds = Kind.CRITIQUE if critic else Kind.EXAMPLE, room.teacher_deadline
        if longest_wait is not None and not critic:
            seconds = min(seconds, longest_wait)
        seat_id = next((seat.id for seat in on_duty if not seat.busy), None)
    else:
        return None
    request = decided | {
        "kind": kind.value,
        "deadline": now + seconds,
        "seat_id": seat_id,
        "claimed_at": now if seat_id else None,
    }
    connection.execute(_NOTE_ASKED, this_turn)
    notify(connection, seat_topic(seat_id))
    return connection.execute(_ADD, request).mappings().one()


async def wait_for_answer(database: Database, board: Board, request: RowMapping) -> Answer:
    """Wait until a teacher answers, the deadline comes, or nobody is left who could answer."""
    dialogue_id = request["dialogue_id"]
    attended_at = time.time()
    with database.signals.listen(request_topic(dialogue_id)) as listener:
        # Read each time round: a takeover changes a request's kind and deadline.
        while (state := await database.read(_state, request["id"])) and state.outcome is None:
            now = time.time()
            if dialogue_id in board.held or (
                board.teachers_on_duty and state.kind != Kind.TAKEOVER
            ):
                attended_at = now
            give_up_at = min(state.deadline, attended_at + RECONNECT_SECONDS)
            if now >= give_up_at or board.closing:
                await database.write(expire, requests.c.id == request["id"])
            else:
                await listener.wait(min(LOOK_SECONDS, give_up_at - now))
    if state is None or state.outcome != Outcome.ANSWERED:
        return Answer()
    advice = Advice(state.example, state.critique)
    return Answer(advice, state.written_reply, taken_over=state.kind == Kind.TAKEOVER)


def expire(connection: Connection, which: ColumnElement[bool]) -> None:
    expired = connection.execute(
        update(requests)
        .where(which, requests.c.outcome.is_(None))
        .values(outcome=Outcome.EXPIRED.value, closed_at=time.time())
        .returning(requests.c.seat_id)
    )
    for seat_id in set(expired.scalars()):
        notify(connection, seat_topic(seat_id))


def _state(connection: Connection, request_id: int) -> Row[Any] | None:
    return connection.execute(_STATE, {"id": request_id}).first()
