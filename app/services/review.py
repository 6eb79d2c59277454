"""Teaching later: the requests that nobody answered, most useful first."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, RowMapping, exists, select

from app.db.tables import dialogues, lesson_of, lessons, turns
from app.services.lessons import get_turn
from app.services.records import vector_of
from app.services.transcripts import get_dialogue, get_turns
from app.services.views import View, turn_view
from policy_core.turn import Pipeline

RECENT_REQUESTS = 3000
RECENT_LESSONS = 2000
CANDIDATES = 300
ALIKE = 0.75  # Feature vectors closer than this are one question to a teacher.
NEARBY = 1.5  # The distance over which an example still says something.
FRESH = 100
UNTAUGHT = 4.0  # The distance to the nearest example, where there is none.

TurnKey = tuple[str, int]


@dataclass(slots=True)
class Question:
    """A turn that stands for all the others like it."""

    turn: TurnKey
    alike: int


def next_question(
    connection: Connection, line_id: int, skipped: Collection[str] = ()
) -> tuple[Question | None, int]:
    """The most useful question, and how many unanswered requests are in the queue.

    An example is useful if it brings many requests nearer to an example than they were.
    """
    asked, taught = _asked(connection, line_id), _taught(connection, line_id)
    if not asked:
        return None, 0
    keys = [(turn["dialogue_id"], turn["turn"]) for turn in asked]
    states = np.stack([vector_of(turn["features"]) for turn in asked])
    known = [vector_of(features) for features in taught]
    known += [states[i] for i, (id, turn) in enumerate(keys) if f"{id}:{turn}" in skipped]
    gap = np.full(len(asked), UNTAUGHT, np.float32)
    for start in range(0, len(known), CANDIDATES):
        gap = np.minimum(
            gap, _distances(np.stack(known[start : start + CANDIDATES]), states).min(0)
        )
    waiting = np.flatnonzero(gap > ALIKE)
    if len(waiting) == 0:
        return None, 0
    candidates = waiting[:: math.ceil(len(waiting) / CANDIDATES)]
    apart = _distances(states[candidates], states)
    nearness = np.exp(-((apart / NEARBY) ** 2))
    # Newer requests show where the policy goes now, rather than where it used to.
    recency = np.exp(-np.arange(len(asked)) / max(FRESH, len(asked) / 5))
    best = int((np.maximum(gap - apart, 0) * nearness).dot(recency).argmax())
    alike = int((apart[best][waiting] <= ALIKE).sum())
    return Question(keys[candidates[best]], alike), len(waiting)


def past_turn_view(connection: Connection, pipeline: Pipeline, key: TurnKey) -> View:
    dialogue_id, number = key
    turn = get_turn(connection, dialogue_id, number)
    earlier = get_turns(connection, dialogue_id)[: number - 1]
    return turn_view(pipeline, get_dialogue(connection, dialogue_id), earlier, turn)


def _asked(connection: Connection, line_id: int) -> list[RowMapping]:
    query = (
        select(*turns.c["dialogue_id", "turn", "features"])
        .join_from(turns, dialogues)
        .where(dialogues.c.excluded.is_(None))
        .where(turns.c.policy_id == line_id, turns.c.reasons.is_not(None))
        .where(~exists().where(lesson_of(turns)), turns.c.action.is_not(None))
        .order_by(turns.c.id.desc())
    )
    return list(connection.execute(query.limit(RECENT_REQUESTS)).mappings())


def _taught(connection: Connection, line_id: int) -> list[bytes]:
    query = (
        select(turns.c.features)
        .join_from(lessons, turns, lesson_of(turns))
        .where(lessons.c.policy_id == line_id, lessons.c.example.is_not(None))
        .order_by(lessons.c.id.desc())
    )
    return list(connection.scalars(query.limit(RECENT_LESSONS)))


def _distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    squared = (some**2).sum(1)[:, None] + (others**2).sum(1) - 2 * some @ others.T
    return np.asarray(np.sqrt(np.maximum(squared, 0)))
