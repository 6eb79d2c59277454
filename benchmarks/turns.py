"""Server CPU per stored turn with 200 socket clients, beside a bare echo on the same stack.

python -m benchmarks.turns
"""

import asyncio
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from random import Random

import httpx
import psutil
import uvicorn
from fastapi import FastAPI, WebSocket, WebSocketDisconnect

from app.demo.clients import Link, http_client, join_dialogue, open_link, start_dialogue
from benchmarks.serving import cpu_seconds, scratch_service, typed_sentences
from tests.support.postgres import find_programs, free_port, running_postgres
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
    server: psutil.Process, join: Callable[[AsyncExitStack], Awaitable[Link]], answer_type: str
) -> tuple[int, float, float, float]:
    """Turns; CPU in them; CPU with dialogues started and sockets opened too; seconds in turns."""
    turns, in_turns, seconds, at_start = 0, 0.0, 0.0, cpu_seconds(server)
    for round_ in range(ROUNDS):
        async with AsyncExitStack() as stack:
            links = [await join(stack) for _ in range(CLIENTS)]
            before, began = cpu_seconds(server), time.perf_counter()
            talks = (talk(link, round_ * CLIENTS + n, answer_type) for n, link in enumerate(links))
            turns += sum(await asyncio.gather(*talks))
            in_turns += cpu_seconds(server) - before
            seconds += time.perf_counter() - began
    return turns, in_turns, cpu_seconds(server) - at_start, seconds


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
                    psutil.Process(server.pid),
                    lambda stack: stack.enter_async_context(open_link(address, "/")),
                    "turn",
                )
            )
        finally:
            server.terminate()
    return 1000 * cpu / turns


async def measure_service(name: str, service: Service, floor: float) -> None:
    server = psutil.Process(service.process.pid)
    async with http_client(service.url) as http:

        async def join(stack: AsyncExitStack) -> Link:
            opening = await start_dialogue(http)
            return await stack.enter_async_context(join_dialogue(service.url, opening))

        turns, cpu, all_cpu, seconds = await measure(server, join, "reply")
    assert service.status()["turns"] == turns
    each = 1000 * cpu / turns
    print(
        f"{name:<11}{each:.3f} ms a turn, {each / floor:.1f} x the echo; "
        f"{1000 * all_cpu / turns:.3f} ms with starting and connecting; "
        f"{turns / seconds:,.0f} turns a second; {server.memory_info().rss / 2**20:.0f} MiB"
    )


def main() -> None:
    print(f"{CLIENTS} clients, {ROUNDS} dialogues of {TURNS} turns each; sentences: {SOURCE}")
    floor = measure_echo()
    print(f"{'Echo':<11}{floor:.3f} ms a turn")
    with scratch_service() as service:
        asyncio.run(measure_service("SQLite", service.start(), floor))
    if find_programs():
        with (
            running_postgres(durable=True) as postgres,
            scratch_service(postgres.new_database()) as service,
        ):
            asyncio.run(measure_service("PostgreSQL", service.start(), floor))


if __name__ == "__main__":
    serve_echo(int(sys.argv[1])) if sys.argv[1:] else main()
