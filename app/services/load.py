"""Whether this process has room for a new dialogue. Those that are open come first."""

import asyncio
import logging
import time
from collections.abc import Sized
from math import inf

from app.db.database import Database
from app.services.instruments import TURNED_AWAY
from app.services.refusals import Unavailable

LOOK_SECONDS = 0.1
LONGEST_DELAY = 0.5
PATIENCE_SECONDS = 2.0  # A burst that clears within this is no overload.
RETRY_SECONDS = 10
LOG_SECONDS = 60.0

log = logging.getLogger(__name__)


class Load:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._prompt_at = time.monotonic()
        self._is_behind = False
        self._connections: Sized = ()
        self._most_connections = 0

    def count_connections(self, connections: Sized, most: int) -> None:
        self._connections, self._most_connections = connections, most

    @property
    def _is_full(self) -> bool:
        return len(self._connections) > self._most_connections

    def check_room(self) -> None:
        if self._is_behind or self._is_full:
            TURNED_AWAY.count += 1
            message = "We are too busy to start a new chat just now. Try again in a moment."
            raise Unavailable("overloaded", message, RETRY_SECONDS)

    async def watch(self) -> None:
        """A turn waits for the event loop, then for the writer. Measure both waits."""
        logged_at = -inf
        while True:
            asleep_at = time.monotonic()
            await asyncio.sleep(LOOK_SECONDS)
            now = time.monotonic()
            if now - asleep_at - LOOK_SECONDS + self._database.write_delay < LONGEST_DELAY:
                self._prompt_at = now
            self._is_behind = now - self._prompt_at > PATIENCE_SECONDS
            if (self._is_behind or self._is_full) and now - logged_at > LOG_SECONDS:
                logged_at = now
                cause = "turns are slow" if self._is_behind else "see COMPANION_MOST_CONNECTIONS"
                log.warning("Overloaded, so starting no new dialogues: %s.", cause)
