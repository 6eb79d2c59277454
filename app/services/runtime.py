"""The services of one web process, and the chores that run beside them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import Connection

from app.db import tables
from app.db.database import Database
from app.db.store import Store
from app.services import requests, seats, transcripts
from app.services.board import Board
from app.services.dialogues import Dialogues
from app.services.lines import BOARD
from app.services.passwords import Passwords
from app.services.throttle import NEW_DIALOGUES, Throttle
from app.settings import Settings

LOOK_SECONDS = 0.2
TIDY_SECONDS = 30.0

log = logging.getLogger(__name__)


class Runtime:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.database = Database(store)
        self.board = Board(self.database)
        self.dialogues = Dialogues(self.database, self.board)
        self.passwords = Passwords(self.database)
        self.new_dialogues = Throttle(
            NEW_DIALOGUES, "Too many new dialogues from your address. Try again in a minute."
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.board.refresh()
        chores = [
            asyncio.create_task(self._follow_board()),
            asyncio.create_task(self._tidy()),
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
        with self.database.signals.listen(BOARD) as listener:
            while True:
                await listener.wait(LOOK_SECONDS)
                try:
                    await self.board.refresh()
                except Exception as error:
                    log.warning("Could not read the store: %s", error)
                    await asyncio.sleep(1)

    async def _tidy(self) -> None:
        patience = self.settings.abandon_after
        # Sleeping first gives users time to come back after the service has been down.
        await asyncio.sleep(min(patience, 4 * TIDY_SECONDS))
        while True:
            try:
                await self.database.write(_close_stale, patience)
            except Exception as error:
                log.warning("Could not close idle dialogues: %s", error)
            await asyncio.sleep(min(patience, TIDY_SECONDS))


def _close_stale(connection: Connection, patience: float) -> None:
    now = time.time()
    transcripts.end_idle(connection, now - patience)
    requests.expire(connection, tables.requests.c.deadline < now)
    seats.clear_lapsed(connection)
