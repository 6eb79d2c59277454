"""Server and database CPU per stored turn with 200 socket clients, beside a bare echo.

python -m benchmarks.turns
"""

import asyncio
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial
from itertools import cycle
from random import Random

import httpx
import psutil
import uvicorn
from fastapi import FastAPI, WebSocket, WebSocketDisconnect

from app.demo.clients import Link, http_client, join_dialogue, open_link, start_dialogue
from benchmarks.serving import (
    cpu_seconds,
    database,
    database_cpu_seconds,
    mebibytes,
    scratch_service,
    typed_sentences,
)
from tests.support.postgres import Postgres, free_port
from tests.support.service import Service, eventually

CLIENTS = 200
TURNS = 8
ROUNDS = 6
SENTENCES, SOURCE = typed_sentences()


def serve_echo(port: int) -> None:
    app = FastAPI()

    @app.websocket("/")
    async def echo(websocket: WebSocket) -> None:
        await websocket.accept()
        with suppress(WebSocketDisconnect):
            while True:
                await websocket.send_text(await websocket.receive_text())

    uvicorn.run(app, port=port, log_level="error", ws_per_message_deflate=False)


async def talk(link: Link, seed: int, answer_type: str) -> int:
    random = Random(seed)
    for turn in range(1, TURNS + 1):
        await link.send("turn", turn=turn, text=random.choice(SENTENCES))
        if (await link.expect(answer_type)).get("ended"):
            break
    return turn


async def measure(
    cpu: Callable[[], float], join: Callable[[AsyncExitStack], Awaitable[Link]], answer_type: str
) -> tuple[int, float, float, float]:
    """Turns; CPU in them; CPU with dialogues started and sockets opened too; seconds in turns."""
    turns, in_turns, seconds, at_start = 0, 0.0, 0.0, cpu()
    for round_ in range(ROUNDS):
        async with AsyncExitStack() as stack:
            links = [await join(stack) for _ in range(CLIENTS)]
            before, began = cpu(), time.perf_counter()
            talks = (talk(link, round_ * CLIENTS + n, answer_type) for n, link in enumerate(links))
            turns += sum(await asyncio.gather(*talks))
            in_turns += cpu() - before
            seconds += time.perf_counter() - began
    return turns, in_turns, cpu() - at_start, seconds


def measure_echo() -> float:
    port = free_port()
    address = f"http://127.0.0.1:{port}"

    def is_up() -> bool:
        with suppress(httpx.TransportError):
            return bool(httpx.get(address, trust_env=False))
        return False

    with subprocess.Popen([sys.executable, "-m", "benchmarks.turns", str(port)]) as server:
        try:
            eventually(is_up)
            turns, cpu, _, _ = asyncio.run(
                measure(
                    partial(cpu_seconds, psutil.Process(server.pid)),
                    lambda stack: stack.enter_async_context(open_link(address, "/")),
                    "turn",
                )
            )
        finally:
            server.terminate()
    return 1000 * cpu / turns


async def measure_service(
    name: str, services: list[Service], postgres: Postgres | None, floor: float
) -> None:
    servers = [psutil.Process(service.process.pid) for service in services]
    addresses = cycle(service.url for service in services)

    def cpu_of_all() -> float:
        return sum(map(cpu_seconds, servers)) + database_cpu_seconds(postgres)

    async with http_client(services[0].url) as http:

        async def join(stack: AsyncExitStack) -> Link:
            opening = await start_dialogue(http)
            return await stack.enter_async_context(join_dialogue(next(addresses), opening))

        turns, cpu, all_cpu, seconds = await measure(cpu_of_all, join, "reply")
    assert services[0].status()["turns"] == turns
    each = 1000 * cpu / turns
    print(
        f"{name:<16}{each:.3f} ms a turn, {each / floor:.1f} x the echo; "
        f"{1000 * all_cpu / turns:.3f} ms with starting and connecting; "
        f"{turns / seconds:,.0f} turns a second; {max(map(mebibytes, servers)):.0f} MiB"
    )


def main() -> None:
    print(f"{CLIENTS} clients, {ROUNDS} dialogues of {TURNS} turns each; sentences: {SOURCE}")
    floor = measure_echo()
    print(f"{'Echo':<16}{floor:.3f} ms a turn")
    for name, processes in [("sqlite", 1), ("postgresql", 1), ("postgresql", 2)]:
        with database(name) as (postgres, url), ExitStack() as stack:
            services = [stack.enter_context(scratch_service(url)).start() for _ in range(processes)]
            asyncio.run(measure_service(f"{name} x {processes}", services, postgres, floor))


if __name__ == "__main__":
    serve_echo(int(sys.argv[1])) if sys.argv[1:] else main()
