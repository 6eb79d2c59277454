"""Which worker learns for which arm. Another takes over from one that falls silent."""

import logging
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event, Thread

from sqlalchemy import Connection, select, update

from app.db.outages import OUTAGES
from app.db.store import Store
from app.db.tables import policies
from app.services.lines import Line

LEASE_SECONDS = 4.0
RENEW_SECONDS = 1.0
STUCK_SECONDS = 300.0  # Far more than any one step takes.

log = logging.getLogger(__name__)


class Lease:
    """It only spares wasted work. What keeps two workers from both publishing is in the ledger."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._id = f"{os.getpid()}-{secrets.token_hex(8)}"
        self._stepped_at = time.monotonic()

    def mine(self, lines: list[Line]) -> list[Line]:
        """Those that are this worker's. It claims any that are nobody's."""
        self._stepped_at = time.monotonic()
        held = [line for line in lines if line.worker_id == self._id or self._claim(line)]
        return [replace(line, worker_id=self._id) for line in held]

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renewed by a thread, as one step of learning may outlast a lease."""
        leaving = Event()
        renewing = Thread(target=self._renew_until, args=(leaving,))
        renewing.start()
        try:
            yield
        finally:
            leaving.set()
            renewing.join()
            self._change_mine(worker_id=None)

    def _claim(self, line: Line) -> bool:
        if line.worker_id and time.time() - (line.worker_seen_at or 0) < LEASE_SECONDS:
            return False
        as_read = update(policies).filter_by(id=line.id, worker_seen_at=line.worker_seen_at)
        with self._store.write() as connection:
            claim = as_read.values(worker_id=self._id, worker_seen_at=time.time())
            won = connection.execute(claim).rowcount == 1
        if won:
            log.info("%s: this worker now learns for it.", line.name)
        return won

    def _renew_until(self, leaving: Event) -> None:
        while not leaving.wait(RENEW_SECONDS):
            if time.monotonic() - self._stepped_at < STUCK_SECONDS:
                self._change_mine(worker_seen_at=time.time())

    def _change_mine(self, **columns: object) -> None:
        with suppress(*OUTAGES), self._store.write() as connection:
            for line_id in _held_by(connection, self._id):  # In one order, or we could deadlock.
                mine = update(policies).filter_by(id=line_id, worker_id=self._id)
                connection.execute(mine.values(columns))


def _held_by(connection: Connection, worker_id: str) -> list[int]:
    held = select(policies.c.id).filter_by(worker_id=worker_id, active=True)
    return list(connection.scalars(held.order_by(policies.c.id)))
