"""Gašić's study with simulated workers: 252 of them hold 2,960 dialogues through the real links.

They rate as unreliably as the paper's did, and are spread over its three conditions: a policy that
learns from scratch with no teacher, a random one and a simulator-trained one.

python -m benchmarks.study [SEED]
"""

import asyncio
import sys
from functools import partial
from random import Random

from app.demo.clients import http_client
from app.demo.show import Show
from benchmarks.serving import scratch_service
from tests.support.crowd import create_study, play_worker
from tests.support.service import Service

WORKERS = 252
DIALOGUES = 2960
AT_ONCE = 8
MOST_UNLEARNED = 60


async def crowd(service: Service, link: str, seed: int) -> list[bool]:
    numbers, successes = iter(range(WORKERS)), []
    with service.store() as store:
        pace = partial(Show(service.url, store, seed).let_worker_catch_up, MOST_UNLEARNED)

    async def one_after_another() -> None:
        async with http_client(service.url) as http:
            for number in numbers:
                share = len(range(number, DIALOGUES, WORKERS))
                random = Random(f"study {seed} {number}")
                successes.extend(await play_worker(http, link, f"w{number}", random, share, pace))

    await asyncio.gather(*(one_after_another() for _ in range(AT_ONCE)))
    return successes


if __name__ == "__main__":
    with scratch_service(from_scratch=True, simulated_users=True) as service:
        link = create_study(service.start(worker=True), "--tasks", 12, "--compare")["link"]
        successes = asyncio.run(crowd(service, link, int(sys.argv[1]) if sys.argv[1:] else 100))
        service.stop()
        print(f"{len(successes)} dialogues, of which {sum(successes)} truly succeeded", flush=True)
        for command in ("report", "retrain"):
            print(service.run("study", command, "Pilot").stdout, flush=True)
