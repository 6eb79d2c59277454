"""One writer per process. It commits whatever is queued, and only then releases the callers."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from app.db.signals import Signals
from app.db.store import Store


@dataclass(slots=True)
class Job:
    work: Callable[..., Any]
    arguments: tuple[Any, ...]
    batchable: bool  # `work` takes a list, so that one statement serves many jobs.
    done: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Writer:
    """Work may run twice, so it must change nothing but the database."""

    def __init__(self, store: Store, signals: Signals) -> None:
        self._store = store
        self._signals = signals
        self._thread = ThreadPoolExecutor(1, "writer")
        self._queue: list[Job] = []
        self._draining: asyncio.Task[None] | None = None

    def submit(
        self, work: Callable[..., Any], arguments: tuple[Any, ...], batchable: bool
    ) -> asyncio.Future[Any]:
        job = Job(work, arguments, batchable, asyncio.get_running_loop().create_future())
        self._queue.append(job)
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        return job.done

    async def close(self) -> None:
        if self._draining is not None:
            await self._draining
        self._thread.shutdown()

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._queue:
            group, self._queue = self._queue, []
            for topic in await loop.run_in_executor(self._thread, self._commit, group):
                self._signals.wake(topic)
            for job in group:
                if job.done.cancelled():
                    continue
                if job.error is None:
                    job.done.set_result(job.result)
                else:
                    job.done.set_exception(job.error)
        self._draining = None

    def _commit(self, group: list[Job]) -> set[str]:
        """Write the group, and return the topics to wake."""
        try:
            with self._store.write() as connection:
                try:
                    with connection.begin_nested():
                        _run_together(connection, group)
                except Exception:
                    _run_apart(connection, group)
                topics: set[str] = connection.info.pop("topics", set())
        except Exception as error:
            for job in group:
                job.error = job.error or error
            return set()
        return topics


def _run_together(connection: Connection, group: list[Job]) -> None:
    batches: defaultdict[Callable[..., Any], list[Any]] = defaultdict(list)
    for job in group:
        if job.batchable:
            batches[job.work].extend(job.arguments)
    for work, items in batches.items():
        work(connection, items)
    for job in group:
        if not job.batchable:
            job.result = job.work(connection, *job.arguments)


def _run_apart(connection: Connection, group: list[Job]) -> None:
    """One bad write fails alone, not its group."""
    for job in group:
        try:
            with connection.begin_nested():
                _run_together(connection, [job])
        except Exception as error:
            job.error = error
