"""Small clients of the chat and console protocols."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx
import orjson
from websockets.asyncio.client import ClientConnection, connect

Frame = dict[str, Any]


class Refused(Exception):
    """The service sent an error frame."""


class Link:
    def __init__(self, websocket: ClientConnection) -> None:
        self.websocket = websocket

    async def send(self, kind: str, **fields: Any) -> None:
        await self.websocket.send(orjson.dumps({"type": kind, **fields}), text=True)

    async def expect(self, *kinds: str) -> Frame:
        """The next frame of one of these kinds. Pings are answered on the way."""
        while True:
            frame: Frame = orjson.loads(await self.websocket.recv(decode=False))
            if frame["type"] in kinds:
                return frame
            if frame["type"] == "error":
                raise Refused(frame["detail"])
            if frame["type"] == "ping":
                await self.send("pong")


@asynccontextmanager
async def open_link(address: str, path: str, **hello: Any) -> AsyncIterator[Link]:
    url = address.replace("http", "ws", 1) + path
    async with connect(url, proxy=None, compression=None, open_timeout=60) as websocket:
        link = Link(websocket)
        await link.send("hello", **hello)
        yield link


def http_client(address: str) -> httpx.AsyncClient:
    return httpx.AsyncClient(base_url=address, trust_env=False, timeout=60)


async def start_dialogue(http: httpx.AsyncClient) -> Frame:
    opening: Frame = (await http.post("/api/dialogues", json={})).raise_for_status().json()
    return opening


@asynccontextmanager
async def join_dialogue(address: str, opening: Frame) -> AsyncIterator[Link]:
    path = f"/ws/dialogues/{opening['id']}"
    async with open_link(address, path, token=opening["token"], after=0) as link:
        await link.expect("ready")
        yield link
