"""Admins invite, reset and revoke the staff."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from app.services import accounts
from app.services.accounts import Member, Role
from app.web.access import Admin, Services, public_address, runtime_of
from app.web.frames import Id
from app.web.pages import redirect, render

router = APIRouter(prefix="/admin/team", include_in_schema=False)


async def _team_page(request: Request, member: Member, token: str | None = None) -> Response:
    runtime = runtime_of(request)
    members, pending = await runtime.database.read(accounts.team)
    link = token and f"{public_address(request)}/join/{token}"
    return render(request, "team.html", member=member, members=members, pending=pending, link=link)


@router.get("")
async def team_page(request: Request, member: Admin) -> Response:
    return await _team_page(request, member)


@router.post("/invitations")
async def invite(
    request: Request, services: Services, member: Admin, role: Annotated[Role, Form()]
) -> Response:
    token = await services.database.write(accounts.invite, role, member.id)
    return await _team_page(request, member, token)


@router.post("/invitations/{invitation_id}/cancel")
async def cancel(request: Request, services: Services, _: Admin, invitation_id: Id) -> Response:
    await services.database.write(accounts.cancel_invitation, invitation_id)
    return redirect(request, "/admin/team")


@router.post("/{staff_id}/reset")
async def reset(request: Request, services: Services, member: Admin, staff_id: Id) -> Response:
    token = await services.database.write(accounts.invite_to_reset, staff_id, member.id)
    return await _team_page(request, member, token)


@router.post("/{staff_id}/revoke")
async def revoke(request: Request, services: Services, _: Admin, staff_id: Id) -> Response:
    await services.database.write(accounts.revoke, staff_id)
    return redirect(request, "/admin/team")
