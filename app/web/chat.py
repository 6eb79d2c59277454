"""The user's side: the chat page, its REST calls and its socket."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, WebSocket
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import Field, TypeAdapter

from app.services.dialogues import Dialogues
from app.services.participants import id_for_token
from app.services.refusals import Unidentified
from app.web import answers, frames
from app.web.access import address_of, bearer_token, runtime_of
from app.web.errors import EXPECTED
from app.web.middleware import content_policy
from app.web.pages import render
from app.web.sockets import Socket, conversation
from policy_core.language.loading import example_requests

router = APIRouter(tags=["chat"])

_HELLO = TypeAdapter(frames.ChatHello)
_FRAME: TypeAdapter[frames.ChatFrame] = TypeAdapter(frames.ChatFrame)


@router.get("/", include_in_schema=False)
async def chat_page(request: Request) -> HTMLResponse:
    """Looking at the page stores nothing: its first message starts the dialogue."""
    board = runtime_of(request).board
    pipeline = await board.main_pipeline()
    page = render(
        request,
        "chat.html",
        domain=pipeline.domain,
        welcome=pipeline.welcome(),
        examples=example_requests(pipeline.domain),
        longest_text=frames.LONGEST_TEXT,
    )
    if sites := runtime_of(request).settings.embed_origins:
        page.headers["content-security-policy"] = content_policy(sites)
    return page


class Opening(frames.Body):
    # A random secret that one person's client keeps, so that they stay on one arm.
    participant: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{16,128}$")] | None = None


@router.post("/api/dialogues", response_model=answers.Opened)
async def start_dialogue(request: Request, body: Opening | None = None) -> JSONResponse:
    runtime = runtime_of(request)
    runtime.load.check_room()  # Before counting, which needs the store.
    await runtime.new_dialogues.count(address_of(request))
    participant = id_for_token(body.participant) if body and body.participant else None
    return JSONResponse(
        await runtime.dialogues.start(runtime.settings.simulated_users, participant)
    )


@router.get("/api/dialogues/{dialogue_id}", response_model=answers.History)
async def read_dialogue(request: Request, dialogue_id: str) -> JSONResponse:
    dialogues = await _admitted(request, dialogue_id)
    return JSONResponse(await dialogues.describe(dialogue_id))


@router.post("/api/dialogues/{dialogue_id}/turns", response_model=answers.Answered)
async def take_turn(request: Request, dialogue_id: str, body: frames.Turn) -> JSONResponse:
    dialogues = await _admitted(request, dialogue_id)
    return JSONResponse(await dialogues.take_turn(dialogue_id, body.turn, body.to_utterance()))


@router.post("/api/dialogues/{dialogue_id}/feedback", response_model=answers.Rated)
async def give_feedback(request: Request, dialogue_id: str, body: frames.Feedback) -> JSONResponse:
    dialogues = await _admitted(request, dialogue_id)
    await dialogues.rate(dialogue_id, body.success)
    return JSONResponse({"feedback": body.success, "ended": True})


async def _admitted(request: Request, dialogue_id: str) -> Dialogues:
    token = bearer_token(request)
    if not token:
        raise Unidentified("no_token", "Send the dialogue's token as Authorization: Bearer TOKEN.")
    dialogues = runtime_of(request).dialogues
    await dialogues.admit(dialogue_id, token)
    return dialogues


@router.websocket("/ws/dialogues/{dialogue_id}")
async def chat_socket(websocket: WebSocket, dialogue_id: str) -> None:
    dialogues = runtime_of(websocket).dialogues
    async with conversation(websocket) as socket:
        hello = await socket.hello(_HELLO)
        await dialogues.admit(dialogue_id, hello.token)
        state = await dialogues.describe(dialogue_id, hello.after or 0)
        for missed in state.pop("turns"):
            await socket.send({"type": "reply", **missed})
        await socket.send({"type": "ready", **state})
        while True:
            await _answer_frame(socket, dialogues, dialogue_id)


async def _answer_frame(socket: Socket, dialogues: Dialogues, dialogue_id: str) -> None:
    async def say_waiting(notice: dict[str, Any]) -> None:
        await socket.send({"type": "waiting", **notice})

    try:
        match await socket.receive(_FRAME):
            case frames.TurnFrame() as turn:
                utterance = turn.to_utterance()
                reply = await dialogues.take_turn(dialogue_id, turn.turn, utterance, say_waiting)
                await socket.send({"type": "reply", **reply})
            case frames.FeedbackFrame(success=success):
                await dialogues.rate(dialogue_id, success)
                await socket.send({"type": "rated", "feedback": success, "ended": True})
            case frames.Ping(type="ping"):
                await socket.send({"type": "pong"})
    except EXPECTED as error:
        await socket.send_error(error)
