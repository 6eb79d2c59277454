"""One writer per process. It commits whatever is queued, and only then releases the callers."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from app.db.outages import OUTAGES, is_deadlock
from app.db.signals import Signals
from app.db.store import Store


@dataclass(slots=True)
class Job:
    work: Callable[..., Any]
    arguments: tuple[Any, ...]
    batchable: bool  # `work` takes a list, so that one statement serves many jobs.
    done: asyncio.Future[Any]
    queued_at: float = field(default_factory=time.monotonic)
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
        self._oldest_at = 0.0

    @property
    def delay(self) -> float:
        return 0.0 if self._draining is None else time.monotonic() - self._oldest_at

    def submit(
        self, work: Callable[..., Any], arguments: tuple[Any, ...], batchable: bool
    ) -> asyncio.Future[Any]:
        job = Job(work, arguments, batchable, asyncio.get_running_loop().create_future())
        self._queue.append(job)
        if self._draining is None:
            self._oldest_at = job.queued_at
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
            self._oldest_at = group[0].queued_at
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

    def _commit(self, group: list[Job], again: bool = False) -> set[str]:
        """Write the group, and return the topics to wake."""
        try:
            try:
                return self._transact(_run_together, group)
            except Exception as error:
                if isinstance(error, OUTAGES) or len(group) == 1:
                    raise
            return self._transact(_run_apart, group)
        except Exception as error:
            if is_deadlock(error) and not again:  # Alone, each takes its locks in good order.
                return {topic for job in group for topic in self._commit([job], again=True)}
            for job in group:
                job.error = error
            return set()

    def _transact(self, run: Callable[[Connection, list[Job]], None], group: list[Job]) -> set[str]:
        for job in group:
            job.error = None
        with self._store.write() as connection:
            run(connection, group)
            topics: set[str] = connection.info.pop("topics", set())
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
        except OUTAGES:
            raise  # On a full disk, SQLite may have undone the jobs before this one too.
        except Exception as error:
            job.error = error
