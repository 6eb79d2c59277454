"""Rate limits that hold across processes."""

import time
from collections import Counter
from hashlib import sha256
from ipaddress import IPv6Address, ip_address, ip_network
from typing import NamedTuple

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from sqlalchemy import Connection, delete, select, text

from app.db.database import Database
from app.db.tables import rate_counts
from app.services.refusals import TooMany

ADDRESS_DIGITS = 6  # Of its hash. Hundreds of addresses share each, so the store names nobody.


class Limit(NamedTuple):
    name: str
    most: int
    minutes: int
    what: str


# A lecture hall may share one address.
NEW_DIALOGUES = Limit("dialogues", 2000, 1, "new dialogues from your address")
CLIPS = Limit("clips", 600, 1, "recordings from your address")
LOGINS_PER_NAME = Limit("name", 10, 5, "tries")
LOGINS_PER_ADDRESS = Limit("logins", 60, 5, "tries from your address")

_COUNT = text(
    "INSERT INTO rate_counts (key, hits, expires_at) VALUES (:key, :hits, :until) "
    "ON CONFLICT (key) DO UPDATE SET "
    "hits = CASE WHEN rate_counts.expires_at > :now THEN rate_counts.hits ELSE 0 END + :hits, "
    "expires_at = CASE WHEN rate_counts.expires_at > :now THEN rate_counts.expires_at "
    "ELSE :until END RETURNING hits"
)


class Throttle:
    def __init__(self, database: Database, limit: Limit, enforced: bool = True) -> None:
        self._database = database
        self._limit = limit
        self._enforced = enforced
        self._rate = RateLimitItemPerMinute(limit.most, limit.minutes)
        self._seen_here = FixedWindowRateLimiter(MemoryStorage())

    async def count(self, caller: str) -> None:
        """Refuses a caller who is over the limit: an address, or some other name."""
        if not self._enforced:
            return
        key = self._key(caller)
        if not self._seen_here.hit(self._rate, key):  # A flood need not reach the store.
            raise self._refusal()
        await self._database.write_batched(self._count, key)

    async def forgive(self, caller: str) -> None:
        key = self._key(caller)
        self._seen_here.clear(self._rate, key)
        await self._database.write(_clear, key)

    def _count(self, connection: Connection, keys: list[str]) -> None:
        now = time.time()
        window = {"now": now, "until": now + self._rate.get_expiry()}
        for key, hits in sorted(Counter(keys).items()):  # In one order, or processes deadlock.
            if connection.scalar(_COUNT, window | {"key": key, "hits": hits}) > self._rate.amount:
                raise self._refusal()

    def _refusal(self) -> TooMany:
        _, most, minutes, what = self._limit
        window = "a minute" if minutes == 1 else f"{minutes} minutes"
        message = f"Too many {what}: the limit is {most:,} in {window}. Wait, then try again."
        return TooMany("rate_limit", message, retry_after=self._rate.get_expiry())

    def _key(self, caller: str) -> str:
        network = _network(caller)
        digest = sha256((network or caller).encode()).hexdigest()
        return f"{self._limit.name}:{digest[:ADDRESS_DIGITS] if network else digest}"


def clear_expired(connection: Connection) -> None:
    expired = select(rate_counts.c.key).where(rate_counts.c.expires_at < time.time())
    free = expired.with_for_update(skip_locked=True)
    connection.execute(delete(rate_counts).where(rate_counts.c.key.in_(free)))


def _clear(connection: Connection, key: str) -> None:
    connection.execute(delete(rate_counts).filter_by(key=key))


def _network(caller: str) -> str | None:
    """Whoever has one IPv6 address has a whole /64 of them."""
    try:
        address = ip_address(caller)
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or ip_network((int(address), 64), strict=False))
    return str(address)
