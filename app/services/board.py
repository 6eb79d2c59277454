"""What a web process keeps at hand so that an ordinary turn needs no read from the store."""

import asyncio
import time
from random import Random

from sqlalchemy import Connection, bindparam, func, select

from app.db.database import Database
from app.db.tables import seats, turns
from app.services.domains import load_pipeline
from app.services.lines import Line, Start, active_lines, get_line, load_version
from app.services.shelves import Shelf
from policy_core.acting.manners import WithManners
from policy_core.acting.policy import Policy
from policy_core.acting.posterior import SamplingPolicy
from policy_core.teaching.triggers import Triggers
from policy_core.turn import Pipeline

VERSION_SECONDS = 20.0  # A version is kept this long after its last turn.
POSTERIORS_KEPT = 4  # For each arm. A GP's version takes megabytes, ten times a network's.
TURNS_SEARCHED = 20_000  # For FPT's window. A new arm must not read the whole store to find none.


class Board:
    line: Line  # The main arm, and the version that its new dialogues get.
    version: int

    def __init__(self, database: Database) -> None:
        self._database = database
        self.lines: dict[int, Line] = {}  # The arms by id, the main one first.
        self.versions: dict[int, int] = {}
        self.closing = False  # The process is stopping, so nobody should be kept waiting.
        self.teachers_on_duty = 0
        self.held: frozenset[str] = frozenset()  # Dialogues that a teacher has taken over.
        self._epoch = ""
        self._parser_stamps: dict[int, str] = {}
        self._pipelines = Shelf[Pipeline](6)
        self._versions = Shelf[tuple[int, Policy]](128, VERSION_SECONDS)
        self._triggers = Shelf[Triggers](64)
        self._refreshing = asyncio.Lock()

    async def refresh(self) -> None:
        async with self._refreshing:
            lines, self.teachers_on_duty, self.held = await self._database.read(_look)
            main, versions = lines[0], {}
            self._epoch = main.epoch
            # Load first and switch after, so that no user waits for a new parser or version.
            for line in lines:
                pipeline = await self._pipeline(line.domain_id, line.tracker, line.parser_stamp)
                versions[line.id], _ = await self._version(line.id, line.serving_version, pipeline)
            self._parser_stamps[main.domain_id] = main.parser_stamp
            self.lines, self.versions = {line.id: line for line in lines}, versions
            self.line, self.version = main, versions[main.id]

    async def any_line(self, line_id: int) -> Line:
        """An arm, or a line that has left service while one of its dialogues goes on."""
        if line_id in self.lines:
            return self.lines[line_id]
        return await self._database.read(get_line, line_id)

    async def pipeline(self, domain_id: int, line_id: int | None = None) -> Pipeline:
        """With that line's tracker, or else the main arm's."""
        line = self.line if line_id is None else await self.any_line(line_id)
        return await self._pipeline(domain_id, line.tracker, self._parser_stamps.get(domain_id))

    async def main_pipeline(self) -> Pipeline:
        """The main arm's, on the domain in service."""
        return await self.pipeline(self.line.domain_id)

    async def policy(self, line_id: int, number: int, pipeline: Pipeline) -> Policy:
        _, policy = await self._version(line_id, number, pipeline)
        # An arm that starts from nothing is there to be studied as it is.
        studied = (await self.any_line(line_id)).start in (Start.SCRATCH, Start.RANDOM)
        return policy if studied else WithManners(policy, pipeline.actions)

    async def triggers(self, line_id: int) -> Triggers:
        line = await self.any_line(line_id)
        return await self._triggers.fetch(
            (self._epoch, line_id, line.teaching),
            lambda: self._database.read(load_triggers, line_id),
        )

    async def _pipeline(self, domain_id: int, tracker: str, parser_stamp: str | None) -> Pipeline:
        return await self._pipelines.fetch(
            (self._epoch, domain_id, tracker, parser_stamp),
            lambda: self._database.read(load_pipeline, domain_id, tracker),
        )

    async def _version(self, line_id: int, number: int, pipeline: Pipeline) -> tuple[int, Policy]:
        async def load() -> tuple[int, Policy]:
            loaded = await self._database.read(load_version, line_id, number, pipeline)
            if isinstance(loaded[1], SamplingPolicy):
                self._versions.trim(lambda key: key[1] == line_id, POSTERIORS_KEPT)
            return loaded

        return await self._versions.fetch((self._epoch, line_id, number), load)


_LIVE_SEATS = select(seats.c.on_duty, seats.c.holding).where(seats.c.lease_until > bindparam("now"))


def _look(connection: Connection) -> tuple[list[Line], int, frozenset[str]]:
    lines = active_lines(connection)
    if not lines:
        raise LookupError("no line of policy versions is in service")
    live = connection.execute(_LIVE_SEATS, {"now": time.time()}).all()
    on_duty = sum(seat.on_duty and seat.holding is None for seat in live)
    return lines, on_duty, frozenset(seat.holding for seat in live if seat.holding)


def load_triggers(connection: Connection, line_id: int) -> Triggers:
    """FPT's window is the line's latest stored forecasts, so it survives a restart."""
    scheme = get_line(connection, line_id).teaching
    newest = connection.scalar(select(func.max(turns.c.id))) or 0
    latest = select(turns.c.forecast).where(
        turns.c.policy_id == line_id, turns.c.id > newest - TURNS_SEARCHED
    )
    forecasts = connection.scalars(latest.order_by(turns.c.id.desc()).limit(scheme.failure_window))
    return Triggers(scheme, Random(), reversed(forecasts.all()))
