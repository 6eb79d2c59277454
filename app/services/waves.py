"""In heavy traffic, turns are taken in waves.

One at a time, each finds the processor's caches cold and pays for a commit of its own. A person
can't feel the wait for a wave. A program that answers at once can, so it never waits for one.
"""

import asyncio
import time
from collections import deque
from math import inf

WAVE_SECONDS = 0.02
HEAVY = 200  # Turns a second.
TURNS_TIMED = 50
QUICKEST_PERSON = 0.25  # Seconds from a reply to their next turn.


class Waves:
    def __init__(self) -> None:
        self._arrivals = deque([-inf], maxlen=TURNS_TIMED)
        self._forming: asyncio.Event | None = None

    async def wait_with_turn(self, answered_at: float) -> None:
        now = time.monotonic()
        if now - answered_at < QUICKEST_PERSON:
            return
        self._arrivals.append(now)
        if self._forming is None and now - self._arrivals[0] < TURNS_TIMED / HEAVY:
            self._forming = asyncio.Event()
            asyncio.get_running_loop().call_later(WAVE_SECONDS, self._release, self._forming)
        await self.wait_if_forming()

    async def wait_if_forming(self) -> None:
        if self._forming is not None:
            await self._forming.wait()

    def _release(self, wave: asyncio.Event) -> None:
        self._forming = None
        wave.set()
