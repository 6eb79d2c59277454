"""Every failure as one clear message: JSON for programs, a page for people."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from app.db.outages import OUTAGE_LOG, OUTAGES
from app.services.refusals import Invalid, Refusal, Unavailable, Unidentified
from app.web.pages import own_path, redirect, render

EXPECTED = (Refusal, ValidationError, RequestValidationError, HTTPException, TimeoutError, *OUTAGES)
_PLAINER = {"Not Found": "There is nothing at this address"}
_TOO_DEEP = "That JSON is nested too deeply: the limit is 200 levels."


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ValidationError | RequestValidationError):
        return _invalid(error.errors())
    if isinstance(error, HTTPException):
        if isinstance(error.__cause__, Refusal):
            return error.__cause__
        if isinstance(error.__cause__, RecursionError):
            return Invalid("bad_json", _TOO_DEEP)
        if isinstance(error.__cause__, ValueError):
            return Invalid("bad_json", "That is not valid JSON: not UTF-8, or an endless number.")
        detail = _PLAINER.get(error.detail, error.detail).rstrip(".")
        refusal = Refusal(f"http_{error.status_code}", f"{detail}.")
        refusal.status = error.status_code
        return refusal
    OUTAGE_LOG.failed(error)
    return Unavailable("store_unavailable", "We can't use our database. Try again in a moment.")


def error_body(refusal: Refusal) -> dict[str, Any]:
    return {"error": refusal.code, "detail": str(refusal)}


def _invalid(faults: Sequence[Any]) -> Invalid:
    """The first fault, without the input: that may be huge, or not even text."""
    fault = faults[0]
    if fault["type"] == "json_invalid":
        cause = str(fault["ctx"]["error"])
        deep = cause.startswith("recursion limit")
        return Invalid("bad_json", _TOO_DEEP if deep else f"That is not valid JSON: {cause}.")
    if isinstance(fault.get("input"), bytes):
        return Invalid("bad_json", "Send JSON, with Content-Type: application/json.")
    message = fault["msg"].removeprefix("Value error, ")[:200]
    if fault["type"] == "string_unicode":
        message = "must be valid Unicode, with no lone surrogate"
    place = ".".join(str(part) for part in fault["loc"] if part != "body")
    text = f"{place}: {message}." if place else f"{message[0].upper()}{message[1:]}."
    return Invalid("bad_input", text.encode(errors="replace").decode())


async def _respond(request: Request, error: Exception) -> Response:
    refusal = as_refusal(error)
    path = own_path(request)
    if path.startswith(("/api/", "/webhooks/", "/healthz")):
        headers = dict(getattr(error, "headers", None) or {})
        if isinstance(refusal, Unidentified):
            headers["WWW-Authenticate"] = "Bearer"
        if refusal.retry_after:
            headers["Retry-After"] = str(refusal.retry_after)
        return JSONResponse(error_body(refusal), refusal.status, headers)
    if isinstance(refusal, Unidentified):
        return redirect(
            request, f"/login?next={quote(path)}" if request.method == "GET" else "/login"
        )
    passing = isinstance(refusal, Unavailable) and request.method == "GET"
    return render(request, "error.html", refusal.status, message=str(refusal), passing=passing)


def handle_errors(app: FastAPI) -> None:
    for kind in EXPECTED:
        app.add_exception_handler(kind, _respond)
