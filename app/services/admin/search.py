"""Finding dialogues, the newest first.

One call looks through a bounded stretch of the store and says where to go on from. So each is
quick however rare the thing sought, and storing a turn pays for no text index.
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, RowMapping, and_, exists, or_, select

from app.db.tables import dialogues, lessons, policies, turns
from app.services.admin.matching import contains
from app.services.admin.outcomes import IN_ORDER, Users, rated
from app.services.transcripts import SUCCESS, id_prefix
from policy_core.episode import Ending
from policy_core.experiments.metrics import WINDOW

LISTED = 50
DIALOGUES_SEARCHED = 20_000
DIALOGUES_READ = 1500  # Where each one's turns must be read too.
DAY = 24 * 3600

Number = Annotated[int, Field(ge=0, lt=2**31)]
Identifier = Annotated[str, Field(pattern=r"^[0-9A-Za-z]{1,64}$")]
Day = Annotated[date, Field(ge=date(1970, 1, 1))]


class Filters(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    text: Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")] | None = None
    arm: Number | None = None
    users: Users | None = None
    outcome: Literal["succeeded", "failed", "unrated", "open"] | None = None
    ending: Ending | None = None
    only: Literal["taught", "excluded", "discounted"] | None = None
    participant: Identifier | None = None
    first_version: Number | None = None
    last_version: Number | None = None
    since: Day | None = None
    until: Day | None = None
    point: Annotated[Number, Field(ge=1)] | None = None  # On the arm's success curve.
    before: Identifier | None = None


class Found(NamedTuple):
    dialogues: list[RowMapping]
    go_on_before: str | None  # None at the end of the store.


def find_dialogues(connection: Connection, filters: Filters) -> Found:
    scope, floor = list(_scope(filters)), None
    if filters.point is None:
        most = DIALOGUES_READ if filters.text else DIALOGUES_SEARCHED
        ids = select(dialogues.c.id).where(*scope).order_by(dialogues.c.id.desc())
        floor = connection.scalar(ids.offset(most - 1).limit(1))
    if floor is not None:
        scope.append(dialogues.c.id >= floor)
    stretch = select(dialogues).where(*scope).order_by(dialogues.c.id.desc())
    conditions = _conditions(filters, connection.dialect.name)
    matching = stretch.with_only_columns(dialogues.c.id).where(*conditions)
    ids_found = connection.scalars(matching.limit(LISTED)).all()
    opening = select(turns.c.text).where(turns.c.dialogue_id == dialogues.c.id, turns.c.turn == 1)
    listed = (
        select(dialogues, SUCCESS.label("success"), policies.c.name.label("arm"))
        .add_columns(opening.scalar_subquery().label("opening"))
        .join(policies)
        .where(dialogues.c.id.in_(ids_found))
    )
    rows = list(connection.execute(listed.order_by(dialogues.c.id.desc())).mappings())
    return Found(rows, ids_found[-1] if len(ids_found) == LISTED else floor)


def _scope(filters: Filters) -> Iterator[ColumnElement[bool]]:
    """The conditions that an index can meet."""
    if filters.before:
        yield dialogues.c.id < filters.before
    if filters.since:
        yield dialogues.c.id >= id_prefix(_midnight(filters.since))
    if filters.until:
        yield dialogues.c.id < id_prefix(min(_midnight(filters.until) + DAY, 16**11 / 1000 - 1))
    if filters.participant:
        yield dialogues.c.participant_id == filters.participant
    if filters.point and filters.arm:
        curve = rated(filters.arm, filters.users or "live", dialogues.c.id).order_by(*IN_ORDER)
        window = curve.offset(max(0, filters.point - WINDOW)).limit(min(filters.point, WINDOW))
        yield dialogues.c.id.in_(window.correlate(None))


def _conditions(filters: Filters, dialect: str) -> Iterator[ColumnElement[bool]]:
    version = dialogues.c.policy_version
    if filters.arm is not None:
        yield dialogues.c.policy_id + 0 == filters.arm  # The sum hides the arm's own indexes.
    if filters.users:
        yield dialogues.c.simulated == (filters.users == "simulated")
    if filters.ending:
        yield dialogues.c.ending == filters.ending.value
    if filters.first_version is not None:
        yield version >= filters.first_version
    if filters.last_version is not None:
        yield version <= filters.last_version
    named: dict[str | None, Any] = {
        "succeeded": SUCCESS,
        "failed": ~SUCCESS,
        "unrated": SUCCESS.is_(None) & dialogues.c.ending.is_not(None),
        "open": dialogues.c.ending.is_(None),
        "taught": exists().where(lessons.c.dialogue_id == dialogues.c.id),
        "excluded": dialogues.c.excluded.is_not(None),
        "discounted": dialogues.c.discounted.is_not(None),
    }
    yield from (named[name] for name in (filters.outcome, filters.only) if name)
    if filters.text:
        said = (_says(term, dialect).is_not(None) for term in _terms(filters.text))
        yield (dialogues.c.id == filters.text) | and_(*said)


def _terms(text: str) -> list[str]:
    """Its words and "quoted phrases". The longest come first, as the likeliest to be absent."""
    terms = {phrase or word for phrase, word in re.findall(r'"([^"]+)"|([^\s"]+)', text)}
    return sorted(terms or {text}, key=lambda term: (-len(term), term))


def _says(text: str, dialect: str) -> ColumnElement[Any]:
    said = or_(*(contains(column, text, dialect) for column in turns.c["text", "reply"]))
    first = select(turns.c.turn).where(turns.c.dialogue_id == dialogues.c.id, said).limit(1)
    return first.scalar_subquery()


def _midnight(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()
