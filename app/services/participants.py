"""Participants: people known only by a random id, with no cookie and no address."""

import time
from collections.abc import Collection
from enum import StrEnum

from sqlalchemy import Connection, bindparam, insert, select, text, update

from app.db.tables import dialogues, participants
from app.services.tokens import new_token, token_hash

ID_LENGTH = 20


class Excluded(StrEnum):
    """What an admin set aside."""

    DIALOGUE = "dialogue"
    PARTICIPANT = "participant"


_FIND = (
    select(participants).where(participants.c.id == bindparam("id")).with_for_update(key_share=True)
)
_ADD = text(
    "INSERT INTO participants (id, policy_id, created_at) VALUES (:id, :policy_id, :created_at) "
    "ON CONFLICT DO NOTHING"
)


def id_for_token(token: str) -> str:
    """Staff see the id. Only the token, which isn't stored, can start a dialogue under it."""
    return token_hash(token)[:ID_LENGTH]


def add_participant(connection: Connection) -> str:
    participant_id = id_for_token(new_token())
    connection.execute(insert(participants).values(id=participant_id, created_at=time.time()))
    return participant_id


def enrol(
    connection: Connection, participant_id: str, drawn: int, public: Collection[int]
) -> tuple[int, str | None]:
    """The arm for their next dialogue, and whether it is excluded from the start.

    They keep the arm that they had if it is among `public`, or else go back to the last of
    those that they talked to, as after a table is switched back. Otherwise they move to `drawn`.
    """
    known = connection.execute(_FIND, {"id": participant_id}).first()
    if known is None:
        row = {"id": participant_id, "policy_id": drawn, "created_at": time.time()}
        connection.execute(_ADD, row)
        known = connection.execute(_FIND, {"id": participant_id}).one()  # A race has one winner.
    arm = known.policy_id
    if arm not in public:
        theirs = select(dialogues.c.policy_id).filter_by(participant_id=participant_id)
        earlier = theirs.where((dialogues.c.policy_id + 0).in_(public))  # Use their own index.
        arm = connection.scalar(earlier.order_by(dialogues.c.id.desc()).limit(1)) or drawn
    if arm != known.policy_id:
        connection.execute(update(participants).filter_by(id=participant_id).values(policy_id=arm))
    return arm, Excluded.PARTICIPANT.value if known.excluded else None
