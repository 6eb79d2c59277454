"""Many open dialogues whose simulated users type at a set rate, however slow the answers."""

import asyncio
import resource
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from random import Random

import httpx

from app.demo.clients import join_dialogue
from app.web.collector import Collector
from benchmarks.serving import typed_sentences

TURNS = 8
OPENING_AT_ONCE = 16
SENTENCES, SOURCE = typed_sentences()


class Traffic:
    """Each user rates after eight turns, and a new one takes their place."""

    def __init__(self, addresses: list[str], http: httpx.AsyncClient) -> None:
        self._addresses, self._http = addresses, http
        self._random = Random(100)
        self._due: asyncio.Queue[float] = asyncio.Queue()  # Whoever has waited longest speaks.
        self._opening = asyncio.Semaphore(OPENING_AT_ONCE)
        self.nobody_leaves = False
        self.open = 0
        self.turned_away = 0
        self.latencies: list[float] = []  # From when a turn was due, so that no delay is hidden.

    async def keep_place(self) -> None:
        address = self._random.choice(self._addresses)
        turns = self._random.randint(1, TURNS)  # Or all would end together.
        while True:
            await self._hold_dialogue(address, turns)
            turns = TURNS

    async def _hold_dialogue(self, address: str, turns: int) -> None:
        async with self._opening:
            body = {"participant": secrets.token_hex(16)}  # As the chat page does.
            response = await self._http.post(f"{address}/api/dialogues", json=body)
        if response.status_code == httpx.codes.SERVICE_UNAVAILABLE:
            self.turned_away += 1
            await asyncio.sleep(int(response.headers["retry-after"]))
            return
        async with join_dialogue(address, response.raise_for_status().json()) as link:
            self.open += 1
            for turn in count(1):
                due = await self._due.get()
                await link.send("turn", turn=turn, text=self._random.choice(SENTENCES))
                reply = await link.expect("reply")
                self.latencies.append(time.perf_counter() - due)
                if reply["ended"] or (turn >= turns and not self.nobody_leaves):
                    break
            await link.send("feedback", success=self._random.random() < 0.8)
            await link.expect("rated")
            self.open -= 1

    async def type_for(self, seconds: float, rate: float) -> list[float]:
        """The latencies of the turns that were answered meanwhile."""
        self.latencies, due = [], time.perf_counter()
        end = due + seconds
        while (due := due + self._random.expovariate(rate)) < end:
            if (early := due - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            self._due.put_nowait(min(due, time.perf_counter()))
        return self.latencies


@asynccontextmanager
async def traffic(addresses: list[str], dialogues: int) -> AsyncIterator[Traffic]:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, dialogues + 1000), hard))
    async with httpx.AsyncClient(trust_env=False, timeout=60) as http, asyncio.TaskGroup() as group:
        crowd = Traffic(addresses, http)
        places = [group.create_task(crowd.keep_place()) for _ in range(dialogues)]
        async with asyncio.timeout(300):
            while crowd.open < dialogues:
                await asyncio.sleep(0.1)
        Collector().take_over()  # Our own pauses would count as the service's.
        yield crowd
        for place in places:
            place.cancel()
