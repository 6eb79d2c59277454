"""A socket that speaks typed JSON frames."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import orjson
from fastapi import WebSocket, WebSocketDisconnect
from pydantic import TypeAdapter
from starlette.websockets import WebSocketState

from app.services.refusals import Unidentified
from app.web.errors import EXPECTED, as_refusal, error_body
from app.web.middleware import LARGEST_BODY, too_large

HELLO_SECONDS = 10
REFUSED = 1008
TRY_AGAIN = 1013

Frame = TypeVar("Frame")


class Socket:
    def __init__(self, websocket: WebSocket) -> None:
        self._websocket = websocket

    async def receive(self, kinds: TypeAdapter[Frame]) -> Frame:
        message = await self._websocket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect(message.get("code", 1006))
        data = message.get("text") or message.get("bytes") or ""
        if len(data.encode() if isinstance(data, str) else data) > LARGEST_BODY:
            raise too_large(LARGEST_BODY)
        return kinds.validate_json(data)

    async def hello(self, kind: TypeAdapter[Frame]) -> Frame:
        try:
            async with asyncio.timeout(HELLO_SECONDS):
                return await self.receive(kind)
        except TimeoutError:
            raise Unidentified("no_hello", "The first frame must be a hello.") from None

    async def send(self, frame: dict[str, Any]) -> None:
        if self._websocket.application_state is not WebSocketState.CONNECTED:
            raise WebSocketDisconnect(1006)
        text = orjson.dumps(frame, option=orjson.OPT_SERIALIZE_NUMPY).decode()
        await self._websocket.send_text(text)

    async def send_error(self, error: Exception, **about: Any) -> None:
        refusal = as_refusal(error)
        await self.send({"type": "error", "status": refusal.status, **error_body(refusal), **about})


@asynccontextmanager
async def conversation(websocket: WebSocket) -> AsyncIterator[Socket]:
    """An accepted socket. A refusal that escapes the block is sent, and closes it."""
    await websocket.accept()
    socket = Socket(websocket)
    with suppress(WebSocketDisconnect):
        try:
            yield socket
        except EXPECTED as error:
            refusal = as_refusal(error)
            await socket.send_error(refusal)
            await websocket.close(TRY_AGAIN if refusal.status >= 500 else REFUSED)
