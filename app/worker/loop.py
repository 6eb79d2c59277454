"""The worker's main loop."""

import logging
import time
from threading import Event

from app.db.outages import OUTAGE_LOG, OUTAGES
from app.db.store import Store
from app.services.lines import Line, active_lines
from app.worker import ledger
from app.worker.lease import Lease
from app.worker.refitting import refit_if_corrected
from app.worker.trainer import Trainer
from policy_core.errors import InputError

LOOK_SECONDS = 0.1
REST_SECONDS = 0.5  # Between versions, so that dialogues that end together are learned together.
FIT_SECONDS = 10.0
RETRY_SECONDS = 2.0

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, store: Store, environment: str) -> None:
        self._store = store
        self._environment = environment
        self._trainers: dict[int, Trainer] = {}
        self._lease = Lease(store)
        self._fitted_at = 0.0
        self._unfitted: set[int] = set()

    def run(self, stop: Event) -> None:
        with self._lease.kept():
            while not stop.is_set():
                stop.wait(self.step())

    def step(self) -> float:
        """Give each arm a turn, and return how long to rest."""
        try:
            with self._store.read() as connection:
                lines = active_lines(connection)
            OUTAGE_LOG.answered()
            return self._work_on(self._lease.mine(lines))
        except OUTAGES as error:
            OUTAGE_LOG.failed(error)
        self._trainers.clear()
        return RETRY_SECONDS

    def _work_on(self, lines: list[Line]) -> float:
        if lines and lines[0].main:
            refit_if_corrected(self._store, lines[0])
        learning = {line.id: line for line in lines if not line.frozen}
        self._trainers = {id: kept for id, kept in self._trainers.items() if id in learning}
        published = {line.id for line in learning.values() if self._train(line)}
        self._unfitted |= published
        if self._unfitted and time.monotonic() - self._fitted_at > FIT_SECONDS:
            while self._unfitted:
                ledger.refit_test_curve(self._store, self._unfitted.pop())
            self._fitted_at = time.monotonic()
        if any(trainer.is_busy for trainer in self._trainers.values()):
            return 0.0
        return REST_SECONDS if published else LOOK_SECONDS

    def _train(self, line: Line) -> bool:
        trainer = self._trainers.get(line.id)
        if trainer is None or ledger.footing(trainer.line) != ledger.footing(line):
            trainer = self._trainers[line.id] = Trainer(self._store, line, self._environment)
        try:
            return trainer.step(line.serving_version)
        except ledger.Superseded:
            log.info("%s was changed meanwhile. Starting again from the store.", line.name)
        except InputError as fault:  # What it learned can't be loaded: it has diverged.
            log.error("%s: %s", line.name, fault)
            with self._store.write() as connection:
                ledger.halt(connection, line, fault)
        del self._trainers[line.id]
        return False
