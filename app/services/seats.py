"""The teacher's side of a request, in the store: seats, leases, claims and takeovers."""

import time
from typing import NamedTuple

from sqlalchemy import (
    Connection,
    RowMapping,
    bindparam,
    delete,
    exists,
    insert,
    select,
    update,
)

from app.db.signals import notify
from app.db.tables import dialogues, requests, seats
from app.services.lessons import Source, add_lesson
from app.services.lines import BOARD
from app.services.refusals import Conflict, Invalid
from app.services.requests import (
    ANY_SEAT,
    IS_OPEN,
    RECONNECT_SECONDS,
    SEAT_IS_LIVE,
    TAKEOVER_SECONDS,
    Answer,
    Kind,
    Outcome,
    request_topic,
    seat_topic,
)
from app.services.transcripts import get_dialogue, get_turns

LEASE_SECONDS = 6.0

_UNCLAIMED = (
    IS_OPEN
    & (requests.c.kind != Kind.TAKEOVER.value)
    & ~exists().where(seats.c.id == requests.c.seat_id, SEAT_IS_LIVE)
)
_SEAT = (
    select(
        seats.c.on_duty,
        seats.c.holding,
        seats.c.holding_once,
        dialogues.c.ending,
        select(requests.c.id).where(_UNCLAIMED).correlate(None).exists().label("any_unclaimed"),
    )
    .outerjoin_from(seats, dialogues)
    .where(seats.c.id == bindparam("seat"))
)
_MINE = (
    select(requests)
    .where(IS_OPEN, requests.c.seat_id == bindparam("seat"))
    .order_by(requests.c.claimed_at)
    .limit(1)
)


class Desk(NamedTuple):
    """What a seat has in front of it."""

    on_duty: bool
    holding: str | None
    held_has_ended: bool
    could_claim: bool
    request: RowMapping | None
    earlier_turns: list[RowMapping]
    dialogue: RowMapping | None


def look(connection: Connection, seat_id: str, shown: int | None) -> Desk | None:
    """None if the seat is gone. The transcript is read only for a request not yet shown."""
    at = {"seat": seat_id, "now": time.time()}
    seat = connection.execute(_SEAT, at).first()
    if seat is None:
        return None
    request = connection.execute(_MINE, at).mappings().first()
    turns, dialogue = [], None
    if request is not None and request["id"] != shown:
        dialogue = get_dialogue(connection, request["dialogue_id"])
        turns = get_turns(connection, dialogue["id"])[: request["turn"] - 1]
    free = seat.on_duty and seat.holding is None and request is None
    could_claim = bool(free and seat.any_unclaimed)
    ended = seat.ending is not None
    return Desk(seat.on_duty, seat.holding, ended, could_claim, request, turns, dialogue)


def sit(
    connection: Connection, seat_id: str, staff_id: int, on_duty: bool, earlier: str | None
) -> None:
    """Take a seat. After a dropped socket it inherits what the `earlier` one had."""
    now = time.time()
    seat = {"id": seat_id, "on_duty": on_duty, "lease_until": now + LEASE_SECONDS}
    mine = update(seats).where(seats.c.id == earlier, seats.c.staff_id == staff_id)
    if earlier and connection.execute(mine.values(seat)).rowcount:
        claimed = update(requests).where(IS_OPEN, requests.c.seat_id == earlier)
        connection.execute(claimed.values(seat_id=seat_id), {"now": now})
    else:
        connection.execute(insert(seats).values(**seat, staff_id=staff_id))
    notify(connection, BOARD)


def renew(connection: Connection, seat_id: str, heard_at: float) -> None:
    _change(connection, seat_id, lease_until=heard_at + LEASE_SECONDS)


def leave(connection: Connection, seat_id: str, may_return: bool) -> None:
    if may_return:
        _change(connection, seat_id, on_duty=False, lease_until=time.time() + RECONNECT_SECONDS)
    else:
        hand_back(connection, seat_id)
        connection.execute(delete(seats).where(seats.c.id == seat_id))
    notify(connection, BOARD)
    notify(connection, ANY_SEAT)


def clear_lapsed(connection: Connection) -> None:
    connection.execute(delete(seats).where(seats.c.lease_until < time.time() - 60))


def set_duty(connection: Connection, seat_id: str, on_duty: bool) -> None:
    _change(connection, seat_id, on_duty=on_duty)
    if not on_duty:
        _release_claims(connection, seat_id)
    notify(connection, BOARD)


def claim(connection: Connection, seat_id: str) -> None:
    now = time.time()
    oldest = select(requests.c.id).where(_UNCLAIMED).order_by(requests.c.deadline).limit(1)
    request_id = connection.scalar(oldest.with_for_update(skip_locked=True), {"now": now})
    taken = update(requests).where(requests.c.id == request_id, _UNCLAIMED)
    connection.execute(taken.values(seat_id=seat_id, claimed_at=now), {"now": now})


def take_over(connection: Connection, seat_id: str, dialogue_id: str, once: bool) -> None:
    now = time.time()
    if get_dialogue(connection, dialogue_id, lock=True)["ended_at"] is not None:
        raise Conflict("ended", "That dialogue has ended.")
    hand_back(connection, seat_id)
    theirs = seats.c.holding == dialogue_id
    if connection.scalar(select(seats.c.id).where(theirs, SEAT_IS_LIVE), {"now": now}):
        raise Conflict("already_held", "Another teacher has taken over that dialogue.")
    connection.execute(update(seats).where(theirs).values(holding=None))
    _change(connection, seat_id, holding=dialogue_id, holding_once=once)
    _release_claims(connection, seat_id)
    # If its user is waiting right now and no other teacher has the request, that comes too.
    waiting = update(requests).where(
        _UNCLAIMED, requests.c.dialogue_id == dialogue_id, requests.c.kind == Kind.EXAMPLE.value
    )
    mine = {"seat_id": seat_id, "claimed_at": now, "deadline": now + TAKEOVER_SECONDS}
    connection.execute(waiting.values(**mine, kind=Kind.TAKEOVER.value), {"now": now})


def hand_back(connection: Connection, seat_id: str) -> None:
    _change(connection, seat_id, holding=None)
    now = time.time()
    unanswered = (
        update(requests)
        .where(IS_OPEN, requests.c.seat_id == seat_id, requests.c.kind == Kind.TAKEOVER.value)
        .values(outcome=Outcome.PASSED.value, closed_at=now)
        .returning(requests.c.dialogue_id)
    )
    for dialogue_id in connection.scalars(unanswered, {"now": now}).all():
        notify(connection, request_topic(dialogue_id))
    notify(connection, BOARD)


def answer_request(
    connection: Connection, seat_id: str, staff_id: int, request_id: int, answer: Answer
) -> int | None:
    """Close a request with a teacher's answer, or with none. Returns the lesson's id, if any."""
    dialogue_id = connection.scalar(select(requests.c.dialogue_id).filter_by(id=request_id))
    if dialogue_id is None:
        raise Conflict("stale", "There is no such request.")
    get_dialogue(connection, dialogue_id, lock=True)  # Always before its request, or we deadlock.
    now = time.time()
    outcome = Outcome.PASSED if answer == Answer() else Outcome.ANSWERED
    closing = (
        update(requests)
        .where(requests.c.id == request_id, requests.c.seat_id == seat_id, IS_OPEN)
        .values(outcome=outcome.value, closed_at=now, written_reply=answer.written_reply)
        .returning(requests)
    )
    request = connection.execute(closing, {"now": now}).mappings().first()
    if request is None:
        reason = why_closed(connection, request_id, seat_id)
        raise Conflict("stale", f"{CLOSED_BECAUSE[reason]} Your answer was not used.")
    takeover = request["kind"] == Kind.TAKEOVER
    if answer.written_reply is not None and not takeover:
        raise Invalid("not_taken_over", "Take over the dialogue to write to its user.")
    if takeover:
        once = update(seats).where(seats.c.id == seat_id, seats.c.holding_once)
        connection.execute(once.values(holding=None))
        notify(connection, BOARD)
    notify(connection, request_topic(dialogue_id))
    if answer.advice is None:
        return None
    source = Source.TAKEOVER if takeover else Source.LIVE
    seconds = now - request["claimed_at"]
    return add_lesson(connection, request, staff_id, source, answer.advice, seconds)


CLOSED_BECAUSE = {
    "expired": "Time ran out, so the bot answered.",
    "withdrawn": "The user ended the dialogue.",
    "lost": "Another teacher has that request.",
    "released": "That request went back to the queue.",
    "answered": "That request is already answered.",
    "passed": "That request was left to the bot.",
}


def why_closed(connection: Connection, request_id: int, seat_id: str) -> str:
    state = select(requests.c.outcome, requests.c.seat_id).filter_by(id=request_id)
    request = connection.execute(state).first()
    if request is None:
        return Outcome.WITHDRAWN
    if request.seat_id != seat_id and request.outcome in (None, Outcome.ANSWERED):
        return "lost" if request.seat_id else "released"
    return str(request.outcome or Outcome.EXPIRED)


def _release_claims(connection: Connection, seat_id: str) -> None:
    mine = update(requests).where(
        IS_OPEN, requests.c.seat_id == seat_id, requests.c.kind != Kind.TAKEOVER.value
    )
    connection.execute(mine.values(seat_id=None), {"now": time.time()})
    notify(connection, seat_topic(None))


def _change(connection: Connection, seat_id: str, **values: object) -> None:
    connection.execute(update(seats).where(seats.c.id == seat_id).values(values))
