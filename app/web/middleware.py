"""What holds for every request: the response's headers, a limit on size, the proxy's prefix."""

import logging
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.services.refusals import TooLarge
from app.speech import LARGEST_CLIP

LARGEST_BODY = 128 * 1024
LARGEST_TABLE = 10 * 2**20
# Paths that may take more. Each must know or limit its caller before it reads the body.
LARGER_BODIES = {"/admin/tables/upload": LARGEST_TABLE + LARGEST_BODY, "/api/speech": LARGEST_CLIP}

# A broken form is refused to its sender, and anyone could fill the log with them.
logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


def content_policy(frame_ancestors: str = "'none'") -> str:
    """A page that other sites may frame sends this itself, naming them."""
    return (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; "
        f"frame-ancestors {frame_ancestors}"
    )


_HEADERS = [
    (b"content-security-policy", content_policy().encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]


def too_large(most: int) -> TooLarge:
    size = f"{most // 2**20} MiB" if most >= 2**20 else f"{most // 1024} KiB"
    return TooLarge("too_large", f"That is too large: the limit is {size}.")


class SecurityHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = {name for name, _ in message["headers"]}
                # Static files have an ETag, and are checked each time so an upgrade shows at once.
                caching = (b"cache-control", b"no-cache" if b"etag" in own else b"no-store")
                missing = [header for header in (*_HEADERS, caching) if header[0] not in own]
                message["headers"] = [*message["headers"], *missing]
            await send(message)

        await self.app(scope, receive, send_with_headers if scope["type"] == "http" else send)


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > LARGEST_BODY:
                path = scope["path"].removeprefix(scope.get("root_path", ""))
                if size > (most := LARGER_BODIES.get(path, LARGEST_BODY)):
                    raise too_large(most)
            return message

        with suppress(ClientDisconnect):  # Half way through a body. Nobody is left to answer.
            await self.app(
                scope, receive_within_limit if scope["type"] == "http" else receive, send
            )


class PrefixCheck:
    """Under a prefix that we don't know of, every link would be broken with no word said."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http":
            stripped = Headers(scope=scope).get("x-forwarded-prefix", "").rstrip("/")
            if stripped and stripped != scope["root_path"]:
                advice = f"Set COMPANION_PUBLIC_URL to the whole address, ending in {stripped}."
                app = PlainTextResponse(f"The proxy serves this under {stripped}. {advice}", 421)
        await app(scope, receive, send)
