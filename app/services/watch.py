"""Dialogues for a teacher to look in on: those going on now, and those just finished."""

import time

from sqlalchemy import Connection, select

from app.db.tables import dialogues, lessons, seats, staff, turns
from app.services.transcripts import get_dialogue, get_turns
from app.services.views import View, chance_of_success, exchange, user_words
from policy_core.domain.model import Domain

LISTED = 25

_WITH_LAST_TURN = select(
    *dialogues.c["id", "simulated", "ending", "rating", "verdict", "active_at"],
    *turns.c["turn", "text", "heard", "forecast"],
).join_from(
    dialogues, turns, (turns.c.dialogue_id == dialogues.c.id) & (turns.c.turn == dialogues.c.turns)
)


def list_dialogues(connection: Connection, line_id: int, domain: Domain) -> View:
    of_line = _WITH_LAST_TURN.where(dialogues.c.policy_id == line_id).limit(LISTED)
    live = of_line.where(dialogues.c.ended_at.is_(None)).order_by(dialogues.c.active_at.desc())
    finished = of_line.where(dialogues.c.ended_at.is_not(None)).order_by(
        dialogues.c.ended_at.desc()
    )
    now = time.time()
    holders = select(seats.c.holding, staff.c.name).join(staff).where(seats.c.lease_until > now)
    held_by = {seat.holding: seat.name for seat in connection.execute(holders)}
    return {
        name: [
            {
                "id": row["id"],
                "turns": row["turn"],
                "text": user_words(domain, row),
                "forecast": chance_of_success(row),
                "held_by": held_by.get(row["id"]),
                **{key: row[key] for key in ("simulated", "ending", "rating", "verdict")},
            }
            for row in connection.execute(query).mappings().all()
        ]
        for name, query in (("live", live), ("finished", finished))
    }


def watch_dialogue(connection: Connection, dialogue_id: str, domain: Domain) -> View:
    dialogue = get_dialogue(connection, dialogue_id)
    taught = select(*lessons.c["id", "turn", "example", "critique"]).filter_by(
        dialogue_id=dialogue_id
    )
    by_turn = {row["turn"]: dict(row) for row in connection.execute(taught).mappings()}
    shown = ("id", "simulated", "welcome", "ending", "rating", "verdict")
    return {key: dialogue[key] for key in shown} | {
        "transcript": [
            exchange(domain, turn) | {"lesson": by_turn.get(turn["turn"])}
            for turn in get_turns(connection, dialogue_id)
        ]
    }
