"""Who is calling. Participants carry a bearer token; staff, a cookie or an API token."""

from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request
from fastapi.requests import HTTPConnection

from app.services import accounts
from app.services.accounts import Member
from app.services.refusals import Forbidden, Unidentified
from app.services.runtime import Runtime

SESSION_COOKIE = "companion_session"


def runtime_of(request: HTTPConnection) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


def address_of(request: HTTPConnection) -> str:
    return request.client.host if request.client else "unknown"


def public_address(request: HTTPConnection) -> str:
    """The start of a link for the caller to pass on."""
    return (runtime_of(request).settings.public_url or str(request.base_url)).rstrip("/")


def bearer_token(request: HTTPConnection) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def check_origin(request: HTTPConnection) -> None:
    """Refuse what another site's page made a browser send. Other clients name no origin."""
    origin = request.headers.get("origin")
    if origin is None:
        return
    ours = (request.headers.get("host"), urlsplit(runtime_of(request).settings.address).netloc)
    if origin.partition("://")[2] not in ours:
        raise Forbidden("cross_origin", "That came from another site, so it was refused.")


async def identify(request: HTTPConnection, token: str | None = None) -> Member:
    token = token or bearer_token(request)
    if token is None:
        check_origin(request)
        token = request.cookies.get(SESSION_COOKIE)
    member = await runtime_of(request).database.read(accounts.identify, token or "")
    if member is None:
        raise Unidentified("signed_out", "Sign in first.")
    return member


async def _teacher(request: Request) -> Member:
    return await identify(request)


async def _admin(request: Request) -> Member:
    member = await identify(request)
    if not member.is_admin:
        raise Forbidden("admins_only", "Only an admin may do that.")
    return member


async def _runtime(request: Request) -> Runtime:
    return runtime_of(request)


Teacher = Annotated[Member, Depends(_teacher)]
Admin = Annotated[Member, Depends(_admin)]
Services = Annotated[Runtime, Depends(_runtime)]
