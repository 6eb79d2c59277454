"""How a store that is down, full or locked makes itself known. The work may be tried again."""

import logging
import time
from math import inf

from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from app.db.locking import Locked

OUTAGES = (OperationalError, PoolTimeout, Locked)
REPEAT_SECONDS = 30.0
QUIET_SECONDS = 5.0  # A full disk can still be read, so one success proves nothing.

log = logging.getLogger(__name__)


def cause_of(outage: Exception) -> str:
    """On one line, without the statement."""
    return " ".join(str(getattr(outage, "orig", outage)).split())


def is_deadlock(error: Exception) -> bool:
    return isinstance(error, OperationalError) and getattr(error.orig, "sqlstate", "") == "40P01"


class OutageLog:
    """A line when an outage begins, now and then while it lasts, and when it ends."""

    def __init__(self) -> None:
        self._logged_at = self._failed_at = -inf

    def failed(self, outage: Exception) -> None:
        self._failed_at = time.monotonic()
        if self._failed_at - self._logged_at > REPEAT_SECONDS:
            self._logged_at = self._failed_at
            log.error("The store is not answering: %s", cause_of(outage))

    def answered(self) -> None:
        if self._logged_at > -inf and time.monotonic() - self._failed_at > QUIET_SECONDS:
            self._logged_at = -inf
            log.warning("The store is answering again.")


OUTAGE_LOG = OutageLog()
