"""Checking and changing passwords, slowly for a guesser and off the event loop."""

import asyncio

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from app.db.database import Database
from app.services import accounts
from app.services.accounts import Member
from app.services.refusals import Invalid, Unidentified
from app.services.throttle import LOGINS_PER_ADDRESS, LOGINS_PER_NAME, Throttle

SHORTEST_PASSWORD = 10
LONGEST_PASSWORD = 200
LONGEST_NAME = 60
NO_PASSWORD = "!"  # A hash that nothing matches, for members who only ever hold a token.

# OWASP's first choice. The library's default would add 64 MiB to a web process for each login.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


class Passwords:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._one_at_a_time = asyncio.Lock()
        self._by_name = Throttle(database, LOGINS_PER_NAME)
        self._by_address = Throttle(database, LOGINS_PER_ADDRESS)

    async def log_in(self, name: str, password: str, address: str) -> str:
        staff_id = await self._check(name, password, address)
        if staff_id is None:
            raise Unidentified("wrong_password", "That name and password don't match.")
        return await self._database.write(accounts.add_login, staff_id)

    async def join(self, token: str, name: str, password: str) -> str:
        invitation = await self._database.read(accounts.get_invitation, token)
        name = invitation["name"] or checked_name(name, "name")
        password_hash = await self._hash_new(password)
        session = await self._database.write(accounts.accept_invitation, token, name, password_hash)
        await self._by_name.forgive(accounts.fold(name))
        return session

    async def change(self, member: Member, old: str, new: str, address: str) -> str:
        if await self._check(member.name, old, address) is None:
            raise Invalid("wrong_password", "That is not your current password.")
        password_hash = await self._hash_new(new)
        return await self._database.write(accounts.set_password, member.id, password_hash)

    async def _check(self, name: str, password: str, address: str) -> int | None:
        await self._by_address.count(address)
        if not name.isprintable() or len(name) > 2 * LONGEST_NAME:
            return None
        await self._by_name.count(accounts.fold(name))
        member = await self._database.read(accounts.find_by_name, name)
        if member is None:
            await self._hash(password)  # As slow as a real check, so that names can't be probed.
            return None
        try:
            async with self._one_at_a_time:
                await asyncio.to_thread(_HASHER.verify, member["password_hash"], password)
        except (VerificationError, InvalidHashError):
            return None
        await self._by_name.forgive(accounts.fold(name))
        return int(member["id"])

    async def _hash_new(self, password: str) -> str:
        if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
            raise Invalid(
                "bad_password",
                f"A password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.",
            )
        return await self._hash(password)

    async def _hash(self, password: str) -> str:
        async with self._one_at_a_time:
            return await asyncio.to_thread(_HASHER.hash, password)


def checked_name(name: str, what: str) -> str:
    name = " ".join(name.split())
    if not 1 <= len(name) <= LONGEST_NAME or not name.isprintable():
        raise Invalid("bad_name", f"A {what} needs 1 to {LONGEST_NAME} printable characters.")
    return name
