"""The store as the event loop sees it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from sqlalchemy import Connection

from app.db.signals import Signals
from app.db.store import Store
from app.db.writer import Writer

Result = TypeVar("Result")
Item = TypeVar("Item")
Arguments = TypeVarTuple("Arguments")

BREATH_SECONDS = 0.02


class Database:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.signals = Signals()
        self._writer = Writer(store, self.signals)
        self._readers = ThreadPoolExecutor(4, "reader")
        self._reporter = ThreadPoolExecutor(1, "reporter")

    @property
    def write_delay(self) -> float:
        """How long the oldest uncommitted write has waited, in seconds."""
        return self._writer.delay

    async def read(
        self, query: Callable[[Connection, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        return await self._read_on(self._readers, query, *arguments)

    async def report(
        self, query: Callable[[Connection, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """As `read`, for long queries. They take turns, and never keep a chat's read waiting."""
        return await self._read_on(self._reporter, query, *arguments)

    async def _read_on(
        self,
        threads: ThreadPoolExecutor,
        query: Callable[[Connection, *Arguments], Result],
        *arguments: *Arguments,
    ) -> Result:
        def run() -> Result:
            with self.store.read() as connection:
                return query(connection, *arguments)

        return await asyncio.get_running_loop().run_in_executor(threads, run)

    async def write(
        self, work: Callable[[Connection, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Returns once the work is committed. If it raises, none of it is."""
        result: Result = await self._writer.submit(work, arguments, batchable=False)
        return result

    async def write_batched(
        self, work: Callable[[Connection, list[Item]], None], item: Item
    ) -> None:
        """As `write`, but `work` is called once for all the items that are waiting."""
        await self._writer.submit(work, (item,), batchable=True)

    async def write_in_stretches(
        self, work: Callable[[Connection, *Arguments], int], *arguments: *Arguments
    ) -> int:
        """Repeat `work` until it changes no more rows, with turns stored in between."""
        total = 0
        while changed := await self.write(work, *arguments):
            total += changed
            await asyncio.sleep(BREATH_SECONDS)
        return total

    async def close(self) -> None:
        await self._writer.close()
        self._readers.shutdown()
        self._reporter.shutdown()
