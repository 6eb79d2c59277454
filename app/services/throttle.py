"""Rate limits, counted in this process."""

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from app.services.refusals import TooMany

NEW_DIALOGUES = "600/minute"  # Per address: a lecture hall may share one.
LOGINS_PER_NAME = "10/5 minutes"
LOGINS_PER_ADDRESS = "60/5 minutes"


class Throttle:
    def __init__(self, rate: str, message: str) -> None:
        self._rate = parse(rate)
        self._message = message
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def count(self, *key: str) -> None:
        if not self._limiter.hit(self._rate, *key):
            raise TooMany("rate_limit", self._message)

    def forgive(self, *key: str) -> None:
        self._limiter.clear(self._rate, *key)
