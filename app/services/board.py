"""What a web process keeps at hand so that an ordinary turn needs no read from the store."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from random import Random
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, bindparam, select

from app.db.database import Database
from app.db.tables import policies, seats, turns
from app.services.domains import load_pipeline
from app.services.lines import Line, active_line, load_version
from policy_core.acting.policy import Policy
from policy_core.teaching.schemes import scheme_named
from policy_core.teaching.triggers import Triggers
from policy_core.turn import Pipeline

Value = TypeVar("Value")


class Shelf(Generic[Value]):
    """The most recently used of some costly things, each loaded once however many ask."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._loads: OrderedDict[Hashable, asyncio.Task[Value]] = OrderedDict()

    async def get(self, key: Hashable, load: Callable[[], Coroutine[Any, Any, Value]]) -> Value:
        loading = self._loads.get(key)
        if loading is None:
            loading = self._loads[key] = asyncio.create_task(load())
            if len(self._loads) > self._size:
                self._loads.popitem(last=False)
        self._loads.move_to_end(key)
        try:
            return await asyncio.shield(loading)
        except Exception:
            self._loads.pop(key, None)
            raise


class Board:
    line: Line  # The line that new dialogues join, and the version that they get.
    version: int

    def __init__(self, database: Database) -> None:
        self._database = database
        self.closing = False  # The process is stopping, so nobody should be kept waiting.
        self.teachers_on_duty = 0
        self.held: frozenset[str] = frozenset()  # Dialogues that a teacher has taken over.
        self._parser_stamps: dict[int, str] = {}
        self._pipelines = Shelf[Pipeline](4)
        self._versions = Shelf[tuple[int, Policy]](64)
        self._triggers = Shelf[Triggers](16)
        self._refreshing = asyncio.Lock()

    async def refresh(self) -> None:
        async with self._refreshing:
            line, self.teachers_on_duty, self.held = await self._database.read(_look)
            # Load first and switch after, so that no user waits for a new parser or version.
            pipeline = await self._pipeline(line.domain_id, line.parser_stamp)
            self.version, _ = await self._version(line.id, line.serving_version, pipeline)
            self._parser_stamps[line.domain_id] = line.parser_stamp
            self.line = line

    async def pipeline(self, domain_id: int) -> Pipeline:
        return await self._pipeline(domain_id, self._parser_stamps.get(domain_id))

    async def policy(self, line_id: int, number: int, pipeline: Pipeline) -> Policy:
        return (await self._version(line_id, number, pipeline))[1]

    async def triggers(self, line_id: int) -> Triggers:
        return await self._triggers.get(
            line_id, lambda: self._database.read(load_triggers, line_id)
        )

    async def _pipeline(self, domain_id: int, parser_stamp: str | None) -> Pipeline:
        return await self._pipelines.get(
            (domain_id, parser_stamp), lambda: self._database.read(load_pipeline, domain_id)
        )

    async def _version(self, line_id: int, number: int, pipeline: Pipeline) -> tuple[int, Policy]:
        return await self._versions.get(
            (line_id, number), lambda: self._database.read(load_version, line_id, number, pipeline)
        )


_LIVE_SEATS = select(seats.c.on_duty, seats.c.holding).where(seats.c.lease_until > bindparam("now"))


def _look(connection: Connection) -> tuple[Line, int, frozenset[str]]:
    line = active_line(connection)
    if line is None:
        raise LookupError("no line of policy versions is in service")
    live = connection.execute(_LIVE_SEATS, {"now": time.time()}).all()
    on_duty = sum(seat.on_duty and seat.holding is None for seat in live)
    return line, on_duty, frozenset(seat.holding for seat in live if seat.holding)


def load_triggers(connection: Connection, line_id: int) -> Triggers:
    """FPT's window is the line's latest stored forecasts, so it survives a restart."""
    name = connection.execute(select(policies.c.scheme).where(policies.c.id == line_id))
    scheme = scheme_named(name.scalar_one())
    latest = select(turns.c.forecast).where(turns.c.policy_id == line_id)
    forecasts = connection.scalars(latest.order_by(turns.c.id.desc()).limit(scheme.failure_window))
    return Triggers(scheme, Random(), reversed(forecasts.all()))
