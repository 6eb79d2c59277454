"""Reads and writes of dialogues and their turns."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    RowMapping,
    bindparam,
    func,
    insert,
    select,
    update,
)

from app.db.signals import notify
from app.db.tables import dialogues, learning_queue, requests, turns
from app.services.refusals import Conflict, NotFound
from app.services.requests import Outcome, request_topic, seat_topic
from policy_core.episode import Ending


class Overtaken(Exception):
    """The dialogue moved on, ended or was put to a teacher after we last read it."""


class NewTurn(NamedTuple):
    record: dict[str, Any]
    ending: Ending | None = None
    asked: bool = False  # It was put to a teacher.
    taught: bool = False


SUCCESS = func.coalesce(dialogues.c.verdict, dialogues.c.rating)  # Null if nobody has said.

_ADD_DIALOGUES = insert(dialogues)
_ADD_TURNS = insert(turns)
_ADVANCE = (
    update(dialogues)
    .where(
        dialogues.c.id == bindparam("dialogue"),
        dialogues.c.turns == bindparam("before"),
        dialogues.c.asked_at_turn <= bindparam("last_asked"),
        dialogues.c.ended_at.is_(None),
    )
    .values(
        turns=dialogues.c.turns + 1,
        active_at=bindparam("now"),
        ending=bindparam("why"),
        ended_at=bindparam("end"),
    )
)
_FOLLOWED_UP = dialogues.c.id, dialogues.c.policy_id, dialogues.c.asked_at_turn
_RATE = (
    update(dialogues)
    .where(dialogues.c.id == bindparam("dialogue"), dialogues.c.rating.is_(None))
    .values(
        rating=bindparam("success"),
        ending=func.coalesce(dialogues.c.ending, Ending.USER_LEFT.value),
        ended_at=func.coalesce(dialogues.c.ended_at, bindparam("now")),
    )
    .returning(*_FOLLOWED_UP)
)
_WITHDRAW = (
    update(requests)
    .where(requests.c.dialogue_id == bindparam("dialogue"), requests.c.outcome.is_(None))
    .values(outcome=Outcome.WITHDRAWN.value, closed_at=bindparam("now"))
    .returning(requests.c.seat_id)
)
_QUEUE = insert(learning_queue)
_DIALOGUE = select(dialogues).where(dialogues.c.id == bindparam("id"))
_TURNS = (
    select(turns)
    .where(turns.c.dialogue_id == bindparam("id"), turns.c.turn > bindparam("after"))
    .order_by(turns.c.turn)
)


def id_prefix(at: float) -> str:
    """How the id of a dialogue begun then starts. Ids that grow with time keep rows in order."""
    return f"{int(at * 1000):011x}"


def add_dialogues(connection: Connection, records: list[dict[str, Any]]) -> None:
    connection.execute(_ADD_DIALOGUES, records)


def add_turns(connection: Connection, new: list[NewTurn]) -> None:
    now = time.time()
    steps = [
        {
            "dialogue": record["dialogue_id"],
            "before": record["turn"] - 1,
            "last_asked": record["turn"] if asked else record["turn"] - 1,
            "now": now,
            "why": ending and ending.value,
            "end": now if ending else None,
        }
        for record, ending, asked, _ in new
    ]
    if connection.execute(_ADVANCE, steps).rowcount != len(steps):
        raise Overtaken
    connection.execute(_ADD_TURNS, [turn.record for turn in new])
    to_learn = [
        {"dialogue_id": record["dialogue_id"], "policy_id": record["policy_id"]}
        for record, ending, _, taught in new
        if ending or taught  # A lesson is stored before there is a turn to learn from.
    ]
    if to_learn:
        connection.execute(_QUEUE, to_learn)


def get_dialogue(connection: Connection, dialogue_id: str, lock: bool = False) -> RowMapping:
    query = _DIALOGUE.with_for_update(key_share=True) if lock else _DIALOGUE
    found = None
    if dialogue_id.isalnum():
        found = connection.execute(query, {"id": dialogue_id}).mappings().first()
    if found is None:
        raise NotFound("no_such_dialogue", "There is no such dialogue.")
    return found


def get_turns(connection: Connection, dialogue_id: str, after: int = 0) -> list[RowMapping]:
    return list(connection.execute(_TURNS, {"id": dialogue_id, "after": after}).mappings())


def queue_for_learning(connection: Connection, dialogue: RowMapping) -> None:
    """Have the learner look at a dialogue again, even an open one: its user may never return."""
    connection.execute(_QUEUE, {"dialogue_id": dialogue["id"], "policy_id": dialogue["policy_id"]})


def rate(connection: Connection, dialogue_id: str, success: bool) -> None:
    rating = {"dialogue": dialogue_id, "success": success, "now": time.time()}
    if rated := connection.execute(_RATE, rating).all():
        _follow_up(connection, rated)
    elif get_dialogue(connection, dialogue_id)["rating"] != success:
        raise Conflict("already_rated", "This dialogue has already been rated.")


def end_dialogues(connection: Connection, which: ColumnElement[bool], ending: Ending) -> None:
    still_open = update(dialogues).where(which, dialogues.c.ended_at.is_(None))
    ended = still_open.values(ending=ending.value, ended_at=time.time()).returning(*_FOLLOWED_UP)
    _follow_up(connection, connection.execute(ended).all())


def _follow_up(connection: Connection, ended: Sequence[Row[Any, Any, Any]]) -> None:
    """Hand them to the learner, and take back what they had asked of a teacher."""
    if ended:
        queued = [{"dialogue_id": row.id, "policy_id": row.policy_id} for row in ended]
        connection.execute(_QUEUE, queued)
    for dialogue_id in (row.id for row in ended if row.asked_at_turn):
        withdrawn = connection.scalars(_WITHDRAW, {"dialogue": dialogue_id, "now": time.time()})
        for seat_id in withdrawn.all():
            notify(connection, request_topic(dialogue_id))
            notify(connection, seat_topic(seat_id))


def end_idle(connection: Connection, idle_since: float) -> None:
    end_dialogues(connection, dialogues.c.active_at < idle_since, Ending.ABANDONED)
