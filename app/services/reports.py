"""Counts from the store, for `companion status`."""

from typing import Any

from sqlalchemy import Connection, func, select

from app.db.tables import dialogues, learning_queue, lessons, policies
from app.services.lines import active_line


def status(connection: Connection) -> dict[str, Any]:
    totals = select(
        func.count().label("dialogues"),
        func.coalesce(func.sum(dialogues.c.turns), 0).label("turns"),
        func.count(dialogues.c.ended_at).label("ended"),
        func.count(dialogues.c.rating).label("rated"),
        func.count().filter(dialogues.c.trained).label("trained_dialogues"),
        select(func.count(learning_queue.c.dialogue_id.distinct()))
        .join(policies)
        .where(policies.c.active, ~policies.c.frozen)
        .scalar_subquery()
        .label("awaiting_training"),
        select(func.count()).select_from(lessons).scalar_subquery().label("teacher_turns"),
    )
    counts = dict(connection.execute(totals).mappings().one())
    line = active_line(connection)  # Read second, so it holds all that the counts call trained.
    return counts | {
        "policy_version": line.serving_version if line else 0,
        "latest_version": line.latest_version if line else 0,
        "budget": line.budget if line else 0,
        "budget_used": line.budget_used if line else 0,
    }
