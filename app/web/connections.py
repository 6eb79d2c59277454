"""What one connection may cost. Left alone, uvicorn buffers without bound for a rude client."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

LARGEST_HEAD = 64 * 1024
MOST_PIPELINED = 32
MOST_FRAMES_AHEAD = 1000  # Messages that wait for their turn, or the parts of one.
LARGEST_UNREAD = 2 * 2**20
STALL_SECONDS = 30.0


class Http(HttpToolsProtocol):
    _head_size = 0
    _in_body = False
    _answering: RequestResponseCycle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._progress_at = time.monotonic()
        if len(self.connections) > self.app_state["connection_ceiling"]:
            transport.abort()  # Or the store, too, would find no file descriptor left.

    def connection_lost(self, exc: Exception | None) -> None:
        if self._answering is not None:  # Of pipelined requests, uvicorn tells only the last.
            self.cycle, self._answering = self._answering, None
        super().connection_lost(exc)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        super()._start_asgi_task(cycle, app)

    def data_received(self, data: bytes) -> None:
        self._head_size += len(data)
        super().data_received(data)
        if self._head_size > LARGEST_HEAD:
            self.send_400_response(f"Headers may take {LARGEST_HEAD // 1024} KiB at most.")

    def on_message_begin(self) -> None:
        if len(self.pipeline) >= MOST_PIPELINED:
            self.transport.abort()
            raise OverflowError  # The only way to stop the parser.
        super().on_message_begin()

    def handle_websocket_upgrade(self) -> None:
        super().handle_websocket_upgrade()
        del self.parser  # It refers back to us, so each socket would leave a cycle behind.

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            super().send_400_response(msg)

    def on_headers_complete(self) -> None:
        self._note_progress(in_body=True)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._note_progress(in_body=True)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._note_progress(in_body=False)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._progress_at = time.monotonic()
        super().on_response_complete()

    def _note_progress(self, in_body: bool) -> None:
        self._head_size, self._in_body, self._progress_at = 0, in_body, time.monotonic()

    def is_stalled(self, now: float) -> bool:
        """We have waited too long for the rest of a request, or for the first."""
        if self.timeout_keep_alive_task is not None or self.flow.read_paused:
            return False
        answering = self.cycle is not None and not self.cycle.response_complete
        return (self._in_body or not answering) and now - self._progress_at > STALL_SECONDS


class WebSocket(WebSocketsSansIOProtocol):
    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        # Pings are answered whether or not the client reads, and so is each empty fragment kept.
        ahead = self.queue.qsize() + len(self.frames)
        if ahead > MOST_FRAMES_AHEAD or self.transport.get_write_buffer_size() > LARGEST_UNREAD:
            self.transport.abort()
            while not self.queue.empty():
                self.queue.get_nowait()
            self.read_paused = False


class Sweeper:
    """Drops connections that have stopped half way through sending, or through reading."""

    def __init__(self) -> None:
        self._unread: dict[Any, tuple[int, float]] = {}  # How much, and since when.

    def sweep(self, connections: Iterable[Any]) -> None:
        now, before, self._unread = time.monotonic(), self._unread, {}
        for connection in list(connections):
            since = now
            if size := connection.transport.get_write_buffer_size():
                earlier_size, earlier_since = before.get(connection, (0, now))
                since = earlier_since if size == earlier_size else now
                self._unread[connection] = size, since
            stalled = isinstance(connection, Http) and connection.is_stalled(now)
            if stalled or now - since > STALL_SECONDS:
                connection.transport.abort()
