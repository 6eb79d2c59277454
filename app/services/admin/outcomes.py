"""How an arm's finished dialogues went. Live and simulated ones are never counted together."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Select, case, func, literal_column, select

from app.db.tables import dialogues
from app.services.transcripts import SUCCESS
from policy_core.episode import Ending

Users = Literal["live", "simulated"]

IN_ORDER = dialogues.c.ended_at, dialogues.c.id
_LETTERS = dict(zip(Ending, "abcdefghijklm", strict=False))


@dataclass(frozen=True)
class Outcomes:
    successes: NDArray[np.bool_]  # Of the rated dialogues, in the order that they ended.
    ended: int
    turns: int
    user_ratings: int
    endings: dict[str, int]


def counted(line_id: int, users: Users) -> ColumnElement[bool]:
    return (
        (dialogues.c.policy_id == line_id)
        & (dialogues.c.simulated == (users == "simulated"))
        & dialogues.c.ended_at.is_not(None)
        & dialogues.c.excluded.is_(None)
    )


def rated(line_id: int, users: Users, *columns: Any) -> Select[Any]:
    return select(*columns).where(counted(line_id, users), SUCCESS.is_not(None))


def by_participant(
    connection: Connection, line_id: int, users: Users, most: int
) -> list[tuple[int, int]]:
    """Each person's successes and dialogues, among the latest that were rated."""
    who = func.coalesce(dialogues.c.participant_id, dialogues.c.id).label("who")
    latest = rated(line_id, users, who, SUCCESS.label("success"))
    rows = latest.order_by(*(column.desc() for column in IN_ORDER)).limit(most).subquery()
    each = select(func.count().filter(rows.c.success), func.count()).group_by(rows.c.who)
    return [(hits, count) for hits, count in connection.execute(each)]


def has_dialogues(connection: Connection, line_id: int, users: Users) -> bool:
    first = select(dialogues.c.policy_version).where(counted(line_id, users))
    return connection.scalar(first.order_by(dialogues.c.policy_version).limit(1)) is not None


def load_outcomes(connection: Connection, line_id: int, users: Users) -> Outcomes:
    """The database spells a letter for each dialogue: rows by the 100,000 would hold the GIL."""
    outcome = case((SUCCESS, _letter("y")), (~SUCCESS, _letter("n")))
    letters = {ending.value: _letter(letter) for ending, letter in _LETTERS.items()}
    each = select(
        outcome.label("outcome"),
        case(letters, value=dialogues.c.ending).label("ending"),
        *dialogues.c["turns", "rating"],
    )
    rows = each.where(counted(line_id, users)).order_by(*IN_ORDER).subquery()
    spelled, endings, turns, ratings = connection.execute(
        select(
            func.coalesce(func.aggregate_strings(rows.c.outcome, ""), ""),
            func.coalesce(func.aggregate_strings(rows.c.ending, ""), ""),
            func.coalesce(func.sum(rows.c.turns), 0),
            func.count(rows.c.rating),
        )
    ).one()
    successes = np.frombuffer(spelled.encode(), np.uint8) == ord("y")
    by_ending = {ending.value: endings.count(letter) for ending, letter in _LETTERS.items()}
    return Outcomes(successes, len(endings), turns, ratings, by_ending)


def _letter(letter: str) -> ColumnElement[str]:
    return literal_column(f"'{letter}'")
