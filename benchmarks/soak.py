"""Steady traffic and teaching for a long while: do memory and the time for an update level off?

python -m benchmarks.soak [MINUTES [TURNS_A_SECOND [DATABASE]]]
"""

import asyncio
import sys
import time

import psutil
import uvloop

from app.demo.clients import open_link
from benchmarks.serving import cpu_seconds, database, mebibytes, scratch_service
from benchmarks.traffic import traffic
from tests.support.service import Service

DIALOGUES = 500
ROWS = 10
TEACHER_SECONDS = 1.0
HEADING = "Minute     Turns  Web MiB  Worker MiB  Updates  CPU ms each  Dialogues each  Behind"


async def teach(address: str, token: str) -> None:
    async with open_link(address, "/ws/teach", token=token) as link:
        while True:
            frame = await link.expect("request", "error")
            if frame["type"] == "request":
                await asyncio.sleep(TEACHER_SECONDS)
                action = next(option["action"] for option in frame["options"] if option["student"])
                await link.send("example", request=frame["id"], action=action)


async def soak(service: Service, minutes: float, rate: float) -> None:
    web = psutil.Process(service.process.pid)
    (worker,) = web.children()
    teacher = asyncio.create_task(teach(service.url, service.member("simulated").token))
    async with traffic([service.url], DIALOGUES) as crowd:
        print(HEADING)
        began, before, cpu = time.monotonic(), service.status(), cpu_seconds(worker)
        for _ in range(ROWS):
            await crowd.type_for(60 * minutes / ROWS, rate)
            now, spent = await asyncio.to_thread(service.status), cpu_seconds(worker) - cpu
            updates = now["latest_version"] - before["latest_version"]
            learned = now["trained_dialogues"] - before["trained_dialogues"]
            print(
                f"{(time.monotonic() - began) / 60:6.0f}{now['turns']:>10,}{mebibytes(web):9.0f}"
                f"{mebibytes(worker):12.0f}{updates:9}{1000 * spent / updates:13.0f}"
                f"{learned / updates:16.1f}{now['awaiting_training']:8}",
                flush=True,
            )
            before, cpu = now, cpu + spent
    assert not teacher.done(), teacher.exception()
    teacher.cancel()
    print(f"{now['teacher_turns']:,} turns were taught.")


def main(minutes: str = "20", rate: str = "200", name: str = "sqlite") -> None:
    with database(name) as (_, url), scratch_service(url) as service:
        uvloop.run(soak(service.start(worker=True), float(minutes), float(rate)))


if __name__ == "__main__":
    main(*sys.argv[1:])
