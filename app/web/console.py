"""The console's page and its socket, over which live requests come and are answered."""

import asyncio

from fastapi import APIRouter, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import HTMLResponse
from pydantic import TypeAdapter

from app.services.console import Console
from app.services.refusals import Unidentified
from app.web import frames
from app.web.access import Teacher, identify, runtime_of
from app.web.errors import EXPECTED
from app.web.pages import render
from app.web.sockets import Socket, conversation

router = APIRouter(include_in_schema=False)

CLOSED_ON_PURPOSE = (1000, 1001)

_HELLO = TypeAdapter(frames.ConsoleHello)
_FRAME: TypeAdapter[frames.ConsoleFrame] = TypeAdapter(frames.ConsoleFrame)


@router.get("/teach")
async def console_page(request: Request, member: Teacher) -> HTMLResponse:
    return render(request, "teach.html", member=member, longest_text=frames.LONGEST_TEXT)


@router.websocket("/ws/teach")
async def console_socket(websocket: WebSocket) -> None:
    runtime = runtime_of(websocket)
    async with conversation(websocket) as socket:
        hello = await socket.hello(_HELLO)
        member = await identify(websocket, hello.token)
        console = Console(runtime.database, runtime.board, member, socket.send)
        may_return = True
        try:
            await console.open(hello.on_duty, hello.seat)
            await _until_one_ends(
                asyncio.create_task(_read_frames(socket, console)),
                asyncio.create_task(console.follow_requests()),
                asyncio.create_task(console.keep_lease()),
            )
        except WebSocketDisconnect as closed:
            # A reload closes on purpose too, and shouldn't cost a teacher their takeover.
            may_return = closed.code not in CLOSED_ON_PURPOSE or console.is_holding
        except Unidentified:
            may_return = False
            raise
        finally:
            await console.close(may_return)


async def _until_one_ends(*tasks: asyncio.Task[None]) -> None:
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in done).result()


async def _read_frames(socket: Socket, console: Console) -> None:
    while True:
        frame = None
        try:
            frame = await socket.receive(_FRAME)
            console.hear()
            match frame:
                case frames.Duty():
                    await console.set_duty(frame.on_duty)
                case frames.TakeOver():
                    await console.take_over(frame.dialogue, frame.once)
                case frames.HandBack():
                    await console.hand_back()
                case frames.Ping():
                    pass
                case _:
                    await console.answer(frame.request, frame.to_answer())
        except EXPECTED as error:
            await socket.send_error(error, request=getattr(frame, "request", None))
