"""Runs the application on a socket."""

import gc
import socket
from collections.abc import Callable
from urllib.parse import urlsplit

import uvicorn

from app.services.runtime import Runtime
from app.web.application import create_app

# Far above what we accept, so that an oversized frame gets an error frame and not a dead socket.
LARGEST_FRAME = 4 * 1024 * 1024
GRACE_SECONDS = 5


class Server(uvicorn.Server):
    def __init__(self, runtime: Runtime, on_ready: Callable[[], None]) -> None:
        self._runtime = runtime
        self._on_ready = on_ready
        config = uvicorn.Config(
            create_app(runtime),
            root_path=urlsplit(runtime.settings.address).path,
            ws_max_size=LARGEST_FRAME,
            ws_per_message_deflate=False,
            access_log=False,  # It would keep addresses and one-time links.
            log_config=None,
            server_header=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        gc.freeze()  # What is loaded by now stays for good, and rescanning it would stall turns.
        if self.started:
            self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._runtime.board.closing = True
        await super().shutdown(sockets)
