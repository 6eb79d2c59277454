"""The record of who changed what."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, RowMapping, insert, select

from app.db.signals import notify
from app.db.tables import changes, policies
from app.services.lines import BOARD

LISTED = 50


class Actor(NamedTuple):
    name: str
    id: int | None = None  # Of a member of staff.


COMMAND_LINE = Actor("The command line")
THE_SERVICE = Actor("The service")


def record(connection: Connection, actor: Actor, summary: str, line_id: int | None = None) -> None:
    """Note a change, and have every web process take it up."""
    who = {"staff_id": actor.id, "actor": actor.name}
    connection.execute(
        insert(changes).values(**who, policy_id=line_id, summary=summary, created_at=time.time())
    )
    notify(connection, BOARD)


def history(connection: Connection, before: int | None = None) -> list[RowMapping]:
    """The newest first."""
    query = select(changes, policies.c.name.label("arm")).outerjoin(policies)
    if before is not None:
        query = query.where(changes.c.id < before)
    return list(connection.execute(query.order_by(changes.c.id.desc()).limit(LISTED)).mappings())
