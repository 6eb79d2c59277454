"""Rendering pages. Links in them start with `root`, so that the service can sit under a prefix."""

from datetime import UTC, datetime
from typing import Any

from fastapi.requests import HTTPConnection
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from app.paths import TEMPLATES

_templates = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["day"] = lambda at: datetime.fromtimestamp(at, UTC).strftime("%d %b %Y")
_templates.filters["moment"] = lambda at: f"{datetime.fromtimestamp(at, UTC):%d %b %Y, %H:%M} UTC"


def root(request: HTTPConnection) -> str:
    return str(request.scope.get("root_path", ""))


def own_path(request: HTTPConnection) -> str:
    """The path without any prefix."""
    return str(request.scope["path"]).removeprefix(root(request))


def render(
    request: HTTPConnection, template: str, status: int = 200, **values: Any
) -> HTMLResponse:
    page = {"root": root(request), "path": own_path(request), "member": None, "error": None}
    return HTMLResponse(_templates.get_template(template).render(page | values), status)


def redirect(request: HTTPConnection, path: str) -> RedirectResponse:
    return RedirectResponse(root(request) + path, 303)
