"""Staff: invitations, passwords, logins and API tokens. There is no default account."""

import time
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, delete, insert, or_, select, update

from app.db.signals import notify
from app.db.store import take_turns
from app.db.tables import invitations, logins, staff
from app.services.changes import Actor
from app.services.refusals import Conflict, NotFound
from app.services.tokens import new_token, token_hash

DAY = 24 * 3600
SESSION_SECONDS = 14 * DAY
INVITATION_SECONDS = 7 * DAY
RESET_SECONDS = DAY
STAFF = "staff"  # The topic for revocations.


class Role(StrEnum):
    TEACHER = "teacher"
    ADMIN = "admin"


@dataclass(frozen=True)
class Member:
    id: int
    name: str
    role: Role
    login_id: int

    @property
    def is_admin(self) -> bool:
        return self.role is Role.ADMIN

    @property
    def actor(self) -> Actor:
        return Actor(self.name, self.id)


IN_GOOD_STANDING = staff.c.revoked_at.is_(None)


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def identify(connection: Connection, token: str) -> Member | None:
    return _member(connection, logins.c.token_hash == token_hash(token))


def login_stands(connection: Connection, login_id: int) -> bool:
    return _member(connection, logins.c.id == login_id) is not None


def _member(connection: Connection, which: ColumnElement[bool]) -> Member | None:
    current = or_(logins.c.expires_at.is_(None), logins.c.expires_at > time.time())
    query = select(staff.c.id, staff.c.name, staff.c.role, logins.c.id).join_from(logins, staff)
    row = connection.execute(query.where(which, current, IN_GOOD_STANDING)).first()
    return None if row is None else Member(row[0], row[1], Role(row[2]), row[3])


def find_by_name(connection: Connection, name: str) -> RowMapping | None:
    query = select(staff).where(staff.c.folded_name == fold(name), IN_GOOD_STANDING)
    return connection.execute(query).mappings().first()


def add_login(connection: Connection, staff_id: int, label: str | None = None) -> str:
    """A browser session or, with a label, an API token that lasts until it is revoked."""
    token, now = new_token(), time.time()
    connection.execute(delete(logins).where(logins.c.expires_at < now))
    connection.execute(
        insert(logins).values(
            token_hash=token_hash(token),
            staff_id=staff_id,
            label=label,
            created_at=now,
            expires_at=None if label else now + SESSION_SECONDS,
        )
    )
    return token


def end_login(connection: Connection, staff_id: int, login_id: int) -> None:
    if not connection.execute(delete(logins).filter_by(id=login_id, staff_id=staff_id)).rowcount:
        raise NotFound("no_such_token", "That token is not yours, or is already revoked.")
    notify(connection, STAFF)


def api_tokens(connection: Connection, staff_id: int) -> list[RowMapping]:
    query = select(*logins.c["id", "label", "created_at"]).where(
        logins.c.staff_id == staff_id, logins.c.label.is_not(None)
    )
    return list(connection.execute(query.order_by(logins.c.id)).mappings())


def set_password(connection: Connection, staff_id: int, password_hash: str) -> str:
    """Ends all of the member's sessions, tokens and reset links, and returns a new session."""
    connection.execute(update(staff).filter_by(id=staff_id).values(password_hash=password_hash))
    _shut_out(connection, staff_id)
    return add_login(connection, staff_id)


def invite(connection: Connection, role: Role, invited_by: int | None = None) -> str:
    return _add_invitation(connection, INVITATION_SECONDS, role=role.value, invited_by=invited_by)


def invite_first_admin(connection: Connection) -> str | None:
    """A link that works only while there is no admin."""
    if _admins(connection):
        return None
    return _add_invitation(connection, INVITATION_SECONDS, role=Role.ADMIN.value, first_admin=True)


def invite_to_reset(connection: Connection, staff_id: int, invited_by: int | None = None) -> str:
    role = connection.scalar(select(staff.c.role).where(staff.c.id == staff_id, IN_GOOD_STANDING))
    if role is None:
        raise NotFound("no_such_member", "There is no such member.")
    return _add_invitation(
        connection, RESET_SECONDS, role=role, staff_id=staff_id, invited_by=invited_by
    )


def _add_invitation(connection: Connection, seconds: float, **values: Any) -> str:
    token, now = new_token(), time.time()
    connection.execute(delete(invitations).where(invitations.c.expires_at < now))
    connection.execute(
        insert(invitations).values(token_hash=token_hash(token), expires_at=now + seconds, **values)
    )
    return token


_INVITATIONS = select(invitations, staff.c.name).outerjoin(
    staff, staff.c.id == invitations.c.staff_id
)


def get_invitation(connection: Connection, token: str) -> RowMapping:
    query = _INVITATIONS.where(
        invitations.c.token_hash == token_hash(token), invitations.c.expires_at > time.time()
    )
    invitation = connection.execute(query).mappings().first()
    if invitation is None or (invitation["first_admin"] and _admins(connection)):
        raise NotFound("bad_link", "This link has been used or has expired. Ask for a new one.")
    return invitation


def accept_invitation(connection: Connection, token: str, name: str, password_hash: str) -> str:
    """Use up the link, and return a session."""
    take_turns(connection)
    invitation = get_invitation(connection, token)
    connection.execute(delete(invitations).filter_by(id=invitation["id"]))
    if invitation["staff_id"] is not None:
        return set_password(connection, invitation["staff_id"], password_hash)
    return add_login(
        connection, add_member(connection, name, Role(invitation["role"]), password_hash)
    )


def add_member(connection: Connection, name: str, role: Role, password_hash: str) -> int:
    if connection.scalar(select(staff.c.id).filter_by(folded_name=fold(name))):
        raise Conflict("name_taken", "Somebody already has that name. Choose another.")
    added = insert(staff).values(
        name=name,
        folded_name=fold(name),
        role=role.value,
        password_hash=password_hash,
        created_at=time.time(),
    )
    staff_id: int = connection.execute(added.returning(staff.c.id)).scalar_one()
    if role is Role.ADMIN:
        connection.execute(delete(invitations).where(invitations.c.first_admin))
    return staff_id


def cancel_invitation(connection: Connection, invitation_id: int) -> None:
    connection.execute(delete(invitations).filter_by(id=invitation_id))


def revoke(connection: Connection, staff_id: int) -> None:
    take_turns(connection)
    if _admins(connection) == [staff_id]:
        raise Conflict("last_admin", "The last admin can't be revoked. Invite another first.")
    connection.execute(update(staff).filter_by(id=staff_id).values(revoked_at=time.time()))
    connection.execute(delete(invitations).filter_by(invited_by=staff_id))
    _shut_out(connection, staff_id)


def team(connection: Connection) -> tuple[list[RowMapping], list[RowMapping]]:
    """The members, and the links that have yet to be used."""
    members = select(*staff.c["id", "name", "role", "created_at", "revoked_at"]).order_by(
        staff.c.id
    )
    pending = _INVITATIONS.where(invitations.c.expires_at > time.time()).order_by(invitations.c.id)
    return list(connection.execute(members).mappings()), list(
        connection.execute(pending).mappings()
    )


def _shut_out(connection: Connection, staff_id: int) -> None:
    connection.execute(delete(logins).filter_by(staff_id=staff_id))
    connection.execute(delete(invitations).filter_by(staff_id=staff_id))
    notify(connection, STAFF)


def _admins(connection: Connection) -> list[int]:
    query = select(staff.c.id).where(staff.c.role == Role.ADMIN.value, IN_GOOD_STANDING)
    return list(connection.scalars(query))
