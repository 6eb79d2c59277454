"""What a web process measures of itself. Prometheus's client is loaded only if it is scraped."""

from bisect import bisect_left
from math import inf


class Timings:
    BOUNDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, inf)

    def __init__(self) -> None:
        self.counts = [0] * len(self.BOUNDS)
        self.total = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(self.BOUNDS, seconds)] += 1
        self.total += seconds


class Tally:
    count = 0


TURN_SECONDS = Timings()
TURNED_AWAY = Tally()
