"""The services of one web process, and the chores that run beside them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from sqlalchemy import Connection

from app.db import tables
from app.db.database import Database
from app.db.outages import OUTAGE_LOG, OUTAGES, cause_of
from app.db.store import Store
from app.services import guard, requests, seats, transcripts
from app.services.admin import curation
from app.services.admin.children import Children
from app.services.board import Board
from app.services.channels.recogniser import Recogniser
from app.services.dialogues import Dialogues
from app.services.lines import BOARD
from app.services.load import Load
from app.services.passwords import Passwords
from app.services.throttle import CLIPS, NEW_DIALOGUES, Throttle, clear_expired
from app.settings import Settings

LOOK_SECONDS = 0.2
RETRY_SECONDS = 1.0
TIDY_SECONDS = 30.0
GUARD_SECONDS = 1.0
IDLE_GUARD_SECONDS = 15.0

log = logging.getLogger(__name__)


class Runtime:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.database = Database(store)
        self.board = Board(self.database)
        self.load = Load(self.database)
        self.dialogues = Dialogues(self.database, self.board, self.load)
        self.children = Children(settings)
        self.recogniser = Recogniser(settings)
        self.passwords = Passwords(self.database)
        self.new_dialogues = Throttle(self.database, NEW_DIALOGUES, settings.rate_limit)
        self.clips = Throttle(self.database, CLIPS, settings.rate_limit)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.board.refresh()
        chores = [
            asyncio.create_task(self._follow_board()),
            asyncio.create_task(self._tidy()),
            asyncio.create_task(self.load.watch()),
            asyncio.create_task(self.recogniser.run()),
            asyncio.create_task(self._guard()),
            asyncio.create_task(self._expire()),
            asyncio.create_task(self.database.signals.relay(self.database.store)),
        ]
        try:
            yield
        finally:
            for chore in chores:
                chore.cancel()
            await asyncio.gather(*chores, return_exceptions=True)
            await self.database.close()

    async def _follow_board(self) -> None:
        pause = LOOK_SECONDS
        with self.database.signals.listen(BOARD) as listener:
            while True:
                await listener.wait(pause)
                pause = RETRY_SECONDS
                with _surviving("read the store"):
                    await self.board.refresh()
                    OUTAGE_LOG.answered()
                    pause = LOOK_SECONDS

    async def _tidy(self) -> None:
        patience = self.settings.abandon_after
        # Sleeping first gives users time to come back after the service has been down.
        await asyncio.sleep(min(patience, 4 * TIDY_SECONDS))
        while True:
            with _surviving("close idle dialogues"):
                await self.database.write(_close_stale, patience)
            await asyncio.sleep(min(patience, TIDY_SECONDS))

    async def _guard(self) -> None:
        """Here and not in the worker, so that a bad version goes even if the worker has died."""
        looked_at, ratings = 0.0, 0
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            new = self.dialogues.ratings - ratings
            pause = GUARD_SECONDS if new else IDLE_GUARD_SECONDS  # Teachers' verdicts count too.
            if new < guard.LOOK_EVERY and time.monotonic() - looked_at < pause:
                continue
            looked_at, ratings = time.monotonic(), self.dialogues.ratings
            with _surviving("check the live success rate"):
                for line in self.board.lines.values():
                    simulated = self.settings.simulated_users
                    if fall := await self.database.read(guard.find_fall, line, simulated):
                        await self.database.write(guard.roll_back_from, line, fall)

    async def _expire(self) -> None:
        while True:
            with _surviving("delete old dialogues"):
                await curation.apply_retention(self.database)
            await asyncio.sleep(min(self.settings.abandon_after, TIDY_SECONDS))


@contextmanager
def _surviving(chore: str) -> Iterator[None]:
    try:
        yield
    except OUTAGES as outage:
        OUTAGE_LOG.failed(outage)
    except Exception as error:
        log.warning("Could not %s: %s", chore, cause_of(error))


def _close_stale(connection: Connection, patience: float) -> None:
    now = time.time()
    transcripts.end_idle(connection, now - patience)
    requests.expire(connection, tables.requests.c.deadline < now)
    seats.clear_lapsed(connection)
    clear_expired(connection)
