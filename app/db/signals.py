"""Wake-ups. They carry no news: whoever wakes reads the tables, and also looks now and then."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, func, select

from app.db.outages import OUTAGE_LOG
from app.db.store import POSTGRES_OPTIONS, Store

CHANNEL = "companion"


def notify(connection: Connection, topic: str) -> None:
    """Wake this topic's listeners once the transaction commits."""
    connection.info.setdefault("topics", set()).add(topic)
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_notify(CHANNEL, topic)))


class Listener:
    """Remembers a wake-up that comes while its owner is busy, so none is missed."""

    def __init__(self) -> None:
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._woken.wait()
        self._woken.clear()


class Signals:
    def __init__(self) -> None:
        self._listeners: dict[str, set[Listener]] = {}

    def wake(self, topic: str) -> None:
        for listener in self._listeners.get(topic, ()):
            listener.wake()

    @contextmanager
    def listen(self, *topics: str) -> Iterator[Listener]:
        listener = Listener()
        for topic in topics:
            self._listeners.setdefault(topic, set()).add(listener)
        try:
            yield listener
        finally:
            for topic in topics:
                self._listeners[topic].discard(listener)
                if not self._listeners[topic]:
                    del self._listeners[topic]

    async def relay(self, store: Store) -> None:
        """Pass on other processes' wake-ups. SQLite has none: there, looking has to do."""
        if store.is_sqlite:
            return
        import psycopg

        address = store.url.set(drivername="postgresql").render_as_string(hide_password=False)
        while True:
            try:
                async with await psycopg.AsyncConnection.connect(
                    address, autocommit=True, **POSTGRES_OPTIONS
                ) as link:
                    await link.execute(f"LISTEN {CHANNEL}")
                    async for notice in link.notifies():
                        self.wake(notice.payload)
            except psycopg.OperationalError as outage:
                OUTAGE_LOG.failed(outage)
                await asyncio.sleep(1)
