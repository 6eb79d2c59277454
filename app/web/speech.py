"""Speech: transcribing a clip, checking a transcript, and the report on error rates."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from starlette.requests import ClientDisconnect

from app.services.channels import hearing
from app.services.channels.voice import hints
from app.services.refusals import Invalid, NotFound, Unavailable
from app.speech import LONGEST_CLIP_SECONDS
from app.web.access import Admin, Services, Teacher, address_of, check_origin
from app.web.frames import LONGEST_TEXT, Body, Id, Words
from app.web.pages import render

router = APIRouter(tags=["speech"])


class Said(Body):
    said: Words | None  # Empty if nobody spoke. Null withdraws the check.


@router.get("/api/speech")
async def describe_speech(services: Services) -> dict[str, Any]:
    settings = services.settings
    return {
        "recogniser": settings.speech,
        "language": settings.speech_language,
        "longest_seconds": LONGEST_CLIP_SECONDS,
        "problem": services.recogniser.problem if settings.speech == "server" else None,
    }


_RECORDING = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post(
    "/api/speech", openapi_extra={"requestBody": {"required": True, "content": _RECORDING}}
)
async def transcribe(request: Request, services: Services) -> dict[str, Any]:
    """The body is a recording. The answer's `hypotheses` can be sent as a turn's."""
    check_origin(request)
    recogniser, board = services.recogniser, services.board
    if services.settings.speech != "server":
        raise NotFound("speech_off", "This server does not transcribe: see COMPANION_SPEECH.")
    if recogniser.problem:
        raise Unavailable("no_speech_server", recogniser.problem)
    await services.clips.count(address_of(request))
    domain = (await board.main_pipeline()).domain
    try:
        heard = await recogniser.transcribe(request.body, hints(domain))
    except ClientDisconnect:
        raise Invalid("bad_clip", "The recording was cut off.") from None
    return {"hypotheses": [{"text": text[:LONGEST_TEXT], "score": p} for text, p in heard]}


@router.put("/api/teach/dialogues/{dialogue_id}/turns/{turn}/transcript", status_code=204)
async def check_transcript(
    services: Services, member: Teacher, dialogue_id: str, turn: Id, body: Said
) -> None:
    await services.database.write(hearing.check_transcript, dialogue_id, turn, member.id, body.said)


@router.get("/api/admin/speech")
async def speech_report(services: Services, _: Admin) -> dict[str, Any]:
    return await services.database.report(hearing.report)


@router.get("/admin/speech", include_in_schema=False)
async def speech_page(request: Request, member: Admin) -> HTMLResponse:
    return render(request, "admin/speech.html", member=member)
