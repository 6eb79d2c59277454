"""The worker's main loop."""

import logging
import time
from threading import Event

from sqlalchemy.exc import OperationalError

from app.db.store import Store
from app.services.lines import Line, active_line
from app.worker import ledger
from app.worker.refitting import refit_if_corrected
from app.worker.trainer import Trainer

LOOK_SECONDS = 0.1
REST_SECONDS = 0.5  # Between versions, so that dialogues that end together are learned together.
HEARTBEAT_SECONDS = 5.0
RETRY_SECONDS = 2.0

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, store: Store, environment: str) -> None:
        self._store = store
        self._environment = environment
        self._trainer: Trainer | None = None
        self._reported_at = 0.0

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            stop.wait(self.step())

    def step(self) -> float:
        """Do what there is to do, and return how long to rest."""
        try:
            with self._store.read() as connection:
                line = active_line(connection)
            return LOOK_SECONDS if line is None else self._work_on(line)
        except ledger.Superseded:
            log.warning("Another worker is training this policy. Starting again from its version.")
        except (OperationalError, TimeoutError) as error:
            log.warning("The store is not answering: %s", getattr(error, "orig", error))
        self._trainer = None
        return RETRY_SECONDS

    def _work_on(self, line: Line) -> float:
        if time.monotonic() - self._reported_at > HEARTBEAT_SECONDS:
            self._reported_at = time.monotonic()
            with self._store.write() as connection:
                ledger.report_alive(connection, line.id)
        refit_if_corrected(self._store, line)
        trainer = self._trainer
        if not trainer or (trainer.line.id, trainer.line.domain_id) != (line.id, line.domain_id):
            trainer = self._trainer = Trainer(self._store, line, self._environment)
        published = trainer.step(line.serving_version)
        if trainer.is_pretraining:
            return 0.0
        return REST_SECONDS if published else LOOK_SECONDS
