"""Python's full garbage collections, put off until there is garbage to find.

With 5,000 sockets open one takes most of a second, and Python would run one whenever a quarter of
them had been replaced. But a closed socket leaves no cycles, so it would find next to nothing.
"""

import gc
import sys
from math import inf

NEVER = 2**31 - 1
GROWTH = 1.5
IDLE_CONNECTIONS = 1000  # A process with none holds about as many objects as this many do.


class Collector:
    def __init__(self) -> None:
        self._least = inf

    def take_over(self) -> None:
        gc.freeze()  # What is loaded by now stays for good.
        gc.set_threshold(*gc.get_threshold()[:2], NEVER)

    def collect_if_grown(self, connections: int) -> None:
        def size() -> float:
            return sys.getallocatedblocks() / (connections + IDLE_CONNECTIONS)

        self._least = min(self._least, now := size())
        if now > GROWTH * self._least:
            gc.collect()
            self._least = size()
