"""Signing in and out, joining by link, and a member's own account."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import Response

from app.services import accounts
from app.services.accounts import SESSION_SECONDS, Member, Role
from app.services.passwords import SHORTEST_PASSWORD, checked_name
from app.services.refusals import Conflict, Invalid, Refusal, TooMany
from app.web.access import SESSION_COOKIE, Services, Teacher, address_of, check_origin, runtime_of
from app.web.frames import Id
from app.web.pages import redirect, render, root

router = APIRouter(include_in_schema=False, dependencies=[Depends(check_origin)])

Field = Annotated[str, Form()]


def _signed_in(request: Request, session: str, then: str) -> Response:
    # Only our own staff pages: a link to the login page must not lead off the site.
    ours = then.startswith(("/teach", "/admin", "/account")) and then.isprintable()
    response = redirect(request, then if ours else "/teach")
    response.set_cookie(
        SESSION_COOKIE,
        session,
        max_age=SESSION_SECONDS,
        path=root(request) or "/",
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="lax",
    )
    return response


@router.get("/login")
async def login_page(request: Request, next: str = "") -> Response:
    return render(request, "login.html", next=next, name="")


@router.post("/login")
async def log_in(
    request: Request, services: Services, name: Field = "", password: Field = "", next: Field = ""
) -> Response:
    try:
        session = await services.passwords.log_in(name, password, address_of(request))
    except Refusal as refusal:
        return render(request, "login.html", refusal.status, error=refusal, next=next, name=name)
    return _signed_in(request, session, next)


@router.post("/logout")
async def log_out(request: Request, services: Services, member: Teacher) -> Response:
    await services.database.write(accounts.end_login, member.id, member.login_id)
    response = redirect(request, "/login")
    response.delete_cookie(SESSION_COOKIE, path=root(request) or "/")
    return response


@router.get("/join/{token}")
async def join_page(request: Request, services: Services, token: str) -> Response:
    invitation = await services.database.read(accounts.get_invitation, token)
    return render(request, "join.html", invitation=invitation, name="", shortest=SHORTEST_PASSWORD)


@router.post("/join/{token}")
async def join(
    request: Request, services: Services, token: str, name: Field = "", password: Field = ""
) -> Response:
    invitation = await services.database.read(accounts.get_invitation, token)
    try:
        session = await services.passwords.join(token, name, password)
    except (Invalid, Conflict) as refusal:
        form = {"invitation": invitation, "name": name, "shortest": SHORTEST_PASSWORD}
        return render(request, "join.html", refusal.status, error=refusal, **form)
    return _signed_in(request, session, "/admin" if invitation["role"] == Role.ADMIN else "/teach")


async def _account_page(
    request: Request,
    member: Member,
    error: Refusal | None = None,
    new_token: str | None = None,
) -> Response:
    return render(
        request,
        "account.html",
        error.status if error else 200,
        member=member,
        error=error,
        tokens=await runtime_of(request).database.read(accounts.api_tokens, member.id),
        new_token=new_token,
        changed="changed" in request.query_params,
        shortest=SHORTEST_PASSWORD,
    )


@router.get("/account")
async def account_page(request: Request, member: Teacher) -> Response:
    return await _account_page(request, member)


@router.post("/account/password")
async def change_password(
    request: Request, services: Services, member: Teacher, current: Field = "", new: Field = ""
) -> Response:
    try:
        session = await services.passwords.change(member, current, new, address_of(request))
    except (Invalid, TooMany) as refusal:
        return await _account_page(request, member, refusal)
    return _signed_in(request, session, "/account?changed")


@router.post("/account/tokens")
async def make_token(
    request: Request, services: Services, member: Teacher, label: Field = ""
) -> Response:
    try:
        label = checked_name(label, "label")
    except Invalid as refusal:
        return await _account_page(request, member, refusal)
    token = await services.database.write(accounts.add_login, member.id, label)
    return await _account_page(request, member, new_token=token)


@router.post("/account/tokens/{login_id}/revoke")
async def revoke_token(
    request: Request, services: Services, member: Teacher, login_id: Id
) -> Response:
    await services.database.write(accounts.end_login, member.id, login_id)
    return redirect(request, "/account")
