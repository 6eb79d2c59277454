"""The REST channel in the shape of Rasa's, and the page on which admins set channels up."""

from base64 import b64decode
from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response
from pydantic import BaseModel, Field

from app.services.accounts import Member
from app.services.channels import rest
from app.web.access import Admin, Services, bearer_token, runtime_of
from app.web.frames import Id, Message, Name
from app.web.pages import redirect, render

router = APIRouter(tags=["channels"])


class RestMessage(BaseModel, coerce_numbers_to_str=True):
    sender: Annotated[Name, Field(min_length=1)]
    message: Message


@router.post("/webhooks/rest/webhook")
async def rest_webhook(
    request: Request, services: Services, body: RestMessage
) -> list[rest.Message]:
    key = bearer_token(request) or _basic_password(request)
    await services.database.read(rest.check_key, key)
    messages = await rest.answer(services, key, body.sender, body.message)
    return [{"recipient_id": body.sender, **message} for message in messages]


def _basic_password(request: Request) -> str:
    """For a connector that can be given only a URL: https://any:KEY@host/..."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    try:
        return b64decode(encoded).decode().partition(":")[2] if scheme.lower() == "basic" else ""
    except ValueError:
        return ""


async def _page(request: Request, member: Member, new_key: str | None = None) -> Response:
    runtime = runtime_of(request)
    return render(
        request,
        "admin/channels.html",
        member=member,
        settings=runtime.settings,
        speech_problem=runtime.recogniser.problem,
        keys=await runtime.database.read(rest.list_keys),
        new_key=new_key,
    )


@router.get("/admin/channels", include_in_schema=False)
async def channels_page(request: Request, member: Admin) -> Response:
    return await _page(request, member)


@router.post("/admin/channels/keys", include_in_schema=False)
async def issue_key(
    request: Request,
    services: Services,
    member: Admin,
    label: Annotated[Message, Form(max_length=80)],
) -> Response:
    key = await services.database.write(rest.issue_key, label.strip(), member.actor)
    return await _page(request, member, key)


@router.post("/admin/channels/keys/{key_id}/revoke", include_in_schema=False)
async def revoke_key(request: Request, services: Services, member: Admin, key_id: Id) -> Response:
    await services.database.write(rest.revoke_key, key_id, member.actor)
    return redirect(request, "/admin/channels")
