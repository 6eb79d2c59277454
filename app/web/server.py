"""Runs the application on a socket."""

import logging
import resource
import socket
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn

from app.services.runtime import Runtime
from app.web import connections
from app.web.application import create_app
from app.web.collector import Collector

# Far above what we accept, so that an oversized frame gets an error frame and not a dead socket.
LARGEST_FRAME = 4 * 1024 * 1024
GRACE_SECONDS = 5
KEEP_ALIVE_SECONDS = 75  # Longer than a proxy's, so that it never reuses one as we close it.
PING_SECONDS = 45  # Under the minute after which most proxies drop a silent socket.
TICKS_BETWEEN_SWEEPS = 20
OTHER_FILES = 200  # The store, templates, pipes to child processes.
HEADROOM = 1.25  # Connections for dialogues that are open, once no new ones are taken.


class Server(uvicorn.Server):
    def __init__(self, runtime: Runtime, on_ready: Callable[[], None]) -> None:
        self._runtime = runtime
        self._on_ready = on_ready
        config = uvicorn.Config(
            create_app(runtime),
            root_path=urlsplit(runtime.settings.address).path,
            http=connections.Http,
            ws=connections.WebSocket,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            ws_ping_interval=PING_SECONDS,
            ws_max_size=LARGEST_FRAME,
            ws_per_message_deflate=False,
            access_log=False,  # It would keep addresses and one-time links.
            log_config=None,
            server_header=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)
        self._sweeper = connections.Sweeper()
        self._collector = Collector()
        self._ceiling = _allow_connections(int(HEADROOM * runtime.settings.most_connections))
        runtime.load.count_connections(self.server_state.connections, int(self._ceiling / HEADROOM))
        logging.getLogger("uvicorn.error").addFilter(_is_our_fault)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self.lifespan.state["connection_ceiling"] = self._ceiling
        await super().startup(sockets)
        self._collector.take_over()
        if self.started:
            self._on_ready()

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_BETWEEN_SWEEPS == 0:
            self._sweeper.sweep(self.server_state.connections)
            self._collector.collect_if_grown(len(self.server_state.connections))
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._runtime.board.closing = True
        await super().shutdown(sockets)


def _allow_connections(wanted: int) -> int:
    """How many we can have. The usual limit of 1,024 open files is ours to raise."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = wanted + OTHER_FILES
    if hard != resource.RLIM_INFINITY:
        files = min(files, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        with suppress(ValueError, OSError):  # macOS has a lower limit than the one that it gives.
            resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max(files - OTHER_FILES, files // 2) if files < wanted + OTHER_FILES else wanted


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Anyone on the internet can send nonsense, and must not fill the log with it."""
    return not str(record.msg).startswith(("Invalid HTTP", "Invalid UTF-8", "Unsupported upgrade"))
