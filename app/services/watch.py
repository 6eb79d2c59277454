"""Dialogues for a teacher to look in on: those going on now, and those just finished."""

import heapq
import time
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, RowMapping, select

from app.db.tables import dialogues, lessons, seats, staff, turns
from app.services.channels.hearing import checks_of
from app.services.transcripts import get_dialogue, get_turns
from app.services.views import View, chance_of_success, exchange, user_words
from policy_core.domain.model import Domain

LISTED = 25

_first, _last = turns.alias("first"), turns.alias("last")
# A dialogue goes by its first words, which say what it is about. Its last are mostly "bye".
_SUMMARIES = (
    select(
        *dialogues.c["id", "turns", "simulated", "ending", "rating", "verdict"],
        *dialogues.c["active_at", "ended_at"],
        *_first.c["turn", "text", "heard"],
        _last.c.forecast,
    )
    .join_from(dialogues, _first, (_first.c.dialogue_id == dialogues.c.id) & (_first.c.turn == 1))
    .join(_last, (_last.c.dialogue_id == dialogues.c.id) & (_last.c.turn == dialogues.c.turns))
)


def list_dialogues(connection: Connection, line_ids: list[int], domain: Domain) -> View:
    def newest(when: Column[Any], which: ColumnElement[bool]) -> list[RowMapping]:
        # Arm by arm, so that each query reads only the end of an index.
        query = _SUMMARIES.where(which).order_by(when.desc()).limit(LISTED)
        of_arms = (query.where(dialogues.c.policy_id == line_id) for line_id in line_ids)
        rows = [row for of_arm in of_arms for row in connection.execute(of_arm).mappings()]
        return heapq.nlargest(LISTED, rows, key=lambda row: row[when.name])

    live = newest(dialogues.c.active_at, dialogues.c.ended_at.is_(None))
    finished = newest(dialogues.c.ended_at, dialogues.c.ended_at.is_not(None))
    now = time.time()
    holders = select(seats.c.holding, staff.c.name).join(staff).where(seats.c.lease_until > now)
    held_by = {seat.holding: seat.name for seat in connection.execute(holders)}
    return {
        name: [
            {
                "id": row["id"],
                "turns": row["turns"],
                "active_at": row["active_at"],
                "text": user_words(domain, row),
                "forecast": chance_of_success(row),
                "held_by": held_by.get(row["id"]),
                **{key: row[key] for key in ("simulated", "ending", "rating", "verdict")},
            }
            for row in rows
        ]
        for name, rows in (("live", live), ("finished", finished))
    }


def watch_dialogue(connection: Connection, dialogue_id: str, domain: Domain) -> View:
    dialogue = get_dialogue(connection, dialogue_id)
    taught = select(*lessons.c["id", "turn", "example", "critique"]).filter_by(
        dialogue_id=dialogue_id
    )
    by_turn = {row["turn"]: dict(row) for row in connection.execute(taught).mappings()}
    said = checks_of(connection, dialogue_id)
    shown = ("id", "simulated", "welcome", "ending", "rating", "verdict")
    return {key: dialogue[key] for key in shown} | {
        "transcript": [
            exchange(domain, turn)
            | {"lesson": by_turn.get(turn["turn"]), "said": said.get(turn["turn"])}
            for turn in get_turns(connection, dialogue_id)
        ]
    }
