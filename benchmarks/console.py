"""How soon a request reaches a console, and an answer its user: 10 teachers, 200 live dialogues.

Every turn asks for a teacher. The floor is an unasked turn's round trip under the same load.

python -m benchmarks.console
"""

import asyncio
import time
from collections import defaultdict
from random import Random

import numpy as np

from app.demo.clients import http_client, join_dialogue, open_link, start_dialogue
from benchmarks.serving import scratch_service, typed_sentences
from tests.support.postgres import find_programs, running_postgres
from tests.support.service import Service

TEACHERS = 10
DIALOGUES = 200
TURNS = 8
TYPING_SECONDS = 4.0  # On average: 50 turns a second in all.
TEACHING_SECONDS = 0.02  # A program's pace. People would leave most requests to the review queue.
SENTENCES, _ = typed_sentences()


class Run:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.said_at: dict[str, float] = {}
        self.answered_at: dict[str, float] = {}
        self.delays: defaultdict[str, list[float]] = defaultdict(list)

    async def teach(self, token: str, seated: asyncio.Barrier) -> None:
        async with open_link(self.service.url, "/ws/teach", token=token) as link:
            await link.expect("status")
            await seated.wait()
            while True:
                request = await link.expect("request")
                delay = time.perf_counter() - self.said_at[request["dialogue"]]
                self.delays["request to console"].append(delay)
                await asyncio.sleep(TEACHING_SECONDS)
                self.answered_at[request["dialogue"]] = time.perf_counter()
                await link.send("example", request=request["id"], action=0)

    async def chat(self, opening: dict[str, str], random: Random, joined: asyncio.Barrier) -> None:
        dialogue = opening["id"]
        async with join_dialogue(self.service.url, opening) as link:
            await joined.wait()
            for turn in range(1, TURNS + 1):
                await asyncio.sleep(random.uniform(0, 2 * TYPING_SECONDS))
                self.said_at[dialogue] = time.perf_counter()
                await link.send("turn", turn=turn, text=random.choice(SENTENCES))
                ended = (await link.expect("reply"))["ended"]
                if answered_at := self.answered_at.pop(dialogue, None):
                    self.delays["answer to user"].append(time.perf_counter() - answered_at)
                else:
                    self.delays["unasked turn"].append(time.perf_counter() - self.said_at[dialogue])
                if ended:
                    return

    async def crowd(self) -> None:
        async with http_client(self.service.url) as http:
            openings = [await start_dialogue(http) for _ in range(DIALOGUES)]
        joined = asyncio.Barrier(DIALOGUES)
        await asyncio.gather(*(self.chat(o, Random(n), joined) for n, o in enumerate(openings)))

    async def run(self) -> None:
        await self.crowd()
        seated = asyncio.Barrier(TEACHERS + 1)
        tokens = [self.service.member(f"teacher {n}").token for n in range(TEACHERS)]
        async with asyncio.TaskGroup() as group:
            teachers = [group.create_task(self.teach(token, seated)) for token in tokens]
            await seated.wait()
            await self.crowd()
            for teacher in teachers:
                teacher.cancel()


def measure(name: str, database_url: str | None) -> None:
    with scratch_service(database_url, scheme="EA+Early", budget=10**6) as service:
        run = Run(service.start())
        asyncio.run(run.run())
    floor = np.percentile(run.delays["unasked turn"], 99)
    for kind, delays in run.delays.items():
        p50, p99 = np.percentile(delays, [50, 99])
        print(
            f"{name:<11}{kind:<19} n={len(delays):<5} p50 {1000 * p50:5.1f} ms, "
            f"p99 {1000 * p99:5.1f} ms, {p99 / floor:.1f} x the floor"
        )


if __name__ == "__main__":
    measure("SQLite", None)
    if find_programs():
        with running_postgres(durable=True) as postgres:
            measure("PostgreSQL", postgres.new_database())
